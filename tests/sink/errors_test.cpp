// What an Error tells the program, and the calls and settings that end in one: timeouts and throwing callbacks.

#include <atomic>
#include <chrono>
#include <optional>
#include <stdexcept>
#include <thread>
#include <type_traits>

#include "sink/fixture.h"

namespace starsink::test {
namespace {

static_assert(std::is_nothrow_copy_constructible_v<Error> && std::is_nothrow_copy_assignable_v<Error>);

Error error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error;
  }
  ADD_FAILURE() << "the call threw nothing";
  return {ErrorKind::kUsage, "no error"};
}

/// A completion that records "ok", "failed" or "in doubt".
Completion record_in(std::vector<std::string>& results) {
  return [&results](const Error* error) {
    results.emplace_back(error == nullptr ? "ok" : error->may_have_committed() ? "in doubt" : "failed");
  };
}

}  // namespace

// The relaxed flag orders the two threads without telling ThreadSanitizer. So the sanitizer reports a race unless it
// can see how the copies share their message.
TEST(ErrorCopies, OneThreadMayDestroyTheLastCopyOfAMessageThatAnotherHasRead) {
  const std::string message = "the table is missing";
  std::optional<Error> original(std::in_place, ErrorKind::kConfig, message);
  std::atomic<bool> copy_is_gone = false;
  std::string seen;
  std::thread reader([&, copy = original]() mutable {
    seen = copy.value().what();
    copy.reset();
    copy_is_gone.store(true, std::memory_order_relaxed);
  });
  EXPECT_TRUE(wait_until([&] { return copy_is_gone.load(std::memory_order_relaxed); }));
  original.reset();
  reader.join();
  EXPECT_EQ(seen, message);
}

TEST(ErrorCopies, ACopyAsTheBaseClassKeepsTheMessage) {
  const Error error(ErrorKind::kConfig, "the table is missing");
  EXPECT_STREQ(std::runtime_error(static_cast<const std::runtime_error&>(error)).what(), "the table is missing");
}

class Errors : public BothModes {
 protected:
  void SetUp() override { STARSINK_SKIP_ON_REAL_CLUSTER(); }
  void write_log(Writer& writer, int n, Completion done = {}) {
    writer.upsert(table(writer, "log"), fmt::format(R"({{"n":{}}})", n), {Partition(0)});
    writer.end_transaction(0, {}, std::move(done));
  }
  std::string last_commit_label() { return box().requests(RequestKind::kCommit).back().label; }
};
INSTANTIATE_TEST_SUITE_P(Sink, Errors, testing::Bool(), mode_name);

TEST_P(Errors, ARefusedLoginAfterACommitLeavesItsLabelInDoubt) {
  std::vector<std::string> results;
  auto sink = open();
  box().inject("commit:lose-reply");
  box().inject("load-state:unauthorized,times=always");
  write_log(sink.writer(0), 1, record_in(results));
  const Error error = error_of([&] { sink.flush(); });
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
  EXPECT_EQ(error.kind(), ErrorKind::kDenied);
  EXPECT_TRUE(error.may_have_committed());
  EXPECT_EQ(error.label(), last_commit_label());
  EXPECT_THAT(error.what(), HasSubstr("the outcome of the commit of label " + last_commit_label() + " is unknown"));
  EXPECT_EQ(error_of([&] { sink.close(); }).label(), last_commit_label());
  EXPECT_THAT(results, ElementsAre("in doubt"));
}

TEST_P(Errors, AnOutageAfterACommitLeavesItInDoubt) {
  auto sink = open({{"sink.retry.timeout", "100ms"}});
  box().inject("commit:lose-reply");
  box().inject("load-state:http-error,times=always");
  write_log(sink.writer(0), 1);
  const Error error = error_of([&] { sink.close(); });
  EXPECT_EQ(error.kind(), ErrorKind::kUnavailable);
  EXPECT_EQ(error.label(), last_commit_label());
}

TEST_P(Errors, AFailureThatStoredNothingIsNotInDoubt) {
  for (const char* fault : {"begin:unauthorized", "load:unauthorized", "commit:rpc-error,times=always"}) {
    auto sink = open({{"sink.retry.timeout", "1s"}});
    write_log(sink.writer(0), 1);
    sink.flush();
    box().inject(fault);
    write_log(sink.writer(0), 2);
    const Error error = error_of([&] { sink.close(); });
    EXPECT_FALSE(error.may_have_committed()) << fault << ": " << error.what();
    EXPECT_EQ(error.label(), "") << fault;
    box().clear_faults();
  }
  EXPECT_THAT(log_numbers(), ElementsAre("1", "1", "1"));
}

