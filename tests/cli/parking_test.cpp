// One table in trouble is parked, the others go on, and a restart after the mending loses and doubles nothing.

#include <fmt/format.h>

#include <csignal>
#include <filesystem>
#include <tuple>

#include "base/text.h"
#include "cli/fixture.h"
#include "starsink/admin.h"

namespace starsink::test {
namespace {

/// Step N of the source adds row N to the keyless tables `journal` and `log`, and sets `v` to N in row 1 of the keyed
/// tables `orders` and `stock`. So a row that is lost, doubled or out of order shows. The first of each pair gets into
/// trouble.
class Parking : public CliTest {
 protected:
  void SetUp() override {
    STARSINK_SKIP_ON_REAL_CLUSTER();
    sink[kMultiTable] = "false";
    pipeline["name"] = "job";
    pipeline["schema.change.behavior"] = "evolve";
    for (const char* table : {"journal", "log"}) server.create_table(table, "id BIGINT, v BIGINT, note VARCHAR(100)");
    for (const char* table : {"orders", "stock"})
      server.create_table(table, "id BIGINT NOT NULL, v BIGINT, note VARCHAR(100)", "id");
  }

  [[nodiscard]] bool is_log() const { return source.at("format") == "wal2json"; }

  [[nodiscard]] std::string row(const std::string& table, int id, int v, const std::string& note = "") const {
    if (!is_log())
      return fmt::format(R"({{"table":"public.{}","op":"upsert","row":{{"id":{},"v":{},"note":"{}"}}}})", table, id, v,
                         note) +
             '\n';
    const bool is_keyed = table == "orders" || table == "stock";
    return fmt::format(R"({{"action":"I","schema":"public","table":"{}","pk":[{}],"columns":[)"
                       R"({{"name":"id","type":"bigint","value":{}}},{{"name":"v","type":"bigint","value":{}}},)"
                       R"x({{"name":"note","type":"character varying(20)","value":"{}"}}]}})x",
                       table, is_keyed ? R"({"name":"id","type":"bigint"})" : "", id, v, note) +
           '\n';
  }
  [[nodiscard]] std::string keyless_delete() const {
    return is_log() ? R"({"action":"D","schema":"public","table":"journal","pk":[],)"
                      R"("identity":[{"name":"id","type":"bigint","value":1}]})"
                      "\n"
                    : R"({"table":"public.journal","op":"delete","row":{"id":1}})"
                      "\n";
  }
  [[nodiscard]] std::string truncate(const std::string& table) const {
    return fmt::format(fmt::runtime(is_log() ? R"({{"action":"T","schema":"public","table":"{}"}})"
                                             : R"({{"table":"public.{}","op":"truncate"}})"),
                       table) +
           '\n';
  }
  /// `more` comes last in the step, and in a log it is part of the step's transaction.
  [[nodiscard]] std::string step(int n, const std::string& more = "") const {
    std::string rows = row("journal", n, n) + row("log", n, n) + row("orders", 1, n) + row("stock", 1, n) + more;
    if (!is_log()) return rows;
    return fmt::format("{{\"action\":\"B\",\"lsn\":\"0/{0:X}\"}}\n{1}{{\"action\":\"C\",\"lsn\":\"0/{0:X}\"}}\n",
                       n * 16, rows);
  }
  [[nodiscard]] std::string steps(int first, int last) const {
    std::string text;
    for (int n = first; n <= last; ++n) text += step(n);
    return text;
  }

  void ignore_deletes() {
    tables = fmt::format("tables:\n  - name: {}.journal\n    deletes: ignore\n", server.database());
  }
  void append(const std::string& text) { dir.append("input.ndjson", text); }
  /// Renames the input after the next day, and starts another.
  void rotate(const std::string& next) {
    std::filesystem::rename(dir.path("input.ndjson"), dir.path(fmt::format("input.ndjson-2026010{}", ++rotations_)));
    append(next);
  }

  std::string ids(const std::string& table) {
    Words all;
    for (const auto& each : server.rows("SELECT id FROM " + table + " ORDER BY id")) all.push_back(each[0]);
    return join(all, " ");
  }
  std::string version(const std::string& table) {
    const Rows found = server.rows("SELECT v FROM " + table + " WHERE id = 1");
    return found.empty() ? "" : found[0][0];
  }
  /// The four tables, in the order of a step.
  std::string state() {
    return fmt::format("{} | {} | {} | {}", ids("journal"), ids("log"), version("orders"), version("stock"));
  }
  testing::AssertionResult reaches(Process& process, const std::string& wanted) {
    std::ignore = wait_until([&] { return state() == wanted || !process.running(); });
    if (state() == wanted) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the tables have " << state() << '\n' << process.err();
  }

