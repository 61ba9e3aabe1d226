// Rows that exchange keys, and changes that may not show a row's old key.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "base/text.h"
#include "pipeline/harness.h"
#include "pipeline/state/scratch_map.h"

namespace starsink::pipeline {
namespace {

/// A row of a table whose target is keyed on `seat`.
struct Seated {
  int seat = 0;
  std::string who;

  [[nodiscard]] std::string json() const { return fmt::format(R"({{"seat":{},"who":"{}"}})", seat, who); }
  [[nodiscard]] std::string wal() const {
    return fmt::format(R"([{{"name":"seat","type":"integer","value":{}}},{{"name":"who","type":"text","value":"{}"}}])",
                       seat, who);
  }
};
/// An insert, an update or a delete.
struct Reseating {
  std::optional<Seated> before;
  std::optional<Seated> after;
};
using Statement = std::vector<Reseating>;

std::string seat_envelope(char op, const std::string& before, const std::string& after, int transaction) {
  return fmt::format(R"({{"before":{},"after":{},"op":"{}","source":{{"connector":"postgresql","schema":"s",)"
                     R"("table":"t","txId":{}}}}})"
                     "\n",
                     before, after, op, transaction);
}

/// As for a DEFERRABLE key with REPLICA IDENTITY FULL.
std::string as_wal2json(const Statement& statement, int number) {
  std::string text;
  for (const auto& [before, after] : statement) {
    text += fmt::format(R"({{"action":"{}","schema":"s","table":"t",{}{}"pk":[]}})"
                        "\n",
                        !before ? 'I' : (after ? 'U' : 'D'), after ? R"("columns":)" + after->wal() + ',' : "",
                        before ? R"("identity":)" + before->wal() + ',' : "");
  }
  return wal::transaction(number, text);
}

std::string as_debezium_updates(const Statement& statement, int number) {
  std::string text;
  for (const auto& [before, after] : statement)
    text += seat_envelope(!before ? 'c' : (after ? 'u' : 'd'), before ? before->json() : "null",
                          after ? after->json() : "null", number);
  return text;
}

std::string as_debezium_pairs(const Statement& statement, int number) {
  std::string text;
  for (const auto& [before, after] : statement) {
    if (before) text += seat_envelope('d', before->json(), "null", number);
    if (after) text += seat_envelope('c', "null", after->json(), number);
  }
  return text;
}

/// The two records of a key change, which have one LSN.
std::string as_debezium_key_change(const Seated& before, const Seated& after, int number) {
  std::string text = as_debezium_pairs({{before, after}}, number);
  replace_all(text, R"("txId")", fmt::format(R"("lsn":{},"txId")", 100 * number + before.seat));
  return text;
}

/// As from a source that logs only the key of an old row.
std::string as_wal2json_by_key(const Statement& statement, int number) {
  const auto seat = [](const Seated& row) { return fmt::format("seat:integer={}", row.seat); };
  const auto columns = [&](const Seated& row) { return wal::Columns{seat(row), "who:text=" + json_string(row.who)}; };
  std::string text;
  for (const auto& [before, after] : statement) {
    text += !before ? wal::insert("t", columns(*after))
                    : (after ? wal::update("t", columns(*after), {seat(*before)}) : wal::remove("t", {seat(*before)}));
  }
  return wal::transaction(number, text);
}

/// The source's key is `who`.
std::string as_maxwell(const Statement& statement, int number) {
  std::string text;
  for (const Reseating& each : statement) {
    const auto& [before, after] = each;
    text +=
        fmt::format(R"({{"database":"s","table":"t","type":"{}","xid":{},{}"primary_key_columns":["who"],"data":{}{}}})"
                    "\n",
                    !before ? "insert" : (after ? "update" : "delete"), number,
                    &each == &statement.back() ? R"("commit":true,)" : "", (after ? after : before)->json(),
                    before && after ? R"(,"old":)" + before->json() : "");
  }
  return text;
}

class KeyChanges : public PipelineTest {
 protected:
  void SetUp() override { server.create_table("t", "seat INT NOT NULL, who STRING", "seat"); }
  Rows contents(const std::string& table = "t") { return rows("SELECT * FROM " + table + " ORDER BY 1"); }