TEST_P(Errors, ATransactionThatIsStoredInOneTableIsInDoubt) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  box().inject("reject-rows,text=poison");
  write_pair(writer, 1, 0, false);
  writer.upsert(table(writer, "log"), R"({"n":2,"note":"poison"})", {Partition(0), true});
  const Error error = error_of([&] { sink.flush(); });
  EXPECT_EQ(error.kind(), ErrorKind::kBadData);
  EXPECT_EQ(orders().size(), multi_table() ? 0U : 1U);
  EXPECT_EQ(error.may_have_committed(), !multi_table());
}

TEST_P(Errors, RowsThatWereCommittedInTheBackgroundAreInDoubtUnlessACompletionReportedThem) {
  for (const bool has_completion : {false, true}) {
    std::vector<std::string> results;
    auto sink = open();
    Writer& writer = sink.writer(0);
    write_log(writer, 1, has_completion ? record_in(results) : Completion());
    writer.request_flush();
    ASSERT_TRUE(wait_until([&] { return sink.stats().commits == 1; }));
    box().inject("begin:unauthorized");
    write_log(writer, 2);
    const Error error = error_of([&] { writer.flush(); });
    EXPECT_EQ(error.may_have_committed(), !has_completion);
    EXPECT_EQ(error.label(), has_completion ? "" : last_commit_label());
  }
  EXPECT_THAT(log_numbers(), ElementsAre("1", "1"));
}

TEST_P(Errors, RowsThatOneSubtaskStoredAreInDoubtIfAnotherFailsTheSameCall) {
  box().inject("reject-rows,text=poison");
  Config settings = config();
  settings.parallelism = 2;
  for (const bool closes : {false, true}) {
    for (const bool flushed_before : {false, true}) {
      auto sink = Sink::open(settings, hooks());
      write_log(sink.writer(0), 1);
      if (flushed_before) sink.writer(0).flush();
      sink.writer(1).upsert(table(sink.writer(1), "log"), R"({"n":2,"note":"poison"})");
      const Error error = error_of([&] { closes ? sink.close() : sink.flush(); });
      EXPECT_EQ(error.kind(), ErrorKind::kBadData);
      EXPECT_EQ(error.may_have_committed(), !flushed_before) << "closes: " << closes;
      EXPECT_EQ(error.label().empty(), flushed_before);
    }
  }
  EXPECT_THAT(log_numbers(), ElementsAre("1", "1", "1", "1"));
}

TEST_P(Errors, NothingIsInDoubtAfterAGoodClose) {
  auto sink = open();
  write_log(sink.writer(0), 1);
  sink.close();
  EXPECT_FALSE(error_of([&] { sink.flush(); }).may_have_committed());
}

TEST_P(Errors, CancellingLeavesOnlyASentCommitInDoubt) {
  for (const bool sent : {false, true}) {
    std::vector<std::string> results;
    auto sink = open();
    box().inject(sent ? "commit:hold-reply" : "load:hold");
    write_log(sink.writer(0), 1, record_in(results));
    sink.writer(0).request_flush();
    ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
    write_log(sink.writer(0), 2, record_in(results));
    sink.cancel();
    EXPECT_EQ(error_of([&] { sink.flush(); }).may_have_committed(), sent);
    EXPECT_THAT(results, ElementsAre(sent ? "in doubt" : "failed", "failed"));
    box().release();
  }
}

TEST_P(Errors, AFlushThatTimesOutLeavesTheSinkWorking) {
  auto sink = open();
  box().inject("load:hold");
  write_log(sink.writer(0), 1);
  const Error error = error_of([&] { sink.flush(std::chrono::milliseconds(20)); });
  EXPECT_EQ(error.kind(), ErrorKind::kUnavailable);
  EXPECT_TRUE(error.may_have_committed());
  EXPECT_EQ(error.label(), "");
  ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
  box().release();
  sink.close(std::chrono::milliseconds::max());
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
}

TEST_P(Errors, ACloseThatTimesOutStopsTheSink) {
  for (const bool sent : {false, true}) {
    auto sink = open();
    box().inject(sent ? "commit:hold-reply" : "load:hold");
    write_log(sink.writer(0), 1);
    sink.writer(0).request_flush();
    ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
    const Error error = error_of([&] { sink.close(std::chrono::milliseconds(20)); });
    EXPECT_EQ(error.kind(), ErrorKind::kUnavailable);
    EXPECT_EQ(error.may_have_committed(), sent);
    EXPECT_EQ(error.label(), sent ? last_commit_label() : "");
    EXPECT_THAT(failure_of([&] { write_log(sink.writer(0), 2); }), fails(64, "closed"));
    box().release();
  }
}

