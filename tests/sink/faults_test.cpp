#include <algorithm>
#include <atomic>
#include <set>
#include <tuple>

#include "sink/fixture.h"

namespace starsink::test {

class Rules : public SinkFixture {
 protected:
  void SetUp() override { STARSINK_SKIP_ON_REAL_CLUSTER(); }

  void write_one_and_close(const Settings& settings = {}) {
    auto sink = open(settings);
    write_pair(sink.writer(0), 1);
    sink.close();
    EXPECT_THAT(log_numbers(), ElementsAre("1"));
    EXPECT_THAT(orders(), ElementsAre("1|1"));
  }
  std::vector<std::string> labels_of(RequestKind kind) {
    std::vector<std::string> labels;
    for (const auto& request : box().requests(kind)) labels.push_back(request.label);
    return labels;
  }
};

TEST_F(Rules, OneAFalseOkIsFoundOutAndRedone) {
  start({.version = "4.0.9"});
  box().inject("commit:false-ok");
  write_one_and_close();
  EXPECT_EQ(labels_of(RequestKind::kCommit).size(), 2U);
}

TEST_F(Rules, TwoATransactionOutlivesTwentySeconds) {
  auto sink = open();
  box().inject("commit:hold");
  write_pair(sink.writer(0), 1);
  sink.writer(0).request_flush();
  ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
  box().advance_clock(std::chrono::seconds(60));
  box().release();
  sink.close();
  EXPECT_EQ(labels_of(RequestKind::kBegin).size(), 1U);
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
}

TEST_F(Rules, ThreeUnknownIsNotTakenForDeadWhileACommitIsOnItsWay) {
  start({.version = "4.0.9"});
  box().inject("commit:late-request,delay=60000");
  auto sink = open();
  write_pair(sink.writer(0), 1);
  sink.flush();
  box().advance_clock(std::chrono::seconds(61));
  write_pair(sink.writer(0), 2);
  sink.close();
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2"));
}

TEST_F(Rules, FourEveryAttemptHasANewLabel) {
  box().inject("commit:rpc-error,times=2");
  write_one_and_close();
  const auto labels = labels_of(RequestKind::kBegin);
  EXPECT_EQ(std::set(labels.begin(), labels.end()).size(), 3U);
  EXPECT_EQ(labels.size(), 3U);
}

TEST_F(Rules, FiveAFailedLoadIsNeitherResentNorCommitted) {
  auto sink = open();
  write_pair(sink.writer(0), 1);
  sink.flush();  // Now the connections are reused, which is when libcurl would resend.
  box().clear_requests();
  box().inject("load:lose-reply,table=log");
  write_pair(sink.writer(0), 2);
  sink.close();
  const std::string spoilt = labels_of(RequestKind::kBegin).front();
  EXPECT_LE(std::ranges::count(labels_of(RequestKind::kLoad), spoilt), 2);
  EXPECT_THAT(labels_of(RequestKind::kCommit), ElementsAre(Not(spoilt)));
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2"));
}

TEST_F(Rules, SixATableWithoutRowsIsNotOpened) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  writer.upsert(table(writer, "orders"), R"({"id":1})", {.partition = 1});
  writer.upsert(table(writer, "log"), R"({"n":1})");
  writer.flush();
  for (const auto& request : box().requests(RequestKind::kRoute)) EXPECT_EQ(request.table, "log");
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
  writer.abort_transaction(1);
}

TEST_F(Rules, SevenTheJsonSizeLimitIsLifted) {
  start({.json_size_limit = 4});
  write_one_and_close();
}

TEST_F(Rules, EightAKeyGetsOneRowSoADeleteCannotOvertakeItsReinsert) {
  start({.deletes_after_upserts = true});
  auto sink = open();
  Writer& writer = sink.writer(0);
  writer.remove(table(writer, "orders"), R"({"id":1})");
  writer.upsert(table(writer, "orders"), R"({"id":1,"total":2})");
  sink.close();
  EXPECT_THAT(orders(), ElementsAre("1|2"));
}

TEST_F(Rules, NineAPartitionThatCannotBeCreatedIsNamedWithItsRemedy) {
  start({.version = "4.0.9"});
  server().execute(
      "CREATE TABLE daily (d DATE NOT NULL, n INT) PRIMARY KEY (d) PARTITION BY date_trunc('day', d) DISTRIBUTED BY "
      "HASH (d)");
  auto sink = open();
  sink.writer(0).upsert(table(sink.writer(0), "daily"), R"({"d":"2026-01-02"})");
  EXPECT_THAT(logged(), HasSubstr("4.1.6"));
  EXPECT_THAT(failure_of([&] { sink.flush(); }), fails(78, "create them ahead"));
}

TEST_F(Rules, APurgedLabelIsJudgedByWhatTheRollbackSays) {
  box().inject("commit:lose-reply");
  box().inject("rollback:hold");
  auto sink = open();
  write_pair(sink.writer(0), 1);
  sink.writer(0).request_flush();
  ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
  box().purge_transactions();
  box().release();
  sink.close();
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
}