  /// Stores six rows, and then lets random statements renumber, insert and delete rows in a random order.
  void try_statements(std::string (*write)(const Statement&, int), int names) {
    std::mt19937 random(names);
    int born = 0;
    const auto new_name = [&] { return fmt::format("n{}", names == 0 ? born++ : static_cast<int>(random() % names)); };
    std::vector<Seated> table;
    int number = 0;
    for (int round = 0; round < 4; ++round) {
      std::string input;
      for (int count = 0; count < 6; ++count) {
        std::vector<int> seats(8);
        std::iota(seats.begin(), seats.end(), 1);
        std::ranges::shuffle(seats, random);
        Statement statement;
        std::vector<Seated> next;
        for (const Seated& row : table) {
          const Seated moved{seats[next.size()], row.who};
          const bool stays = random() % 8 != 0;
          statement.push_back({row, stays ? std::optional(moved) : std::nullopt});
          if (stays) next.push_back(moved);
        }
        std::ranges::shuffle(statement, random);
        while (next.size() < 6) {
          next.push_back({seats[next.size()], new_name()});
          statement.push_back({std::nullopt, next.back()});
        }
        input += write(statement, ++number);
        table = next;
      }
      std::ranges::sort(table, {}, &Seated::seat);
      Rows expected;
      for (const Seated& row : table) expected.push_back({std::to_string(row.seat), row.who});
      for (const char* pass : {"the first run", "a repeat"}) {
        ASSERT_THAT(run(input), Succeeds()) << pass << '\n' << input;
        ASSERT_EQ(contents(), expected) << pass << '\n' << input;
      }
    }
  }

