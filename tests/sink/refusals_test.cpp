// What the server refuses is refused alone and at little cost, and what may pass is retried.

#include <algorithm>
#include <stdexcept>

#include "sink/fixture.h"
#include "sink/worker.h"
#include "starrocks/reply.h"

namespace starsink::test {
namespace {

class Refusals : public SinkFixture {
 protected:
  void SetUp() override { STARSINK_SKIP_ON_REAL_CLUSTER(); }

  /// Its `on_rejected` skips everything, and notes the places of the rows and any faulty table.
  Sink open_skipping(Hooks given = {}, const Settings& settings = {}) {
    given.log = hooks().log;
    given.on_rejected = [this](const Rejection& rejection) {
      rejection.for_each_row([&](const RejectedRow& row) { places_.push_back(row.place); });
      if (rejection.faulty_table != nullptr)
        faults_.push_back(fmt::format("{} {}", rejection.faulty_table->table, static_cast<int>(rejection.kind)));
      return Verdict::kSkip;
    };
    return Sink::open(config(settings), given);
  }
  static Hooks rows_alone() {
    return {.rejects_rows_alone = [](std::string_view /*partition*/) { return true; }};
  }
  size_t statements_with(std::string_view words) {
    return std::ranges::count_if(box().requests(RequestKind::kSql),
                                 [&](const auto& sent) { return sent.statement.find(words) != std::string::npos; });
  }