TEST_F(Rules, UnderPressureBatchesComeFewerAndLarger) {
  auto sink = open({{kInterval, "5"}});
  box().inject("commit:too-many-versions,times=2");
  int n = 0;
  const auto write_until = [&](const std::function<bool()>& enough) {
    return wait_until([&] {
      write_pair(sink.writer(0), ++n);
      return enough();
    });
  };
  ASSERT_TRUE(write_until([&] { return sink.stats().commits >= 2; }));
  const int before = n;
  ASSERT_TRUE(write_until([&] { return sink.stats().commits >= 3; }));
  EXPECT_GT(n - before, 5) << "the gap after a busy server is a hundred intervals";
  EXPECT_EQ(sink.stats().retries.at("busy"), 2U);
  EXPECT_TRUE(write_until([&] { return sink.stats().commits >= 30; })) << "the pace recovers";
}

/// Version, multi-table mode, and faults separated by semicolons.
class Recovery : public Rules, public testing::WithParamInterface<std::tuple<std::string, bool, std::string>> {
 protected:
  [[nodiscard]] bool multi_table() const override { return std::get<1>(GetParam()); }
};

TEST_P(Recovery, EveryRowIsStoredOnce) {
  start({.version = std::get<0>(GetParam())});
  for (std::string_view faults = std::get<2>(GetParam()); !faults.empty();) {
    const size_t end = std::min(faults.find(';'), faults.size());
    box().inject(faults.substr(0, end));
    faults.remove_prefix(std::min(end + 1, faults.size()));
  }
  write_one_and_close({{"sink.transaction.timeout", "5s"}, {"sink.request.timeout", "3s"}});
  EXPECT_GT(box().stats().faults_injected, 0U);
}

const auto kFaultsOfBothModes = testing::Values(
    "begin:lose-request", "begin:lose-reply", "begin:late-request", "begin:http-error", "begin:label-exists",
    "begin:no-backend", "load:lose-request", "load:lose-reply", "load:late-request", "load:http-error",
    "load:cut-off-body", "load:wrong-load-bytes", "load:txn-in-processing,times=2", "load:txn-not-exists",
    "load:memory-limit", "load:hold", "commit:lose-request", "commit:lose-reply", "commit:late-request",
    "commit:http-error", "commit:restart-leader", "commit:too-many-versions", "commit:running-limit",
    "commit:compaction-score", "commit:ingestion-slowdown", "commit:rpc-error", "commit:load-timeout",
    "commit:no-rows-imported,times=2", "commit:no-rows-imported,times=5", "commit:publish-delay",
    "commit:publish-timeout", "commit:lock-timeout", "commit:fail,text=words nobody has seen",
    "commit:lose-reply;load-state:lose-reply,times=2", "load:http-error;rollback:lose-request,times=2",
    "sql:lose-reply,text=information_schema", "sql:fail,text=SYNC",
    "load:txn-not-exists,table=log,times=4;load:lose-request,table=log,times=4");
INSTANTIATE_TEST_SUITE_P(MultiTable, Recovery,
                         testing::Combine(testing::Values("4.0.9"), testing::Values(true), kFaultsOfBothModes));
INSTANTIATE_TEST_SUITE_P(PerTable, Recovery,
                         testing::Combine(testing::Values("3.3.16"), testing::Values(false), kFaultsOfBothModes));
INSTANTIATE_TEST_SUITE_P(EachGeneration, Recovery,
                         testing::Combine(testing::Values("4.0.3", "4.0.9", "4.1.6", "4.1.7"), testing::Values(true),
                                          testing::Values("commit:false-ok", "route:ok-without-load",
                                                          "route:lose-reply", "commit:lose-reply",
                                                          "commit:lose-request", "commit:late-request",
                                                          "commit:slow-commit,delay=3300", "commit:restart-leader")));

class Trouble : public BothModes {
 protected:
  void SetUp() override { STARSINK_SKIP_ON_REAL_CLUSTER(); }