  /// Sends each line as a Kafka record whose key is `key`.
  void send_records(const std::string& text, const std::string& key) {
    const auto running = open();
    auto stream = open_kafka_stream(*running, "topic-0");
    uint64_t offset = 0;
    for (const std::string& line : split(text, '\n'))
      stream->write({.text = line, .line = offset + 1, .end = ++offset, .key = key, .topic = "topic"});
    stream->stop_waiting();
    stream.reset();
    running->finish();
  }
};

TEST_F(KeyChanges, Wal2jsonRowsExchangeKeys) {
  use("wal2json");
  try_statements(as_wal2json, 0);
}

TEST_F(KeyChanges, EqualRowsExchangeKeys) {
  use("wal2json");
  try_statements(as_wal2json, 2);
}

TEST_F(KeyChanges, DebeziumUpdatesExchangeKeys) {
  use("debezium-json");
  try_statements(as_debezium_updates, 3);
}

TEST_F(KeyChanges, DebeziumDeletesAndCreatesExchangeKeys) {
  use("debezium-json");
  try_statements(as_debezium_pairs, 3);
}

TEST_F(KeyChanges, RowsExchangeAKeyThatOnlyTheTargetHas) {
  use("maxwell-json");
  try_statements(as_maxwell, 0);
}

TEST_F(KeyChanges, RowsExchangeKeysInRecordsThatAreCommittedOneByOne) {
  use("debezium-json");
  const Statement swap{{Seated{1, "a"}, Seated{2, "a"}}, {Seated{2, "b"}, Seated{1, "b"}}};
  for (const auto& [text, key] : {std::pair{as_debezium_pairs(swap, 7), R"({"seat":0})"},
                                  std::pair{as_debezium_updates(swap, 7), R"({"who":""})"}}) {
    server.execute("INSERT INTO t VALUES (1, 'a'), (2, 'b')");
    send_records(text, key);
    EXPECT_EQ(contents(), (Rows{{"1", "b"}, {"2", "a"}})) << key;
  }
}

TEST_F(KeyChanges, ARowPassesThroughAKeyWithoutHarmingItsHolder) {
  use("wal2json");
  server.execute("INSERT INTO t VALUES (1, 'a'), (2, 'b')");
  ASSERT_THAT(
      run(as_wal2json(
          {{Seated{1, "a"}, Seated{2, "a"}}, {Seated{2, "a"}, Seated{3, "a"}}, {Seated{3, "a"}, Seated{4, "a"}}}, 1)),
      Succeeds());
  EXPECT_EQ(contents(), (Rows{{"2", "b"}, {"4", "a"}}));
}

TEST_F(KeyChanges, ASwapKeepsUnchangedValuesAlsoWhenItIsRepeated) {
  use("wal2json");
  server.create_table("big", "seat INT NOT NULL, who STRING, body STRING", "seat");
  server.execute("INSERT INTO big VALUES (1, 'a', 'of a'), (2, 'b', 'of b'), (3, 'c', 'of c')");
  std::string input = as_wal2json(
      {{Seated{1, "a"}, Seated{2, "a"}}, {Seated{2, "b"}, Seated{3, "b"}}, {Seated{3, "c"}, Seated{1, "c"}}}, 1);
  replace_all(input, R"("table":"t")", R"("table":"big")");
  for (int pass = 0; pass < 2; ++pass) {
    ASSERT_THAT(run(input), Succeeds());
    EXPECT_EQ(contents("big"), (Rows{{"1", "c", "of c"}, {"2", "a", "of a"}, {"3", "b", "of b"}}));
  }
}

TEST_F(KeyChanges, EventsWithWholeOldRowsSwapKeys) {
  source["transactions"] = "marked";
  server.execute("INSERT INTO t VALUES (1, 'a'), (2, 'b')");
  ASSERT_THAT(
      run(lines(
          {R"({"table":"s.t","op":"update","old":{"seat":1,"who":"a"},"row":{"seat":2,"who":"a"}})",
           R"({"table":"s.t","op":"update","old":{"seat":2,"who":"b"},"row":{"seat":1,"who":"b"},"txn_end":true})"})),
      Succeeds());
  EXPECT_EQ(contents(), (Rows{{"1", "b"}, {"2", "a"}}));
}

TEST_F(KeyChanges, AShiftThatOutgrowsItsMemoryKeepsEveryRow) {
  use("wal2json");
  sink["sink.transaction.multi-table.buffer-size"] = "2mb";
  constexpr int kRows = 3000;
  Statement shift;
  for (int seat = 1; seat <= kRows; ++seat)
    shift.push_back({Seated{seat, std::to_string(seat)}, Seated{seat + 1, std::to_string(seat)}});
  std::ranges::shuffle(shift, std::mt19937(kRows));
  ASSERT_THAT(run(as_wal2json(shift, 1)), Succeeds());
  EXPECT_EQ(server.value("SELECT COUNT(*) FROM t WHERE seat = CAST(who AS INT) + 1"), std::to_string(kRows));
}

TEST_F(KeyChanges, FillerInADeleteDoesNotSaveARowOfItsOwnTransaction) {
  use("debezium-json");
  for (const std::string filler : {"null", R"("")", R"("a default")"}) {
    const auto come_and_go = [&](int seat) {
      return seat_envelope('c', "null", Seated{seat, "a"}.json(), 1) +
             seat_envelope('d', fmt::format(R"({{"seat":{},"who":{}}})", seat, filler), "null", 1);
    };
    ASSERT_THAT(run(come_and_go(1) + come_and_go(2)), Succeeds());
    EXPECT_THAT(contents(), IsEmpty()) << filler;
  }
}

TEST_F(KeyChanges, FillerInTheKeyOfADeleteRemovesNoOtherRow) {
  use("debezium-json");
  const std::string rows_of_run =
      seat_envelope('c', "null", Seated{0, "a"}.json(), 1) + seat_envelope('c', "null", Seated{5, "b"}.json(), 1);
  const std::string deletion = seat_envelope('d', Seated{0, "b"}.json(), "null", 2);
  for (const std::string& input : {rows_of_run + deletion, deletion}) {
    EXPECT_THAT(run(input), FailsWith(65, HasSubstr("REPLICA IDENTITY FULL")));
    EXPECT_EQ(contents(), (Rows{{"0", "a"}, {"5", "b"}}));
  }
  for (int pass = 0; pass < 2; ++pass) {
    ASSERT_THAT(run(seat_envelope('d', Seated{0, "a"}.json(), "null", 3)), Succeeds());
    EXPECT_EQ(contents(), (Rows{{"5", "b"}}));
  }
  EXPECT_THAT(run(deletion), FailsWith(65, HasSubstr("REPLICA IDENTITY FULL")));
}

TEST_F(KeyChanges, AnUpdateWithoutItsOldKeyMustNotBeOfAnotherStoredRow) {
  use("debezium-json");
  const auto update = [](const Seated& row, int transaction) {
    return seat_envelope('u', "null", row.json(), transaction);
  };
  const std::string insert = seat_envelope('c', "null", Seated{5, "a"}.json(), 1);
  for (const std::string& input : {insert + update({6, "a"}, 1), insert + update({6, "a"}, 2), update({6, "a"}, 2)})
    EXPECT_THAT(run(input), FailsWith(65, AllOf(HasSubstr("REPLICA IDENTITY FULL"), HasSubstr("source-key"))));
  ASSERT_THAT(run(update({5, "b"}, 3) + update({7, "new"}, 3)), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"5", "b"}, {"7", "new"}}));

  tables = "[{name: $DB.t, source-key: [seat]}]";
  ASSERT_THAT(run(update({6, "b"}, 4)), Succeeds());
  EXPECT_EQ(contents().size(), 3U);
}