  Words noted() {
    Config config;
    for (const auto& [option, value] : server.sink_options()) config.set(option, value);
    config.job_name = pipeline.contains("name") ? pipeline.at("name") : "";
    Words names;
    for (const ParkedTable& parked : read_parked(config)) {
      EXPECT_THAT(parked.reason, Not(IsEmpty()));
      EXPECT_GT(parked.since.time_since_epoch().count(), 0);
      names.push_back(parked.table.table);
    }
    return names;
  }

 private:
  int rotations_ = 0;
};

class ParkingInFormat : public Parking, public testing::WithParamInterface<std::tuple<std::string, bool>> {
 protected:
  void SetUp() override {
    Parking::SetUp();
    source["format"] = std::get<0>(GetParam());
    if (!std::get<1>(GetParam())) pipeline.erase("name");
  }
  /// What `journal` has if step 2 ends with a delete. In a log, that takes the step's insert with it.
  [[nodiscard]] std::string before_delete() const { return is_log() ? "1" : "1 2"; }
};
INSTANTIATE_TEST_SUITE_P(, ParkingInFormat, testing::Combine(testing::Values("events", "wal2json"), testing::Bool()));

TEST_P(ParkingInFormat, AWholeFileGoesOnAndEndsAsTheStopWould) {
  append(step(1) + step(2, keyless_delete()) + step(3) + step(4, truncate("log")) + step(5));
  for (int run = 0; run < 2; ++run) {
    EXPECT_THAT(starsink("run"),
                exits(65, AllOf(HasSubstr("test.journal is parked"), HasSubstr("without a primary key"))));
    EXPECT_EQ(state(), before_delete() + " | 5 | 5 | 5");
    EXPECT_EQ(noted(), Words{"journal"});
  }
  ignore_deletes();
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(state(), "1 2 3 4 5 | 5 | 5 | 5");
  EXPECT_THAT(noted(), IsEmpty());
}

TEST_P(ParkingInFormat, AFollowedFileIsHeldThroughRotationsAndAKill) {
  source["follow"] = "true";
  append(step(1));
  auto process = start();
  ASSERT_TRUE(reaches(*process, "1 | 1 | 1 | 1"));
  append(step(2, keyless_delete()) + step(3));
  rotate(step(4));
  ASSERT_TRUE(reaches(*process, before_delete() + " | 1 2 3 4 | 4 | 4"));
  rotate(step(5, truncate("log")) + step(6));
  ASSERT_TRUE(reaches(*process, before_delete() + " | 6 | 6 | 6"));
  rotate(step(7));
  ASSERT_TRUE(reaches(*process, before_delete() + " | 6 7 | 7 | 7"));
  process->signal(SIGKILL);
  process->wait();

  // It parks again at the same place.
  append(step(8));
  process = start();
  ASSERT_TRUE(reaches(*process, before_delete() + " | 6 7 8 | 8 | 8"));
  process->signal(SIGTERM);
  EXPECT_EQ(process->wait(), 65);
  EXPECT_EQ(noted(), Words{"journal"});

  ignore_deletes();
  append(step(9));
  process = start();
  ASSERT_TRUE(reaches(*process, "1 2 3 4 5 6 7 8 9 | 6 7 8 9 | 9 | 9"));
  stop(*process);
  EXPECT_THAT(noted(), IsEmpty());

  // The copies are no longer needed.
  for (const char* day : {"1", "2", "3"}) std::filesystem::remove(dir.path(std::string("input.ndjson-2026010") + day));
  append(step(10));
  process = start();
  EXPECT_TRUE(reaches(*process, "1 2 3 4 5 6 7 8 9 10 | 6 7 8 9 10 | 10 | 10"));
  stop(*process);
}

TEST_P(ParkingInFormat, AHeldCopyThatIsGoneCanBeGivenUpWithoutDoublingRows) {
  source["follow"] = "true";
  append(step(1));
  auto process = start();
  ASSERT_TRUE(reaches(*process, "1 | 1 | 1 | 1"));
  append(step(2, keyless_delete()) + step(3));
  rotate(step(4));
  ASSERT_TRUE(reaches(*process, before_delete() + " | 1 2 3 4 | 4 | 4"));
  process->signal(SIGTERM);
  ASSERT_EQ(process->wait(), 65);
  std::filesystem::remove(dir.path("input.ndjson-20260101"));

  // Giving up another table's rows does not give up these.
  ASSERT_THAT(starsink("reset", {"--table", "test.log", "--holds", "all", "--yes"}), exits(0));
  EXPECT_THAT(starsink("run"),
              exits(65, AllOf(HasSubstr("--table test.journal --holds all"), Not(HasSubstr("--partition")))));
  ASSERT_THAT(starsink("reset", {"--table", "test.journal", "--holds", "all", "--yes"}), exits(0));
  append(step(5));
  process = start();
  ASSERT_TRUE(reaches(*process, before_delete() + " 4 5 | 1 2 3 4 5 | 5 | 5"));
  stop(*process);
  EXPECT_THAT(process->err(), HasSubstr("given up for test.journal"));

  rotate(step(6));
  process = start();
  EXPECT_TRUE(reaches(*process, before_delete() + " 4 5 6 | 1 2 3 4 5 6 | 6 | 6"));
  stop(*process);
  EXPECT_THAT(process->err(), Not(HasSubstr("is gone")));
}

TEST_P(ParkingInFormat, AGoneCopyAfterTheHeldOneIsNoticed) {
  source["follow"] = "true";
  append(step(1));
  auto process = start();
  ASSERT_TRUE(reaches(*process, "1 | 1 | 1 | 1"));
  append(step(2, keyless_delete()));
  rotate(step(3));
  ASSERT_TRUE(reaches(*process, before_delete() + " | 1 2 3 | 3 | 3"));
  rotate(step(4));
  ASSERT_TRUE(reaches(*process, before_delete() + " | 1 2 3 4 | 4 | 4"));
  process->signal(SIGTERM);
  ASSERT_EQ(process->wait(), 65);
  std::filesystem::remove(dir.path("input.ndjson-20260102"));
  ignore_deletes();
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("--table test.journal --holds all")));

