#include <atomic>
#include <thread>

#include "sink/fixture.h"

namespace starsink::test {

/// Two processes of one job. One runs DDL while the other's transaction is open, with its commit held up on the way.
/// The parameters are the server's version and whether the mode is multi-table.
class Members : public SinkFixture, public testing::WithParamInterface<std::tuple<std::string, bool>> {
 protected:
  void SetUp() override {
    STARSINK_SKIP_ON_REAL_CLUSTER();
    start({.version = std::get<0>(GetParam()), .schema_change_delay = std::chrono::milliseconds(50)});
  }
  [[nodiscard]] bool multi_table() const override { return std::get<1>(GetParam()); }

  void hold_a_commit_of(Sink& sink) {
    box().inject("commit:hold");
    sink.writer(0).upsert(table(sink.writer(0), "orders"), R"({"id":1,"total":5})");
    sink.writer(0).request_flush();
    ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
  }
};
INSTANTIATE_TEST_SUITE_P(Sink, Members,
                         testing::Values(std::tuple{"4.0.9", true}, std::tuple{"4.1.7", true},
                                         std::tuple{"3.3.16", false}));

TEST_P(Members, ATruncateTakesNoRowsFromALabelThatCommitsAfterIt) {
  auto loader = open();
  auto changer = open();
  hold_a_commit_of(loader);
  changer.writer(0).truncate(table(changer.writer(0), "orders"));
  changer.close();
  box().release();
  loader.close();
  EXPECT_THAT(orders(), ElementsAre("1|5"));
}

TEST_P(Members, ATableThatIsDroppedAndMadeAgainGetsTheOthersRows) {
  auto loader = open();
  auto changer = open();
  hold_a_commit_of(loader);
  Writer& writer = changer.writer(0);
  const TableSchema schema = table(writer, "orders").schema();
  writer.alter(table(writer, "orders"), DropTable{});
  writer.create_table(schema);
  box().release();
  loader.close();
  EXPECT_THAT(orders(), ElementsAre("1|5"));
}

TEST_P(Members, ARewritingChangeLosesNoRows) {
  auto loader = open();
  auto changer = open();
  hold_a_commit_of(loader);
  changer.writer(0).alter(table(changer.writer(0), "orders"), WidenColumn{"total", ColumnType::parse("BIGINT")});
  if (std::get<0>(GetParam()) == "4.0.9") {
    changer.flush();
  } else {
    // These jobs wait by themselves.
    changer.writer(0).request_flush();
    ASSERT_TRUE(wait_until([&] { return !server().rows("SHOW ALTER TABLE COLUMN FROM test").empty(); }));
  }
  box().release();
  loader.close();
  changer.close();
  EXPECT_THAT(orders(), ElementsAre("1|5"));
  EXPECT_EQ(server().rows("DESCRIBE orders").at(1).at(1), "bigint(20)");
  EXPECT_EQ(box().stats().open_transactions, 0U);
}

TEST_P(Members, ChangesUnderASteadyLoadLoseNoRows) {
  auto loader = open({{kInterval, "5"}});
  auto changer = open();
  box().configure([](sandbox::Options& options) { options.reply_delay = std::chrono::milliseconds(3); });
  std::atomic<int> written = 0;
  std::jthread load([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      loader.writer(0).upsert(table(loader.writer(0), "log"), fmt::format(R"({{"n":{}}})", ++written));
      loader.flush();
    }
  });
  for (int length = 3000; length <= 8000; length += 1000) {
    changer.writer(0).alter(table(changer.writer(0), "log"), WidenColumn{"note", {.length = length}});
    changer.flush();
  }
  load.request_stop();
  load.join();
  EXPECT_THAT(rows("SELECT COUNT(*), COUNT(DISTINCT n) FROM log"), ElementsAre(fmt::format("{0}|{0}", written.load())));
}

TEST_P(Members, AnotherJobsLabelIsLeftAlone) {
  auto stranger = open({{"sink.label-prefix", "starsink-other"}});
  auto changer = open();
  hold_a_commit_of(stranger);
  changer.writer(0).truncate(table(changer.writer(0), "orders"));
  changer.close();
  EXPECT_THAT(box().requests(RequestKind::kRollback), IsEmpty());
  box().release();
}

class OldMembers : public Members {};
INSTANTIATE_TEST_SUITE_P(Sink, OldMembers, testing::Values(std::tuple{"4.0.3", true}));

TEST_P(OldMembers, AChangeWaitsForALabelThatCannotBeRolledBack) {
  auto loader = open();
  auto changer = open();
  hold_a_commit_of(loader);
  changer.writer(0).alter(table(changer.writer(0), "orders"), WidenColumn{"total", ColumnType::parse("BIGINT")});
  changer.writer(0).request_flush();
  ASSERT_TRUE(wait_until([&] { return logged().find("waiting for label") != std::string::npos; }));
  box().release();
  loader.close();
  changer.close();
  EXPECT_THAT(orders(), ElementsAre("1|5"));
  EXPECT_EQ(server().rows("DESCRIBE orders").at(1).at(1), "bigint(20)");
}

}  // namespace starsink::test