TEST_F(KeyChanges, ADefaultInADeleteDoesNotSaveARowThatItsTransactionInserted) {
  use("debezium-json");
  const std::string image = R"({"type":"struct","fields":[{"type":"int32","optional":false,"field":"seat"},)"
                            R"({"type":"string","optional":false,"default":"nobody","field":"who"}],"field":)";
  const std::string start =
      R"({"schema":{"type":"struct","fields":[)" + image + R"("before"},)" + image + R"("after"}]},"payload":)";
  const auto with_schema = [&](const std::string& envelope) { return start + std::string(trim(envelope)) + "}\n"; };
  send_records(with_schema(seat_envelope('c', "null", Seated{1, "a"}.json(), 1)) +
                   with_schema(seat_envelope('d', Seated{1, "nobody"}.json(), "null", 1)),
               R"({"seat":1})");
  EXPECT_THAT(contents(), IsEmpty());

  server.execute("ALTER TABLE t ADD COLUMN note STRING");
  send_records(seat_envelope('c', "null", R"({"seat":1,"who":"a","note":"n"})", 2) +
                   seat_envelope('d', R"({"seat":1,"who":"nobody","note":null})", "null", 2),
               R"({"seat":1})");
  EXPECT_THAT(contents(), IsEmpty());
}

TEST_F(KeyChanges, UpdatesAreNoLongerLookedUpOnceTheKeyIsConfirmed) {
  use("debezium-json");
  std::string updates;
  std::vector<std::string> stored;
  for (int seat = 1; seat <= 100; ++seat) {
    stored.push_back(fmt::format("({}, 'a')", seat));
    updates += seat_envelope('u', "null", Seated{seat, "b"}.json(), seat);
  }
  server.execute("INSERT INTO t VALUES " + join(stored, ", "));
  // A lookup would stop the run at an update whose row is not stored.
  ASSERT_THAT(run(updates + seat_envelope('u', "null", Seated{101, "b"}.json(), 101)), Succeeds());

  std::string deletes;
  for (const int seat : {1, 2}) deletes += seat_envelope('d', Seated{seat, ""}.json(), "null", 101 + seat);
  ASSERT_THAT(run(deletes + seat_envelope('u', "null", Seated{102, "b"}.json(), 104)), Succeeds());
  EXPECT_EQ(server.value("SELECT COUNT(*) FROM t WHERE who = 'b'"), "100");
}