  ASSERT_THAT(starsink("reset", {"--table", "test.journal", "--holds", "all", "--yes"}), exits(0));
  append(step(5));
  process = start();
  EXPECT_TRUE(reaches(*process, before_delete() + " 4 5 | 1 2 3 4 5 | 5 | 5"));
  stop(*process);
}

TEST_F(Parking, TheCopiesBeforeOneThatIsGoneAreNotReadAgain) {
  source["follow"] = "true";
  pipeline.erase("name");
  append(step(1) + keyless_delete() + step(2));
  auto process = start();
  ASSERT_TRUE(reaches(*process, "1 | 1 2 | 2 | 2"));
  rotate(step(3));
  ASSERT_TRUE(reaches(*process, "1 | 1 2 3 | 3 | 3"));
  rotate(row("log", 4, 4));
  ASSERT_TRUE(reaches(*process, "1 | 1 2 3 4 | 3 | 3"));
  process->signal(SIGTERM);
  ASSERT_EQ(process->wait(), 65);
  std::filesystem::remove(dir.path("input.ndjson-20260102"));
  ignore_deletes();
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("--table test.journal --holds all")));
  ASSERT_THAT(starsink("reset", {"--table", "test.journal", "--holds", "all", "--yes"}), exits(0));
  append(row("journal", 5, 5));
  process = start();
  EXPECT_TRUE(reaches(*process, "1 5 | 1 2 3 4 | 3 | 3"));
  stop(*process);
  EXPECT_EQ(state(), "1 5 | 1 2 3 4 | 3 | 3");
}

TEST_F(Parking, CheckDoesNotReadAKeylessTableThatItOnlyPlans) {
  source["format"] = "wal2json";
  append(step(1));
  ASSERT_THAT(starsink("run"), exits(0));
  server.execute("DROP TABLE log");
  EXPECT_THAT(starsink("check"), exits(0));
}