  std::vector<uint64_t> places_;
  std::vector<std::string> faults_;
};

class FaultyTable : public Refusals, public testing::WithParamInterface<bool> {
 protected:
  [[nodiscard]] bool multi_table() const override { return GetParam(); }
};
INSTANTIATE_TEST_SUITE_P(Sink, FaultyTable, testing::Bool(), mode_name);

TEST_P(FaultyTable, FailsTheSubtaskOfAProgramThatOnlyExpectsBadRows) {
  auto sink = open_skipping();
  write_pair(sink.writer(0), 1);
  server().execute("DROP TABLE log");
  EXPECT_THAT(failure_of([&] { sink.close(); }), fails(78));
  EXPECT_THAT(places_, IsEmpty());
}

TEST_P(FaultyTable, RejectsItsTransactionsAndNoLaterRowOvertakesThem) {
  auto sink = open_skipping({.rejects_for_tables = true});
  Writer& writer = sink.writer(0);
  const Table log = table(writer, "log");
  box().inject("load:fail,table=log,text=Access denied");
  writer.upsert(log, R"({"n":1})", {.place = 1});
  writer.upsert(table(writer, "orders"), R"({"id":2})");
  writer.upsert(log, R"({"n":3})", {.place = 3});
  writer.flush();
  writer.upsert(log, R"({"n":4})", {.place = 4});
  writer.flush();
  EXPECT_TRUE(writer.is_outdated(log));
  writer.upsert(table(writer, "log"), R"({"n":5})");
  sink.close();
  EXPECT_THAT(places_, ElementsAre(1, 3, 4));
  EXPECT_THAT(faults_, ElementsAre("log 77", "log 77", "log 77"));
  EXPECT_THAT(orders(), ElementsAre("2|NULL"));
  EXPECT_THAT(log_numbers(), ElementsAre("5"));
}

TEST_P(FaultyTable, ARefusedRenameLeavesTheRowsOfAnOpenTransactionAsTheyAre) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table orders_table = table(writer, "orders");
  writer.upsert(orders_table, R"({"id":1,"total":1})", {.partition = 0});
  box().inject("sql:fail,times=always,statement=RENAME COLUMN,text=Can not rename it");
  EXPECT_THAT(writer.try_alter(orders_table, RenameColumn{"total", "sum"}).value().what(), HasSubstr("Can not"));
  EXPECT_EQ(statements_with("RENAME COLUMN"), 1U);
  writer.upsert(orders_table, R"({"id":2,"total":2})", {.partition = 0, .txn_end = true});
  sink.close();
  EXPECT_THAT(orders(), ElementsAre("1|1", "2|2"));
}

TEST_F(Refusals, ATriedChangeThatThrowsDoesNotHideTheFailureOfALaterOne) {
  auto sink = Sink::open(config(), {.log = hooks().log, .may_park = [] { return true; }});
  Writer& writer = sink.writer(0);
  const Table log = table(writer, "log");
  ASSERT_TRUE(writer.park(log.schema().name, Error(ErrorKind::kConfig, "in trouble")));
  EXPECT_THAT(failure_of([&] { writer.try_alter(log, DropColumn{"note"}); }), fails(78, "in trouble"));
  box().inject("sql:fail,times=always,statement=DROP COLUMN,text=Can not drop it");
  writer.alter(table(writer, "orders"), DropColumn{"total"});
  EXPECT_THAT(failure_of([&] { writer.flush(); }), fails(78, "Can not drop it"));
}

TEST_F(Refusals, APassingErrorOnTheWayToAnAlterIsRetried) {
  auto sink = open();
  for (const char* statement : {"SHOW ALTER TABLE", "ADD COLUMN"})
    box().inject(fmt::format("sql:fail,statement={},text=Cannot forward it to the leader FE", statement));
  sink.writer(0).alter(table(sink.writer(0), "orders"), AddColumn{{.name = "z", .type = ColumnType::parse("INT")}});
  sink.writer(0).upsert(table(sink.writer(0), "orders"), R"({"id":1,"z":2})");
  sink.close();
  EXPECT_THAT(rows("SELECT z FROM orders"), ElementsAre("2"));
  EXPECT_EQ(box().stats().faults_injected, 2U);
}

TEST_F(Refusals, ATrialWhoseBeginGetsNoReplyIsNotLeftOpen) {
  box().inject("reject-rows,text=poison");
  box().inject("begin:lose-reply,skip=1");
  auto sink = open_skipping();
  sink.writer(0).upsert(table(sink.writer(0), "log"), R"({"note":"poison"})", {.place = 7});
  sink.close();
  EXPECT_THAT(places_, ElementsAre(7));
  EXPECT_THAT(logged(), HasSubstr("begin of label"));
  EXPECT_EQ(box().stats().open_transactions, 0U);
}

TEST_F(Refusals, ATablesOnlyRowIsFoundWithoutBackOffWhereTheServerDoesNotBlameIt) {
  start({.version = "4.0.9"});
  box().inject("reject-rows,text=poison");
  auto sink = open_skipping();
  Writer& writer = sink.writer(0);
  writer.upsert(table(writer, "log"), R"({"note":"poison"})", {.place = 7});
  for (int id = 0; id < 16; ++id) writer.upsert(table(writer, "orders"), fmt::format(R"({{"id":{}}})", id));
  sink.close();
  EXPECT_THAT(places_, ElementsAre(7));
  EXPECT_EQ(orders().size(), 16U);
  EXPECT_THAT(sink.stats().retries, IsEmpty());
}

TEST_F(Refusals, UpdatesWithoutARowAreFoundInOnePass) {
  for (const bool is_one_transaction : {false, true}) {
    server().execute("TRUNCATE TABLE orders");
    box().clear_requests();
    places_.clear();
    auto sink = open_skipping(is_one_transaction ? rows_alone() : Hooks());
    Writer& writer = sink.writer(0);
    const Table target = table(writer, "orders");
    std::vector<uint64_t> bad;
    uint64_t place = 0;
    const auto next = [&] { return Tags{0, !is_one_transaction, ++place}; };
    for (int id = 0; id < 50; ++id) {
      writer.upsert(target, fmt::format(R"({{"id":{},"total":1}})", id), next());
      writer.update(target, fmt::format(R"({{"id":{}}})", id), next());
      for (int times = 0; times <= id % 2; ++times) {
        writer.update(target, fmt::format(R"({{"id":{}}})", 1000 + id), next());
        bad.push_back(place);
      }
    }
    if (is_one_transaction) writer.end_transaction(0);
    sink.close();
    EXPECT_EQ(places_, bad);
    EXPECT_THAT(rows("SELECT COUNT(*), SUM(total) FROM orders"), ElementsAre("50|50"));
    EXPECT_LE(box().requests(RequestKind::kBegin).size(), 8U);
  }
}

TEST_F(Refusals, ASearchForManyRowsThatOnlyTheServerRefusesSendsEachRowAFewTimes) {
  constexpr int kRows = 192;
  const std::string padding(1000, 'x');
  box().inject("reject-rows,text=poison");
  for (const bool is_one_transaction : {false, true}) {
    server().execute("TRUNCATE TABLE log");
    places_.clear();
    const uint64_t before = box().stats().bytes_loaded;
    auto sink = open_skipping(is_one_transaction ? rows_alone() : Hooks());
    Writer& writer = sink.writer(0);
    std::vector<uint64_t> bad;
    for (uint64_t n = 1; n <= kRows; ++n) {
      if (n % 8 == 5) bad.push_back(n);
      writer.upsert(table(writer, "log"), fmt::format(R"({{"n":{},"note":"{}"}})", n, n % 8 == 5 ? "poison" : padding),
                    {0, !is_one_transaction, n});
    }
    if (is_one_transaction) writer.end_transaction(0);
    sink.close();
    EXPECT_EQ(places_, bad);
    EXPECT_EQ(log_numbers().size(), kRows - bad.size());
    EXPECT_LT(box().stats().bytes_loaded - before, 7 * kRows * padding.size()) << is_one_transaction;
  }
}

TEST(ServerText, IsCutAndEscapedInEveryField) {
  const std::string text = R"(X\n2026 info: not ours\u001b[2J\u009b)" + std::string(5000, 'z');
  const std::string body = fmt::format(R"({{"Status":"{0}","Message":"{0}","state":"{0}","ErrorURL":"{0}"}})", text);
  const auto answered = starrocks::LoadReply::parse({.status = 200, .body = body}, "http://fe:8030");
  const auto broken =
      starrocks::LoadReply::parse({.reach = transport::Reach::kNotSent, .error = "X\n\x1b" + text}, "http://fe:8030");
  const starrocks::Failure failure = starrocks::classify(answered, "begin");
  for (const std::string& shown :
       {failure.message, failure.error_url, answered.state, starrocks::classify(broken, "begin").message}) {
    EXPECT_THAT(shown, HasSubstr(R"(X\n)"));
    EXPECT_EQ(shown.find_first_of("\n\x1b\x9b"), std::string::npos) << shown;
    EXPECT_LT(shown.size(), 2000U);
  }
}

TEST_F(Refusals, ABugOnTheCommitThreadIsAnInternalError) {
  sink::Context context(config(), {});
  sink::Worker worker(context);
  const auto bug = [](sink::Committer& /*committer*/) -> sink::Task<> {
    throw std::out_of_range("no such key");
    co_return;
  };
  EXPECT_THAT(failure_of([&] { worker.run(bug); }), fails(70, "no such key"));
  EXPECT_THAT(failure_of([&] { worker.log().throw_if_failed(); }), fails(70, "starsink itself"));
}

}  // namespace
}  // namespace starsink::test