TEST_F(KeyChanges, ACollisionInTheLastRecordFailsTheRun) {
  use("debezium-json");
  use_dead_letters();
  const std::string input = as_debezium_updates({{{}, Seated{1, "a"}}, {{}, Seated{2, "b"}}}, 1) +
                            as_debezium_updates({{Seated{1, "a"}, Seated{2, "a"}}}, 2);
  EXPECT_THAT([&] { send_records(input, R"({"who":""})"); },
              testing::ThrowsMessage<Error>(AllOf(HasSubstr("two rows of the source"), HasSubstr("(seat)"))));
}

TEST_F(KeyChanges, FillerInADeleteIsFillerAlsoAfterWholeOldRows) {
  use("debezium-json");
  send_records(seat_envelope('d', Seated{1, "a"}.json(), "null", 1) +
                   seat_envelope('c', "null", Seated{1, "b"}.json(), 2) +
                   seat_envelope('d', Seated{1, ""}.json(), "null", 2),
               R"({"seat":1})");
  EXPECT_THAT(contents(), IsEmpty());
}

TEST_F(KeyChanges, AnIdentityIndexCannotHideAChangeOfThePrimaryKey) {
  use("wal2json");
  server.execute("INSERT INTO t VALUES (1, 'a')");
  ASSERT_THAT(run(wal::transaction(1, wal::update("t", {"seat:integer=1", R"(who:text="b")"}, {R"(who:text="a")"}))),
              Succeeds());
  EXPECT_THAT(run(wal::transaction(2, wal::update("t", {"seat:integer=2", R"(who:text="b")"}, {R"(who:text="b")"}))),
              FailsWith(65, AllOf(HasSubstr("Add the old key"), HasSubstr("REPLICA IDENTITY FULL"))));
  EXPECT_EQ(contents(), (Rows{{"1", "b"}}));
  const wal::Columns mended{"seat:integer=1", R"(who:text="b")"};
  ASSERT_THAT(run(wal::transaction(2, wal::update("t", {"seat:integer=2", R"(who:text="b")"}, mended))), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"2", "b"}}));
}

TEST_F(KeyChanges, FillerThatChangesDuringARunLosesNoDelete) {
  use("debezium-json");
  server.execute("ALTER TABLE t ADD COLUMN note STRING");
  const auto row = [](int seat, const std::string& who, const std::string& note) {
    return fmt::format(R"({{"seat":{},"who":{},"note":{}}})", seat, who, note);
  };
  std::string input;
  int number = 0;
  // The column becomes NOT NULL, and then gets a DEFAULT and another one.
  for (const std::string filler : {"null", R"("")", R"("a default")", R"("another")"}) {
    for (int count = 0; count < 9; ++count) {
      ++number;
      input += seat_envelope('d', row(0, filler, "null"), "null", number) +
               seat_envelope('c', "null", row(number, R"("a")", R"("n")"), number) +
               seat_envelope('d', row(number, filler, "null"), "null", number);
    }
  }
  send_records(input, R"({"seat":1})");
  EXPECT_THAT(contents(), IsEmpty());
  tables = "[{name: $DB.t, source-key: [seat]}]";
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_THAT(contents(), IsEmpty());
}