TEST_F(Parking, ADeleteWithoutTheSourcesOwnKeyCanBeMendedInItsLetter) {
  source["format"] = "wal2json";
  append(step(1, row("orders", 2, 7)) +
         step(2, R"({"action":"D","schema":"public","table":"orders","pk":[{"name":"id","type":"bigint"}],)"
                 R"("identity":[{"name":"v","type":"bigint","value":7}]})"
                 "\n"));
  EXPECT_THAT(starsink("run"), exits(65, AllOf(HasSubstr("pipeline.dead-letter"), Not(HasSubstr("key the target")))));
  pipeline["dead-letter"] = "dead";
  pipeline["dead-letter.scope"] = "row";
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(ids("orders"), "1 2");
  std::string letters = read_file(dir.path("dead"));
  replace_all(letters, R"("v":7)", R"("id":2,"v":7)");
  EXPECT_THAT(starsink("run", {"--input", dir.write("mended", letters)}), exits(0));
  EXPECT_EQ(ids("orders"), "1") << letters;
}

TEST_P(ParkingInFormat, ARowThatOnlyTheServerRefusesParksItsTable) {
  source["follow"] = "true";
  server.sandbox().inject("reject-rows,times=always,text=poison");
  append(step(1) + step(2, row("journal", 0, 0, "poison")) + step(3));
  auto process = start();
  ASSERT_TRUE(reaches(*process, before_delete() + " | 1 2 3 | 3 | 3"));
  rotate(step(4, truncate("stock") + row("stock", 1, 40)));
  ASSERT_TRUE(reaches(*process, before_delete() + " | 1 2 3 4 | 4 | 40"));
  process->signal(SIGTERM);
  EXPECT_EQ(process->wait(), 65);

  server.sandbox().clear_faults();
  process = start();
  EXPECT_TRUE(reaches(*process, "0 1 2 3 4 | 1 2 3 4 | 4 | 40"));
  stop(*process);
  EXPECT_EQ(state(), "0 1 2 3 4 | 1 2 3 4 | 4 | 40");
}

TEST_F(Parking, AFileThatIsHeldFromItsFirstLineIsFoundAgain) {
  source["follow"] = "true";
  append(step(1));
  auto process = start();
  ASSERT_TRUE(reaches(*process, "1 | 1 | 1 | 1"));
  rotate(keyless_delete() + row("journal", 2, 2));
  ASSERT_TRUE(wait_until([&] { return !noted().empty(); }));
  rotate(step(3));
  ASSERT_TRUE(reaches(*process, "1 | 1 3 | 3 | 3"));
  process->signal(SIGKILL);
  process->wait();

  ignore_deletes();
  const TempDir away;
  std::filesystem::rename(dir.path("input.ndjson-20260102"), away.path("copy"));
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("Put the copy back")));
  std::filesystem::rename(away.path("copy"), dir.path("input.ndjson-20260102"));
  process = start();
  EXPECT_TRUE(reaches(*process, "1 2 3 | 1 3 | 3 | 3"));
  stop(*process);
}

TEST_F(Parking, BadLinesCanBeMendedInRotatedCopies) {
  source["follow"] = "true";
  pipeline.erase("schema.change.behavior");
  const std::string bad = R"({"table":"public.journal","op":"upsert","row":{"id":"many"}})"
                          "\n";
  append(step(1) + bad + step(2));
  auto process = start();
  ASSERT_TRUE(reaches(*process, "1 | 1 2 | 2 | 2"));
  rotate(bad + steps(3, 4));
  ASSERT_TRUE(reaches(*process, "1 | 1 2 3 4 | 4 | 4"));
  rotate(step(5));
  ASSERT_TRUE(reaches(*process, "1 | 1 2 3 4 5 | 5 | 5"));
  process->signal(SIGTERM);
  ASSERT_EQ(process->wait(), 65);

  dir.write("input.ndjson-20260101", steps(1, 2));
  dir.write("input.ndjson-20260102", row("journal", 0, 0) + steps(3, 4));
  process = start();
  EXPECT_TRUE(reaches(*process, "0 1 2 3 4 5 | 1 2 3 4 5 | 5 | 5"));
  stop(*process);
  EXPECT_THAT(noted(), IsEmpty());
}

TEST_F(Parking, AWholeFileThatWasRotatedSinceIsStillRead) {
  append(step(1) + keyless_delete() + step(2) + row("log", 3, 3));
  ASSERT_THAT(starsink("run"), exits(65));
  rotate(step(4));
  ignore_deletes();
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(state(), "1 2 4 | 1 2 3 4 | 4 | 4");
}

