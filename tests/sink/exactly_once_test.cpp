#include <atomic>
#include <fstream>

#include "sink/fixture.h"

namespace starsink::test {

class ExactlyOnce : public SinkFixture {
 protected:
  Sink open_job(const Settings& settings = {}) { return Sink::open(exactly_once(settings), hooks()); }

  /// Transactions `from` to `to`, each with its number as its position.
  void write_range(Writer& writer, int from, int to, const Completion& done = {}, const char* name = "p") {
    for (int n = from; n <= to; ++n) {
      write_pair(writer, n, writer.partition(name), false);
      writer.end_transaction(writer.partition(name), Position{static_cast<uint64_t>(n), fmt::format("note '{}'", n)},
                             done);
    }
  }
  void run_job(int from, int to) {
    auto sink = open_job();
    sink.writer(0).claim("p");
    write_range(sink.writer(0), from, to);
    sink.close();
  }
  static bool lists_nothing(const std::string& /*partition*/) { return false; }
};

TEST_F(ExactlyOnce, ARestartLearnsItsPositionAndARepeatIsSkipped) {
  run_job(1, 2);
  Config settings = exactly_once({{"sink.label-prefix", "other"}});
  settings.parallelism = 2;
  auto sink = Sink::open(settings);
  Writer& writer = sink.writer(1);
  EXPECT_EQ(writer.claim("p"), (Position{2, "note '2'"}));
  EXPECT_EQ(writer.claim("new"), std::nullopt);
  std::atomic<int> acknowledged = 0;
  const Completion count = [&](const Error* error) { acknowledged += error == nullptr ? 1 : 0; };
  write_range(writer, 1, 3, count);
  write_range(writer, 3, 4, count);
  writer.release("p");
  EXPECT_EQ(acknowledged, 5);
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2", "3", "4"));
  EXPECT_THAT(failure_of([&] { write_range(writer, 5, 5); }), fails(64, "claim"));
  writer.abort_transaction(writer.partition("p"));
  sink.close();
  EXPECT_EQ(server().value("SELECT COUNT(*) FROM starsink_writers"), "0");
}

TEST_F(ExactlyOnce, ASuccessorFencesOffAWriterThatIsInTheMiddleOfACommit) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  auto first = open_job();
  first.writer(0).claim("p");
  box().inject("commit:hold");
  write_range(first.writer(0), 1, 2);
  first.writer(0).request_flush();
  ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
  run_job(1, 3);
  box().release();
  EXPECT_THAT(failure_of([&] { first.flush(); }), fails(75, "taken over"));
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2", "3"));
}

TEST_F(ExactlyOnce, AnIdleWriterNoticesItsSuccessor) {
  auto first = open_job();
  first.writer(0).claim("p");
  run_job(1, 1);
  EXPECT_TRUE(wait_until([&] { return failure_of([&] { first.writer(0).throw_if_failed(); }).starts_with("75"); }));
}

TEST_F(ExactlyOnce, AnAssignedPartitionIsClaimedAgainAndAnUnassignedOneGivenUp) {
  std::atomic<bool> assigned = true;
  std::atomic<int> last_told = 0;
  const Completion remember = [&](const Error* error) { last_told = error != nullptr ? error->exit_code() : 0; };
  auto sink = open_job();
  Writer& writer = sink.writer(0);
  writer.claim_all({"p"}, [&](const std::string&) { return assigned.load(); });
  write_range(writer, 1, 3, remember);
  run_job(1, 2);
  writer.flush();
  EXPECT_EQ(last_told, 0);

  assigned = false;
  write_range(writer, 4, 5, remember);
  run_job(4, 4);
  writer.flush();
  EXPECT_EQ(last_told, 75);
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2", "3", "4"));
}

TEST_F(ExactlyOnce, AForgottenLabelIsLookedUpInTheWritersRow) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  auto sink = open_job();
  sink.writer(0).allow_duplicates(0);  // So that no stored position can show the commit.
  box().inject("commit:lose-reply");
  box().inject("rollback:hold");
  write_pair(sink.writer(0), 1);
  sink.writer(0).request_flush();
  ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 1; }));
  box().purge_tasks();
  box().purge_transactions();
  box().release();
  sink.close();
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
}