TEST_F(KeyChanges, RowsExchangeKeysThoughTheirOldImagesHaveOnlyTheKey) {
  use("wal2json");
  server.execute("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'b')");
  const std::vector<std::pair<Statement, Rows>> steps{
      {{{Seated{1}, Seated{2, "a"}}, {Seated{2}, Seated{1, "b"}}}, {{"1", "b"}, {"2", "a"}, {"3", "b"}}},
      {{{Seated{1}, Seated{2, "b"}}, {Seated{2}, Seated{3, "a"}}, {Seated{3}, Seated{4, "b"}}},
       {{"2", "b"}, {"3", "a"}, {"4", "b"}}},
      // A row passes through a key that another one keeps.
      {{{Seated{2}, Seated{3, "b"}}, {Seated{3}, Seated{9, "b"}}}, {{"3", "a"}, {"4", "b"}, {"9", "b"}}},
      // Two swaps, of which the first changes the values too.
      {{{Seated{3}, Seated{4, "c"}},
        {Seated{4}, Seated{3, "d"}},
        {Seated{3}, Seated{4, "d"}},
        {Seated{4}, Seated{3, "c"}}},
       {{"3", "c"}, {"4", "d"}, {"9", "b"}}}};
  int number = 0;
  for (const auto& [statement, expected] : steps) {
    ASSERT_THAT(run(as_wal2json_by_key(statement, ++number)), Succeeds());
    ASSERT_EQ(contents(), expected) << number;
  }
}

TEST_F(KeyChanges, ARowThatMovesTwiceIsNoSwapAlsoWhenItIsRepeated) {
  use("wal2json");
  const std::string input =
      as_wal2json_by_key({{{}, Seated{1, "a"}}, {{}, Seated{2, "b"}}, {{}, Seated{5, "gone"}}}, 1) +
      as_wal2json_by_key({{Seated{1}, Seated{7, "a"}}, {Seated{2}, Seated{1, "b"}}, {Seated{7}, Seated{2, "c"}}}, 2) +
      as_wal2json_by_key({{Seated{5}, {}}, {Seated{1}, Seated{5, "b"}}, {Seated{5}, Seated{6, "b"}}}, 3) +
      as_wal2json_by_key({{{}, Seated{7, "later"}}}, 4);
  for (int pass = 0; pass < 2; ++pass) {
    ASSERT_THAT(run(input), Succeeds());
    EXPECT_EQ(contents(), (Rows{{"2", "c"}, {"6", "b"}, {"7", "later"}}));
  }
}

TEST_F(KeyChanges, EventsThatGiveOnlyTheOldKeysSwapThem) {
  source["transactions"] = "marked";
  server.execute("INSERT INTO t VALUES (1, 'a'), (2, 'b')");
  const std::string input =
      lines({R"({"table":"s.t","op":"update","old":{"seat":1},"row":{"seat":2,"who":"a"}})",
             R"({"table":"s.t","op":"update","old":{"seat":2},"row":{"seat":1,"who":"b"},"txn_end":true})"});
  ASSERT_THAT(run(input), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"1", "b"}, {"2", "a"}}));
}

TEST_F(KeyChanges, ARestartWithinASwapLosesNoRow) {
  use("debezium-json");
  const Reseating first{Seated{1, "a"}, Seated{2, "a"}};
  const Reseating second{Seated{2, "b"}, Seated{1, "b"}};
  server.execute("INSERT INTO t VALUES (1, 'a'), (2, 'b')");
  for (const Reseating& half : {first, second, second})
    send_records(as_debezium_key_change(*half.before, *half.after, 7), R"({"seat":0})");
  EXPECT_EQ(contents(), (Rows{{"1", "b"}, {"2", "a"}}));

  // An ordinary key change still frees its old key.
  send_records(as_debezium_key_change({2, "a"}, {3, "a"}, 8), R"({"seat":0})");
  send_records(as_debezium_key_change({3, "a default"}, {4, "a"}, 9), R"({"seat":0})");
  EXPECT_EQ(contents(), (Rows{{"1", "b"}, {"4", "a"}}));

  // Where the source has another key, that tells the rows apart.
  server.execute("INSERT INTO t VALUES (1, 'a'), (2, 'a')");
  send_records(as_debezium_updates({{Seated{2, "b"}, {}}}, 10), R"({"who":""})");
  EXPECT_EQ(contents(), (Rows{{"1", "a"}, {"2", "a"}, {"4", "a"}}));
}