TEST_F(Parking, ALogMustNotGoOnWithoutWhatTheTableLacks) {
  source["format"] = "wal2json";
  const std::string first = dir.write("first", step(1) + step(2, keyless_delete()) + step(3));
  const std::string second = dir.write("second", step(4));
  ASSERT_THAT(starsink("run", {"--input", first}), exits(65));
  ignore_deletes();
  EXPECT_THAT(starsink("run", {"--input", second}), exits(65, HasSubstr("starts after the changes")));
  EXPECT_EQ(ids("journal"), "1");
  EXPECT_THAT(starsink("run", {"--input", first, "--input", second}), exits(0));
  EXPECT_EQ(state(), "1 2 3 4 | 1 2 3 4 | 4 | 4");
}

TEST_F(Parking, TheUserCanGiveUpWhatTheTableLacks) {
  source["format"] = "wal2json";
  append(step(1) + step(2, keyless_delete()));
  ASSERT_THAT(starsink("run"), exits(65));
  ASSERT_THAT(starsink("reset", {"--table", "test.journal", "--holds", "all", "--yes"}), exits(0));
  EXPECT_THAT(noted(), IsEmpty());
  EXPECT_THAT(starsink("run", {"--input", dir.write("second", step(3))}), exits(0));
  EXPECT_EQ(ids("journal"), "1 3");
}

TEST_F(Parking, ATableThatIsRebuiltWithAKeyCatchesUp) {
  source["format"] = "wal2json";
  append(steps(1, 2) + step(3, keyless_delete()) + step(4));
  ASSERT_THAT(
      starsink("run"),
      exits(65, HasSubstr("SWAP WITH journal_new and 'starsink reset PIPELINE --table test.journal --holds all'")));
  server.create_table("journal_new", "id BIGINT NOT NULL, v BIGINT, note VARCHAR(100)", "id");
  server.execute("INSERT INTO journal_new SELECT * FROM journal");
  server.execute("ALTER TABLE journal SWAP WITH journal_new");
  ASSERT_THAT(starsink("run"), exits(78, HasSubstr("--table test.journal --holds all")));
  ASSERT_THAT(starsink("reset", {"--table", "test.journal", "--holds", "all", "--yes"}), exits(0));
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(state(), "2 3 4 | 1 2 3 4 | 4 | 4");
}

TEST_F(Parking, AParkedTableIsNotTruncated) {
  append(step(1) + keyless_delete() + truncate("journal") + step(2));
  ASSERT_THAT(starsink("run"), exits(65));
  EXPECT_EQ(state(), "1 | 1 2 | 2 | 2");
  ignore_deletes();
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(state(), "2 | 1 2 | 2 | 2");
}

TEST_F(Parking, ADroppedTargetAndAMissingGrantParkTheirTables) {
  source["follow"] = "true";
  append(step(1));
  auto process = start();
  ASSERT_TRUE(reaches(*process, "1 | 1 | 1 | 1"));
  server.execute("DROP TABLE orders");
  server.sandbox().inject("begin:fail,table=journal,times=always,text=Access denied");
  append(steps(2, 3));
  ASSERT_TRUE(wait_until([&] { return noted().size() == 2 || !process->running(); }));
  append(step(4));
  ASSERT_TRUE(wait_until([&] { return ids("log") == "1 2 3 4" || !process->running(); }));
  ASSERT_TRUE(process->running()) << process->err();
  process->signal(SIGTERM);
  EXPECT_THAT(process->wait(), testing::AnyOf(77, 78));
  EXPECT_THAT(process->err(), HasSubstr("table test.orders is gone"));

  server.sandbox().clear_faults();
  server.create_table("orders", "id BIGINT NOT NULL, v BIGINT, note VARCHAR(100)", "id");
  process = start();
  EXPECT_TRUE(reaches(*process, "1 2 3 4 | 1 2 3 4 | 4 | 4"));
  stop(*process);
}