TEST_F(ExactlyOnce, ManyFailedAttemptsLeadToANewWriterId) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  auto sink = open_job();
  sink.writer(0).claim("p");
  const std::string first_id = read_progress(exactly_once()).at(0).owner;
  box().inject("commit:rpc-error,times=8");
  write_range(sink.writer(0), 1, 1);
  sink.close();
  EXPECT_NE(read_progress(exactly_once()).at(0).owner, first_id);
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
}

TEST_F(ExactlyOnce, ARefusedTransactionDoesNotUseUpItsPosition) {
  std::vector<bool> stored;
  Hooks host = hooks();
  host.on_rejected = [](const Rejection&) { return Verdict::kRefuse; };
  auto sink = Sink::open(exactly_once(), host);
  Writer& writer = sink.writer(0);
  writer.claim("p");
  const Completion remember = [&](const Error* error) { stored.push_back(error == nullptr); };
  writer.reject("bad", "", {.partition = writer.partition("p")});
  write_range(writer, 1, 1, remember);
  write_range(writer, 1, 1, remember);
  writer.flush();
  write_range(writer, 1, 1, remember);
  sink.close();
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
  EXPECT_FALSE(stored.front());
  EXPECT_TRUE(stored.back());
}

TEST_F(ExactlyOnce, ATruncateThatIsStoredAlreadyDoesNotRunAgain) {
  run_job(1, 2);
  auto sink = open_job();
  Writer& writer = sink.writer(0);
  writer.claim("p");
  writer.truncate(table(writer, "log"), {.partition = writer.partition("p")});
  write_range(writer, 1, 1);
  sink.close();
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2"));
}

TEST_F(ExactlyOnce, ATombstoneKeepsItsPositionUntilItExpires) {
  run_job(1, 2);
  open_job().writer(0).retire_unlisted([](const std::string&) { return true; });
  EXPECT_EQ(read_progress(exactly_once()).at(0).retired_at, std::nullopt);
  open_job().writer(0).retire_unlisted(lists_nothing);
  EXPECT_NE(read_progress(exactly_once()).at(0).retired_at, std::nullopt);

  EXPECT_EQ(open_job().writer(0).claim("p").value_or(Position()).offset, 2U);
  EXPECT_EQ(read_progress(exactly_once()).at(0).retired_at, std::nullopt);

  open_job().writer(0).retire_unlisted(lists_nothing);
  Config brief = exactly_once();
  brief.tombstone_retention = {};
  Sink::open(brief, hooks()).writer(0).retire_unlisted(lists_nothing);
  EXPECT_THAT(read_progress(exactly_once()), IsEmpty());
  EXPECT_THAT(logged(), HasSubstr("tombstone has expired"));
}

TEST_F(ExactlyOnce, ResetForgetsOnePartitionAndFencesOffItsOwner) {
  auto sink = open_job();
  Writer& writer = sink.writer(0);
  writer.claim_all({"p", "q"});
  write_range(writer, 1, 1);
  write_range(writer, 2, 2, {}, "q");
  writer.flush();
  EXPECT_EQ(reset_progress(exactly_once(), "p"), 1U);
  const auto left = read_progress(exactly_once());
  ASSERT_EQ(left.size(), 1U);
  EXPECT_EQ(left[0].partition, "q");
  EXPECT_THAT(failure_of([&] {
                write_range(writer, 3, 3);
                writer.flush();
              }),
              fails(75, "reset"));
}

TEST_F(ExactlyOnce, FormatVersionOneOpensAndANewerOneIsRefused) {
  std::ifstream fixture("tests/sink/progress-format-1.sql");
  for (std::string statement; std::getline(fixture, statement);) {
    if (!statement.starts_with("--")) server().execute(statement);
  }
  const auto stored = read_progress(exactly_once());
  ASSERT_EQ(stored.size(), 2U);
  EXPECT_NE(stored[0].retired_at, std::nullopt);
  EXPECT_EQ(stored[1].epoch, 2U);
  EXPECT_EQ(open_job().writer(0).claim("p"), (Position{UINT64_MAX - 1, "fingerprint"}));

  server().execute(
      "INSERT INTO starsink_progress SELECT job_key, partition_key, 3, job, partition_name, source_offset, note, "
      "retired_at FROM starsink_progress");
  EXPECT_THAT(failure_of([&] { open_job().writer(0).claim("p"); }), fails(78, "format version 3", "upgrade"));
}

}  // namespace starsink::test