TEST_P(Errors, ATimeoutOfOneSubtaskDoesNotHideTheFailureOfAnother) {
  box().inject("reject-rows,text=poison");
  Config settings = config();
  settings.parallelism = 2;
  for (const size_t slow : {0, 1}) {
    for (const bool sent : {false, true}) {
      auto sink = Sink::open(settings, hooks());
      Writer& failed = sink.writer(1 - slow);
      failed.upsert(table(failed, "log"), R"({"n":2,"note":"poison"})");
      EXPECT_FALSE(error_of([&] { failed.flush(); }).may_have_committed());
      box().inject(sent ? "commit:hold-reply" : "load:hold");
      write_log(sink.writer(slow), 1);
      sink.writer(slow).request_flush();
      ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));

      const Error flushing = error_of([&] { sink.flush(std::chrono::milliseconds(20)); });
      EXPECT_EQ(flushing.kind(), ErrorKind::kBadData);
      EXPECT_TRUE(flushing.may_have_committed());
      const Error closing = error_of([&] { sink.close(std::chrono::milliseconds(20)); });
      EXPECT_EQ(closing.kind(), ErrorKind::kBadData);
      EXPECT_EQ(closing.may_have_committed(), sent);
      EXPECT_EQ(closing.label(), sent ? last_commit_label() : "");
      EXPECT_THAT(failure_of([&] { sink.close(); }), fails(65, closing.what()));
      EXPECT_THAT(failure_of([&] { failed.flush(); }), fails(65));
      EXPECT_THAT(failure_of([&] { sink.writer(slow).flush(); }), fails(64, "closed"));
      box().release();
    }
  }
}

TEST_P(Errors, TheLongestDurationsMeanNoLimit) {
  Config settings = multi_table() ? exactly_once() : config();
  settings.flush_interval = settings.connect_timeout = settings.request_timeout = settings.transaction_timeout =
      settings.retry_timeout = settings.schema_change_timeout = settings.tombstone_retention = Config::Duration::max();
  auto sink = Sink::open(settings, hooks());
  Writer& writer = sink.writer(0);
  box().inject("begin:http-error,times=2");
  writer.upsert(table(writer, "orders"), R"({"id":1,"total":1})");
  // Each query takes the subtask's thread through its timers, so a timer that had overflowed would have fired.
  for (int i = 0; i < 3; ++i) writer.list_tables(server().database());
  EXPECT_THAT(box().requests(RequestKind::kBegin), IsEmpty());

  writer.alter(table(writer, "orders"), WidenColumn{"total", {TypeKind::kBigInt}});
  sink.flush();
  EXPECT_THAT(orders(), ElementsAre("1|1"));
  for (const auto& begin : box().requests(RequestKind::kBegin)) EXPECT_EQ(begin.headers.at("timeout"), "259200");
  EXPECT_THAT(logged(), HasSubstr("PROPERTIES ('timeout' = '1577847600')"));
  if (!multi_table()) return;

  writer.claim("gone");
  writer.end_transaction(writer.partition("gone"), Position{7});
  writer.release("gone");
  for (int i = 0; i < 2; ++i) writer.retire_unlisted([](const std::string&) { return false; });
  EXPECT_EQ(writer.claim("gone"), Position{7}) << "a tombstone never expires";
}

TEST_P(Errors, AnExceptionFromAHookFailsTheSubtask) {
  const auto throws = [](auto&&...) { throw std::runtime_error("from the program"); };
  const std::map<std::string, Hooks> cases = {
      {"Hooks::log", {.log = throws}},
      {"Hooks::on_commit", {.on_commit = throws}},
      {"Hooks::on_ddl", {.on_ddl = throws}},
      {"Hooks::on_rejected", {.on_rejected = [](const Rejection&) -> Verdict { throw 7; }}},
      {"Hooks::describe_place", {.describe_place = [](std::string_view, uint64_t) -> std::string { throw 7; }}}};
  box().inject("reject-rows,text=poison");
  int tables = 0;
  for (const auto& [name, throwing] : cases) {
    auto sink = Sink::open(config(), throwing);
    Writer& writer = sink.writer(0);
    const auto use_every_hook = [&] {
      const Column key{.name = "k", .type = {TypeKind::kInt}, .key = true};
      writer.create_table({{server().database(), fmt::format("t{}", ++tables)}, TableModel::kPrimaryKey, {key}});
      write_log(writer, 1);
      writer.flush();
      writer.upsert(table(writer, "log"), R"({"n":2,"note":"poison"})");
      writer.flush();
    };
    EXPECT_THAT(failure_of(use_every_hook), fails(70, name));
    EXPECT_THAT(failure_of([&] { writer.throw_if_failed(); }), fails(70, name));
  }
}