  /// Transactions 1 to 9, of which the server rejects a row of number 6.
  void write_with_poison(Writer& writer, std::vector<int>* completions = nullptr) {
    box().inject("reject-rows,text=poison");
    for (int n = 1; n <= 9; ++n) {
      write_pair(writer, n, 0, false);
      if (n == 6) writer.upsert(table(writer, "log"), R"({"n":60,"note":"poison"})", {.partition = 0, .place = 600});
      writer.end_transaction(0, {}, [completions](const Error* error) {
        if (completions != nullptr) completions->push_back(error != nullptr ? error->exit_code() : 0);
      });
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Sink, Trouble, testing::Bool(), mode_name);

TEST_P(Trouble, ALabelThatTheLeaderLostBeforeItsCommitIsNotInDoubt) {
  auto earlier = open();
  write_pair(earlier.writer(0), 1);
  earlier.close();
  // This sink has committed nothing yet, so no label of its own shows how far back the server remembers.
  auto sink = open();
  box().inject("load:hold-reply,table=log");
  sink.writer(0).upsert(table(sink.writer(0), "log"), R"({"n":2})");
  sink.writer(0).request_flush();
  ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
  box().restart_leader();
  box().release();
  sink.close();
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2"));
}

TEST_P(Trouble, AnOutageIsRiddenOut) {
  auto sink = open();
  write_pair(sink.writer(0), 1);
  box().stop_listening();
  sink.writer(0).request_flush();
  ASSERT_TRUE(wait_until([&] { return sink.stats().retries["network"] >= 3; }));
  EXPECT_TRUE(sink.stats().retrying);
  box().resume_listening();
  sink.close();
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
  EXPECT_FALSE(sink.stats().retrying);
}

TEST_P(Trouble, AnOutagePastTheLimitAcknowledgesNothing) {
  std::atomic<int> told = 0;
  auto sink = open({{"sink.retry.timeout", "200ms"}});
  write_pair(sink.writer(0), 1, 0, false);
  sink.writer(0).end_transaction(0, {}, [&](const Error* error) { told = error != nullptr ? error->exit_code() : -1; });
  box().stop_listening();
  EXPECT_THAT(failure_of([&] { sink.flush(); }), fails(69, "sink.retry.timeout", "load-url"));
  EXPECT_EQ(told, 69);
  EXPECT_THAT(failure_of([&] { sink.flush(); }), fails(69)) << "a later flush must not report success";
  EXPECT_THAT(failure_of([&] { write_pair(sink.writer(0), 2); }), fails(69));
}

TEST_P(Trouble, PermanentRefusalsAreNotRetried) {
  for (const auto& [fault, exit_code] : {std::pair{"begin:unauthorized", 77},
                                         {"load:fail,status=ANALYSIS_ERROR,text=Column has no default value", 78},
                                         {"load:fail,text=load request not equal last.", 78},
                                         {"load:fail,text=The size of this batch exceed the max size", 78}}) {
    auto sink = open();
    box().inject(fault);
    sink.writer(0).upsert(table(sink.writer(0), "log"), R"({"n":1})");
    EXPECT_THAT(failure_of([&] { sink.flush(); }), fails(exit_code)) << fault;
    EXPECT_THAT(sink.stats().retries, IsEmpty()) << fault;
  }
  EXPECT_THAT(log_numbers(), IsEmpty());
}

TEST_P(Trouble, ARejectedRowIsNamedWithTheErrorLogAndWhatCameBeforeIsStored) {
  auto sink = open();
  write_with_poison(sink.writer(0));
  EXPECT_THAT(failure_of([&] { sink.flush(); }),
              AllOf(fails(65, "place 600", "test.log", "error log says", "told to reject"), Not(HasSubstr("poison"))));
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2", "3", "4", "5"));
  EXPECT_EQ(box().stats().open_transactions, 0U);
}

TEST_P(Trouble, AnErrorLogOutOfReachIsSaidToBe) {
  auto sink = open();
  box().inject("error-log:lose-request,times=always");
  write_with_poison(sink.writer(0));
  EXPECT_THAT(failure_of([&] { sink.flush(); }), fails(65, "out of reach"));
}

TEST_P(Trouble, SanitizingKeepsValuesOutOfMessages) {
  auto sink = open({{"sink.sanitize-error-log", "true"}});
  EXPECT_THAT(failure_of([&] { sink.writer(0).upsert(table(sink.writer(0), "log"), R"({"n":"poison"})"); }),
              AllOf(fails(65, "column n"), Not(HasSubstr("poison"))));
  write_with_poison(sink.writer(0));
  EXPECT_THAT(failure_of([&] { sink.flush(); }), AllOf(fails(65, "place 600"), Not(HasSubstr("poison"))));
}

TEST_P(Trouble, TheHostCanSetARejectedTransactionAsideAndGoOn) {
  std::vector<std::string> set_aside;
  std::vector<int> completions;
  Hooks host = hooks();
  host.on_rejected = [&](const Rejection& rejection) {
    rejection.for_each_row([&](const RejectedRow& row) { set_aside.emplace_back(row.text); });
    return rejection.reason == "mine" ? Verdict::kSkip : Verdict::kRefuse;
  };
  auto sink = Sink::open(config(), host);
  Writer& writer = sink.writer(0);
  writer.remove(table(writer, "orders"), R"({"id":77})", {.partition = 0, .place = 1});
  writer.reject("mine", "garbled", {.partition = 0, .txn_end = true, .place = 2});
  write_with_poison(writer, &completions);
  sink.close();
  std::vector<std::string> not_stored = {R"({"id":77})", "garbled", R"({"n":6})", R"({"n":60,"note":"poison"})"};
  if (multi_table()) not_stored.insert(not_stored.begin() + 2, R"({"id":6,"total":1})");
  EXPECT_EQ(set_aside, not_stored);
  EXPECT_THAT(completions, ElementsAre(0, 0, 0, 0, 0, 65, 0, 0, 0));
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2", "3", "4", "5", "7", "8", "9"));
  EXPECT_EQ(orders().size(), multi_table() ? 8U : 9U);
}

}  // namespace starsink::test