TEST_F(Parking, ADroppedTargetIsNotReplacedByAnEmptyOne) {
  source["format"] = "wal2json";
  source["follow"] = "true";
  pipeline["dead-letter"] = "dead";
  const auto goes_on_without_orders = [&](int last, const std::string& logged) {
    append(step(last));
    auto process = start();
    ASSERT_TRUE(wait_until([&] { return version("stock") == std::to_string(last) || !process->running(); }));
    process->signal(SIGTERM);
    EXPECT_EQ(process->wait(), 78);
    EXPECT_THAT(process->err(), HasSubstr(logged));
    EXPECT_THAT(server.rows("SHOW TABLES"), Not(testing::Contains(Words{"orders"})));
  };
  append(step(1, row("orders", 7, 7)));
  auto process = start();
  ASSERT_TRUE(reaches(*process, "1 | 1 | 1 | 1"));
  server.execute("DROP TABLE orders");
  append(step(2, row("orders", 8, 8)));
  ASSERT_TRUE(wait_until([&] { return !noted().empty() || !process->running(); }));
  append(step(3, truncate("log")));
  ASSERT_TRUE(wait_until([&] { return version("stock") == "3" || !process->running(); }));
  process->signal(SIGTERM);
  EXPECT_EQ(process->wait(), 78);
  EXPECT_THAT(process->err(), HasSubstr("test.orders is parked"));
  for (const int last : {4, 5}) goes_on_without_orders(last, "a new one would lack its earlier rows");

  server.create_table("orders", "id BIGINT NOT NULL, v BIGINT, note VARCHAR(100)", "id");
  server.execute("INSERT INTO orders VALUES (1, 1, ''), (7, 7, '')");
  process = start();
  ASSERT_TRUE(reaches(*process, "1 2 3 4 5 | 4 5 | 5 | 5"));
  stop(*process);
  EXPECT_EQ(ids("orders"), "1 7 8");
  EXPECT_THAT(noted(), IsEmpty());
  EXPECT_FALSE(std::filesystem::exists(dir.path("dead")) && !read_file(dir.path("dead")).empty());
}

TEST_F(Parking, AChangeThatMeetsAParkedTableDoesNotHideTheNextFailure) {
  source["format"] = "wal2json";
  sink["sink.buffer-flush.interval-ms"] = "60000";
  const auto wider = [&](const std::string& table, const std::string& column) {
    std::string text = row(table, 1, 9);
    return text.insert(text.rfind(']'), fmt::format(R"(,{{"name":"{}","type":"bigint","value":7}})", column));
  };
  // starsink waits for the outcome of adding such a name, and the commit before that parks the table.
  append(step(1, row("orders", 2, 2, "poison")) + step(2, wider("orders", "_odd_")) + step(3, wider("stock", "more")));
  server.sandbox().inject("reject-rows,times=always,text=poison");
  server.sandbox().inject("sql:fail,statement=ADD COLUMN,times=always,text=Access denied");
  EXPECT_THAT(starsink("run"), exits(65, testing::ContainsRegex("test.stock is parked[^\n]*Access denied")));
  EXPECT_EQ(state(), "1 2 3 | 1 2 3 |  | 2");
}

TEST_F(Parking, ARefusedLoginEndsTheRun) {
  source["follow"] = "true";
  append(step(1));
  auto process = start();
  ASSERT_TRUE(reaches(*process, "1 | 1 | 1 | 1"));
  server.sandbox().inject("unauthorized,times=always");
  append(step(2));
  EXPECT_EQ(process->wait(), 77);
  EXPECT_THAT(process->err(), Not(HasSubstr("is parked")));
}

TEST_F(Parking, ARefusedSchemaChangeParksItsTable) {
  source["format"] = "wal2json";
  std::string wider = row("orders", 1, 2);
  wider.insert(wider.rfind(']'), R"(,{"name":"more","type":"bigint","value":7})");
  append(step(1) + step(2, wider) + step(3, truncate("orders") + wider));
  server.sandbox().inject("sql:fail,statement=ADD COLUMN,times=always,text=Access denied");
  EXPECT_THAT(starsink("run"), exits(77, HasSubstr("test.orders is parked")));
  EXPECT_EQ(state(), "1 2 3 | 1 2 3 | 1 | 3");
  server.sandbox().clear_faults();
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(server.rows("SELECT v, more FROM orders"), (Rows{{"2", "7"}}));
}

TEST_F(Parking, MultiTableModeParksOnlyIfAskedTo) {
  sink[kMultiTable] = "true";
  source["format"] = "wal2json";
  append(step(1) + step(2, keyless_delete()) + step(3));
  EXPECT_THAT(starsink("run"), exits(65, Not(HasSubstr("parked"))));
  EXPECT_EQ(state(), "1 | 1 | 1 | 1");
  pipeline["on-table-error"] = "park";
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("is parked")));
  EXPECT_EQ(state(), "1 | 1 2 3 | 3 | 3");
  ignore_deletes();
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(state(), "1 2 3 | 1 2 3 | 3 | 3");
}