TEST_P(Errors, AnErrorFromAHookKeepsItsKind) {
  auto sink =
      Sink::open(config(), {.on_commit = [](const CommitReport&) { throw Error(ErrorKind::kIo, "disk full"); }});
  write_log(sink.writer(0), 1);
  const Error error = error_of([&] { sink.close(); });
  EXPECT_EQ(error.kind(), ErrorKind::kIo);
  EXPECT_STREQ(error.what(), "disk full");
  EXPECT_EQ(error.label(), last_commit_label()) << "the row is stored, though the call failed";
}

TEST_P(Errors, AnExceptionFromThePasswordCallbackIsAnError) {
  std::atomic<bool> throws = true;
  Config settings = config();
  settings.password_callback = [&]() -> std::string {
    if (throws) throw std::runtime_error("vault is sealed");
    return "";
  };
  EXPECT_THAT(failure_of([&] { Sink::open(settings); }), fails(70, "password_callback", "vault is sealed"));
  for (const char* fault : {"begin:unauthorized", "load:unauthorized"}) {
    throws = false;
    auto sink = Sink::open(settings, hooks());
    throws = true;
    box().inject(fault);
    write_log(sink.writer(0), 1);
    EXPECT_THAT(failure_of([&] { sink.close(); }), fails(70, "password_callback", "vault is sealed")) << fault;
  }
}

TEST_P(Errors, AnExceptionFromACompletionFailsTheSubtaskAndTheOthersStillRun) {
  const Completion throws = [](const Error*) { throw std::runtime_error("from the program"); };
  for (const bool cancels : {false, true}) {
    std::vector<std::string> results;
    auto sink = open();
    write_log(sink.writer(0), 1, throws);
    write_log(sink.writer(0), 2, record_in(results));
    if (cancels) sink.cancel();
    EXPECT_THAT(failure_of([&] { sink.close(); }), cancels ? fails(69, "cancelled") : fails(70, "a completion"));
    EXPECT_THAT(results, ElementsAre(cancels ? "failed" : "ok"));
  }
}

class MultiTableErrors : public SinkFixture {};

TEST_F(MultiTableErrors, AnExceptionFromAPartitionCallbackFailsTheSubtask) {
  const auto throws = [](const std::string&) -> bool { throw std::runtime_error("from the program"); };
  auto first = Sink::open(exactly_once(), hooks());
  auto second = Sink::open(exactly_once(), hooks());
  first.writer(0).claim_all({"0"}, throws);
  second.writer(0).claim("0");
  for (Sink* sink : {&second, &first}) {
    write_pair(sink->writer(0), 1, 0, false);
    sink->writer(0).end_transaction(0, Position{1});
  }
  second.flush();
  EXPECT_THAT(failure_of([&] { first.flush(); }), fails(70, "still_assigned", "from the program"));
  EXPECT_THAT(failure_of([&] { second.writer(0).retire_unlisted(throws); }), fails(70, "retire_unlisted"));
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
}

TEST_F(MultiTableErrors, SkippedTransactionsAreCounted) {
  const auto skipped_of = [&](std::initializer_list<int> offsets) {
    auto sink = Sink::open(exactly_once(), hooks());
    sink.writer(0).claim("0");
    for (const int offset : offsets) {
      write_pair(sink.writer(0), offset, 0, false);
      sink.writer(0).end_transaction(0, Position{static_cast<uint64_t>(offset)});
    }
    sink.close();
    return sink.stats().skipped_transactions;
  };
  EXPECT_EQ(skipped_of({1, 2}), 0U);
  EXPECT_EQ(skipped_of({1, 2, 3, 3, 4}), 3U);
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2", "3", "4"));
}

TEST_F(MultiTableErrors, TheDestructorThrowsALossThatTheLogHookDidNotTake) {
  const auto lose_a_row = [&] {
    auto sink = Sink::open(config(), {.log = [](LogLevel level, std::string_view) {
                             if (level == LogLevel::kError) throw std::runtime_error("from the program");
                           }});
    write_pair(sink.writer(0), 1, 0, false);
  };
  EXPECT_THAT(failure_of(lose_a_row), fails(65, "never ended"));
}

}  // namespace starsink::test
