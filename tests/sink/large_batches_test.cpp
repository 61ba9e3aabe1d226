// Batches that are worked through in pieces, because they would not fit in memory at once.

#include <random>

#include "fixture.h"

namespace starsink::test {
namespace {

class LargeBatches : public BothModes {
 protected:
  /// How many queries have read table `t` by its keys.
  size_t read_backs() {
    return std::ranges::count_if(box().requests(RequestKind::kSql), [](const sandbox::LoggedRequest& request) {
      return request.statement.find("`t` WHERE (") != std::string::npos;
    });
  }
  Sink open_small(TableSettings settings = {}) {
    Config made = config({{kBufferSize, "16kb"}});
    settings.name = server().database() + ".t";
    made.tables.push_back(std::move(settings));
    return Sink::open(made, hooks());
  }
};
INSTANTIATE_TEST_SUITE_P(Sink, LargeBatches, testing::Bool(), mode_name);

TEST_P(LargeBatches, ASpilledTransactionLeavesWhatItsChangesWouldOneByOne) {
  server().create_table("t", "k INT NOT NULL, a INT NULL, b INT NULL", "k");
  auto sink = open_small();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  const Tags open{.partition = 1};
  const auto key = [](int k) { return fmt::format(R"({{"k":{}}})", k); };
  std::map<int, std::pair<int, int>> model;
  std::mt19937 dice(1);
  for (int step = 0; step < 5000; ++step) {
    const int k = static_cast<int>(dice() % 700);
    const int other = static_cast<int>(dice() % 700);
    const auto kind = model.contains(k) ? dice() % 4 : 0;
    if (kind == 0) {
      writer.upsert(target, fmt::format(R"({{"k":{0},"a":{1},"b":{1}}})", k, step), open);
      model[k] = {step, step};
    } else if (kind == 1) {
      writer.remove(target, key(k), open);
      model.erase(k);
    } else if (kind == 2 || model.contains(other)) {
      writer.update(target, fmt::format(R"({{"k":{},"a":{}}})", k, step), open);
      model[k].first = step;
    } else {
      writer.update(target, key(k), key(other), open);
      model[other] = model[k];
      model.erase(k);
    }
  }
  writer.end_transaction(1);
  writer.flush();
  std::vector<std::string> expected;
  for (const auto& [k, row] : model) expected.push_back(fmt::format("{}|{}|{}", k, row.first, row.second));
  EXPECT_EQ(rows("SELECT * FROM t ORDER BY k"), expected);
  EXPECT_GT(sink.stats().spilled_bytes, 0U);
  EXPECT_LE(sink.stats().tables.begin()->second.rows_sent, 700U);
}

TEST_P(LargeBatches, TheMergeConditionChoosesAmongSpilledRows) {
  server().create_table("t", "k INT NOT NULL, version INT NULL", "k");
  auto sink = open_small({.merge_condition = "version"});
  Writer& writer = sink.writer(0);
  for (const int version : {2, 5, 1, 4}) {
    for (int k = 0; k < 600; ++k)
      writer.upsert(table(writer, "t"), fmt::format(R"({{"k":{},"version":{}}})", k, version), {.partition = 1});
  }
  writer.end_transaction(1);
  writer.flush();
  EXPECT_THAT(rows("SELECT version, COUNT(*) FROM t GROUP BY version"), ElementsAre("5|600"));
  EXPECT_EQ(sink.stats().tables.begin()->second.rows_sent, 600U);
}

TEST_P(LargeBatches, LongAndShortStoredValuesAreKeptAlike) {
  server().create_table("t", "k INT NOT NULL, n INT NULL, s VARCHAR(1048576), j JSON, b VARBINARY(70000), a ARRAY<INT>",
                        "k");
  auto sink = open_small();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  for (int k = 0; k < 70; ++k) {
    // Together the long ones pass what is read at a time, and one is too large to share a body.
    const std::string text(k == 9 ? 1'000'001 : k % 8 == 0 ? 100'000 : k, static_cast<char>('a' + k % 26));
    const std::string json(k == 3 ? 200'000 : k, 'j');
    writer.upsert(target,
                  k == 5 ? R"({"k":5})"
                         : fmt::format(R"({{"k":{0},"s":"{1}","j":["{2}"],"b":"{0:02x}","a":[{0}]}})", k, text, json));
  }
  writer.flush();
  const std::string kept = "SELECT k, s, j, hex(b), a FROM t ORDER BY k";
  const std::vector<std::string> before = rows(kept);
  for (int k = 0; k < 70; ++k) writer.update(target, fmt::format(R"({{"k":{},"n":1}})", k), {.partition = 1});
  writer.end_transaction(1);
  writer.flush();
  EXPECT_EQ(server().value("SELECT SUM(n) FROM t"), "70");
  EXPECT_TRUE(rows(kept) == before);
}

TEST_P(LargeBatches, ShortValuesInALongColumnTakeOneQueryAndLongOnesAreNotTakenForMissing) {
  server().create_table("t", "k INT NOT NULL, n INT NULL, s VARCHAR(1048576)", "k");
  auto sink = open({{kBufferSize, "1mb"}});
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  const auto update_all = [&](int n) {
    writer.flush();
    box().clear_requests();
    for (int k = 0; k < 60; ++k) writer.update(target, fmt::format(R"({{"k":{},"n":{}}})", k, n), {});
    writer.flush();
  };
  for (int k = 0; k < 60; ++k) writer.upsert(target, fmt::format(R"({{"k":{},"s":"x"}})", k));
  update_all(1);
  EXPECT_EQ(read_backs(), 1U);

  writer.upsert(target, fmt::format(R"({{"k":7,"s":"{}"}})", std::string(100'000, 'x')));
  update_all(2);
  EXPECT_EQ(read_backs(), 3U) << "the short rows, the sizes, and all rows";
  EXPECT_THAT(rows("SELECT SUM(n), SUM(length(s)) FROM t"), ElementsAre("120|100059"));

  writer.update(target, R"({"k":99,"n":3})", {});
  EXPECT_THAT(failure_of([&] { update_all(3); }), fails(65, "no stored row"));
}

TEST_P(LargeBatches, NestedValuesAreReadBackAFewRowsAtATime) {
  server().create_table("t", "k INT NOT NULL, n INT NULL, a ARRAY<STRING>", "k");
  auto sink = open({{kBufferSize, "1mb"}});
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  const auto update_all = [&](int n) {
    writer.flush();
    box().clear_requests();
    for (int k = 0; k < 60; ++k) writer.update(target, fmt::format(R"({{"k":{},"n":{}}})", k, n), {.partition = 1});
    writer.end_transaction(1);
    writer.flush();
  };
  for (int k = 0; k < 60; ++k) writer.upsert(target, fmt::format(R"({{"k":{},"a":[]}})", k));
  update_all(1);
  EXPECT_EQ(read_backs(), 9U) << "empty arrays do not show that the next rows are short";

  const std::string item(50'000, 'x');
  writer.upsert(target, fmt::format(R"({{"k":0,"a":["{0}","{0}","{0}","{0}"]}})", item));
  update_all(2);
  EXPECT_LE(read_backs(), 10U) << "one long array does not slow down all later rows";
  EXPECT_EQ(server().value("SELECT SUM(n) FROM t"), "120");
  EXPECT_GT(server().value("SELECT a FROM t WHERE k = 0").size(), 4 * item.size());
}

TEST_P(LargeBatches, APartitionThatWasIdleAtACommitCanStayOpenOverTheNext) {
  auto sink = open({{kBufferSize, "16kb"}});
  Writer& writer = sink.writer(0);
  for (int partition = 0; partition < 50; ++partition) write_pair(writer, partition, partition);
  writer.flush();
  for (int n = 50; n < 500; ++n) write_pair(writer, n, n % 50, false);
  writer.flush();
  EXPECT_EQ(server().value("SELECT COUNT(*) FROM log"), "50");
  for (int partition = 0; partition < 50; ++partition) writer.end_transaction(partition);
  writer.flush();
  EXPECT_THAT(rows("SELECT COUNT(*), SUM(n) FROM log"), ElementsAre("500|124750"));
}

}  // namespace
}  // namespace starsink::test