TEST_F(Parking, NothingIsParkedWhereThatCouldLoseChanges) {
  const std::string input = step(1) + keyless_delete() + step(2);
  const auto stops = exits(65, Not(HasSubstr("parked")));
  EXPECT_THAT(starsink("run", {"--input", "-"}, input), stops);
  EXPECT_EQ(state(), "1 | 1 | 1 | 1");
  EXPECT_THAT(starsink("run", {"--input", dir.write("malformed", "{\n" + step(2))}), stops);
  pipeline["on-table-error"] = "stop";
  EXPECT_THAT(starsink("run", {"--input", dir.write("delete", keyless_delete() + step(2))}), stops);
  EXPECT_EQ(state(), "1 | 1 | 1 | 1");

  pipeline["on-table-error"] = "park";
  sink[kMultiTable] = "true";
  pipeline["dead-letter"] = "dead";
  EXPECT_THAT(starsink("run"), exits(78, AllOf(HasSubstr("pipeline.on-table-error"), HasSubstr("dead letter"))));
  exactly_once();
  EXPECT_THAT(starsink("run"), exits(78, AllOf(HasSubstr("pipeline.on-table-error"), HasSubstr("exactly-once"))));
}

TEST_F(Parking, ALaterDeadLetterLeavesOutWhatTheOtherTablesHaveStored) {
  source["format"] = "wal2json";
  std::string bad = row("journal", 0, 77);
  replace_all(bad, ":77", R"(:"many")");
  append(step(1) + step(2, bad) + step(3));
  ASSERT_THAT(starsink("run"), exits(65, HasSubstr("test.journal is parked")));
  ASSERT_EQ(state(), "1 | 1 2 3 | 3 | 3");

  // In the second of these runs, the position of `journal` has passed the bad row too.
  pipeline["dead-letter"] = "dead";
  ASSERT_THAT(starsink("run"), exits(0));
  std::string letters = read_file(dir.path("dead"));
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(read_file(dir.path("dead")), letters);
  EXPECT_EQ(state(), "1 3 | 1 2 3 | 3 | 3");

  replace_all(letters, R"("many")", "0");
  EXPECT_THAT(starsink("run", {"--input", dir.write("mended", letters)}), exits(0));
  EXPECT_EQ(state(), "0 1 2 3 | 1 2 3 | 3 | 3");
}

TEST_F(Parking, ALaterDeadLetterDoesNotRevertATableThatRanAhead) {
  source["format"] = "wal2json";
  source["follow"] = "true";
  std::string bad = row("journal", 0, 77);
  replace_all(bad, ":77", R"(:"many")");
  append(step(1) + step(2, bad) + step(3));
  auto process = start();
  ASSERT_TRUE(reaches(*process, "1 | 1 2 3 | 3 | 3"));
  process->signal(SIGTERM);
  ASSERT_EQ(process->wait(), 65);

  pipeline["dead-letter"] = "dead";
  process = start();
  ASSERT_TRUE(reaches(*process, "1 3 | 1 2 3 | 3 | 3"));
  stop(*process);
  std::string letters = read_file(dir.path("dead"));
  replace_all(letters, R"("many")", "0");
  source.erase("follow");
  EXPECT_THAT(starsink("run", {"--input", dir.write("mended", letters)}), exits(0));
  EXPECT_EQ(state(), "0 1 2 3 | 1 2 3 | 3 | 3");
}

TEST_F(Parking, ADeadLetterNeverLacksAParkedTablesRows) {
  source["format"] = "wal2json";
  pipeline["dead-letter"] = "dead";
  server.sandbox().inject("begin:fail,table=journal,times=always,text=Access denied");
  source["follow"] = "true";
  append(step(1));
  auto process = start();
  ASSERT_TRUE(wait_until([&] { return !noted().empty() || !process->running(); }));
  append(step(2, "not JSON\n"));
  EXPECT_EQ(process->wait(), 77);
  EXPECT_THAT(process->err(), HasSubstr("which its dead letter would lack"));

  server.sandbox().clear_faults();
  append(step(3));
  process = start();
  EXPECT_TRUE(reaches(*process, "1 3 | 1 3 | 3 | 3"));
  stop(*process);
  EXPECT_THAT(read_file(dir.path("dead")), HasSubstr("test.journal"));
}

}  // namespace
}  // namespace starsink::test