TEST_F(KeyChanges, ChangesThatComeAgainAreNoCollision) {
  use("debezium-json");
  const std::vector<std::string> changes{as_debezium_updates({{{}, Seated{1, "a"}}}, 1),
                                         as_debezium_updates({{Seated{1, "a"}, Seated{1, "a"}}}, 2),
                                         as_debezium_updates({{Seated{1, "a"}, Seated{2, "a"}}}, 3),
                                         as_debezium_updates({{{}, Seated{1, "b"}}}, 4),
                                         as_debezium_updates({{Seated{2, "a"}, {}}}, 5),
                                         as_debezium_updates({{Seated{1, "b"}, Seated{2, "b"}}}, 6),
                                         as_debezium_updates({{{}, Seated{1, "c"}}}, 7)};
  for (auto resent = changes.begin(); resent != changes.end(); ++resent) {
    send_records(join(changes, "") + join(std::vector(resent, changes.end()), ""), R"({"who":""})");
    EXPECT_EQ(contents(), (Rows{{"1", "c"}, {"2", "b"}}));
  }
  const std::string returns = as_debezium_updates({{{}, Seated{1, "a"}}}, 8);
  EXPECT_THAT([&] { send_records(join(changes, "") + returns, R"({"who":""})"); },
              testing::ThrowsMessage<Error>(HasSubstr("two rows of the source")));
}

TEST_F(KeyChanges, ALongTransactionStillKnowsTheRowsThatItInserted) {
  use("debezium-json");
  server.execute("INSERT INTO t VALUES (1100, 'old')");
  Statement statement;
  for (int seat = 1; seat <= 1300; ++seat) statement.push_back({{}, Seated{seat, "new"}});
  statement.push_back({Seated{1100, "old"}, Seated{0, "old"}});
  ASSERT_THAT(run(as_debezium_updates(statement, 1) + seat_envelope('u', "null", Seated{1300, "b"}.json(), 1)),
              Succeeds());
  EXPECT_EQ(rows("SELECT * FROM t WHERE seat IN (0, 1100, 1300) ORDER BY 1"),
            (Rows{{"0", "old"}, {"1100", "new"}, {"1300", "b"}}));
}

TEST_F(KeyChanges, ADebeziumKeyChangeKeepsItsRowsNumber) {
  use("debezium-json");
  server.execute("DROP TABLE t");
  server.create_table("t", "seat INT NOT NULL, who STRING, number BIGINT NOT NULL AUTO_INCREMENT", "seat");
  server.execute("INSERT INTO t VALUES (1, 'a', 901)");
  ASSERT_THAT(run(as_debezium_key_change({1, ""}, {2, "a"}, 1)), Succeeds());
  EXPECT_EQ(contents(), (Rows{{"2", "a", "901"}}));
}

TEST_F(KeyChanges, MaxwellsRecordKeyStatesTheSourcesKey) {
  use("maxwell-json");
  const std::string insert = R"({"database":"s","table":"t","type":"insert","data":{"seat":1,"Who":"a"}})";
  EXPECT_THAT([&] { send_records(insert, R"({"database":"s","table":"t","pk.seat":1,"pk.who":"a"})"); },
              testing::ThrowsMessage<std::exception>(HasSubstr("the key (seat, Who)")));
  send_records(insert, R"({"database":"s","table":"t","pk.seat":1})");
  EXPECT_EQ(contents(), (Rows{{"1", "a"}}));
}

TEST(ScratchMapTest, KeepsTheLastValueOfEachKeyOnDisk) {
  const test::TempDir directory;
  ScratchMap map(16 << 10, directory.path(""));
  constexpr int kKeys = 3000;
  for (int i = 0; i < 2 * kKeys; ++i) map.put(std::to_string(i % kKeys), std::to_string(i));
  for (int i = 0; i < kKeys; ++i) ASSERT_EQ(map.find(std::to_string(i)), std::to_string(i + kKeys));
  EXPECT_EQ(map.find("other"), std::nullopt);
}

}  // namespace
}  // namespace starsink::pipeline
