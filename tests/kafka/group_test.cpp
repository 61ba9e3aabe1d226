// Several processes in one group, and a member that the server holds up.

#include <csignal>
#include <tuple>

#include "base/text.h"
#include "kafka/kafka_job.h"

namespace starsink::test {
namespace {

constexpr int kGroupPartitions = 12;

/// The parameters are the assignor, and whether the job is exactly-once. If not, it has the default mode too.
class KafkaGroup : public KafkaJob, public testing::WithParamInterface<std::tuple<const char*, bool>> {
 protected:
  KafkaGroup() : KafkaJob(3) {}

  /// Sends a little to every partition while it waits.
  testing::AssertionResult with_traffic(const std::function<bool()>& condition) {
    return eventually([&] {
      for (int partition = 0; partition < kGroupPartitions; ++partition) {
        kafka_.produce("log", partition, "{\"id\":" + std::to_string(++sent_) + "}");
      }
      return condition();
    });
  }

  /// Waits until every partition has stored a record that is sent from now on.
  testing::AssertionResult all_partitions_move() {
    const int from = sent_;
    const std::string sql = "SELECT COUNT(DISTINCT id % 12) FROM log WHERE id > " + std::to_string(from);
    return with_traffic([&] { return server_.value(sql) == "12"; });
  }

  testing::AssertionResult joins(Process& member) {
    return with_traffic([&] { return contains(member.err(), "Kafka: reading"); });
  }

  int sent_ = 0;
};

TEST_P(KafkaGroup, KilledPausedAndAddedMembersUnderFaultsStoreEachRecordOnce) {
  const auto [assignor, exactly_once] = GetParam();
  source_["properties.partition.assignment.strategy"] = assignor;
  if (!exactly_once) {
    use_at_least_once();
    sink_.erase("sink.transaction.multi-table.enabled");
  }
  source_["properties.fetch.wait.max.ms"] = "200";
  pipeline_["parallelism"] = "2";
  kafka_.create_topic("log", kGroupPartitions);
  Process& killed = start();
  Process& paused = start();
  Process& stopped = start();
  ASSERT_TRUE(joins(killed) && joins(paused) && joins(stopped));
  ASSERT_TRUE(all_partitions_move());
  server_.sandbox().configure([](sandbox::Options& options) { options.fault_rate = 0.03; });

  // Each member has a commit under way when its fate strikes. The paused one's goes on when the others have moved in.
  server_.sandbox().inject("commit:hold,times=always");
  ASSERT_TRUE(with_traffic([&] { return server_.sandbox().stats().held_requests >= 5; }));
  killed.signal(SIGKILL);
  paused.signal(SIGSTOP);
  server_.sandbox().clear_faults();
  server_.sandbox().release();
  Process& added = start();
  ASSERT_TRUE(joins(added));
  ASSERT_TRUE(all_partitions_move());

  const size_t logged = paused.err().size();
  paused.signal(SIGCONT);
  ASSERT_TRUE(with_traffic([&] { return contains(paused.err().substr(logged), "Kafka: reading"); }));
  stopped.signal(SIGTERM);
  ASSERT_TRUE(all_partitions_move());
  EXPECT_EQ(stopped.wait(), 0);

  EXPECT_TRUE(has_ids(1, sent_));
  for (int partition = 0; partition < kGroupPartitions; ++partition) {
    EXPECT_TRUE(has_offset("log", partition, sent_ / kGroupPartitions));
  }
  stop(paused);
  stop(added);
  EXPECT_TRUE(has_ids(1, sent_));
  EXPECT_GT(server_.sandbox().stats().faults_injected, 6);
  for (int partition = 0; partition < kGroupPartitions; ++partition) {
    EXPECT_FALSE(progress("log-" + std::to_string(partition)).value().retired_at);
  }
}

INSTANTIATE_TEST_SUITE_P(Assignors, KafkaGroup,
                         testing::Values(std::tuple("range", true), std::tuple("cooperative-sticky", true),
                                         std::tuple("range", false)));

using KafkaBackpressure = KafkaJob;

TEST_F(KafkaBackpressure, AStalledServerPausesPartitionsAndTheMemberStaysInItsGroup) {
  constexpr int kEach = 3500;
  source_["properties.max.poll.interval.ms"] = "3000";
  sink_["sink.transaction.multi-table.buffer-size"] = "1mb";
  kafka_.create_topic("log", kGroupPartitions);
  Process& process = start();
  ASSERT_TRUE(logs(process, "Kafka: reading"));
  const size_t idle = process.peak_rss_bytes();

  server_.sandbox().inject("commit:hold");
  for (int partition = 0; partition < kGroupPartitions; ++partition) {
    send(partition, partition * kEach + 1, (partition + 1) * kEach, "log", std::string(1000, 'x'));
  }
  ASSERT_TRUE(eventually([&] { return server_.sandbox().stats().held_requests > 0; }));
  EXPECT_FALSE(wait_until([&] { return contains(process.err(), "poll interval"); }, std::chrono::seconds(5)));
  if (!kSanitized) {
    EXPECT_LT(process.peak_rss_bytes() - idle, size_t{32} << 20);  // The topic holds 42 MB.
  }

  server_.sandbox().release();
  for (int partition = 0; partition < kGroupPartitions; ++partition) ASSERT_TRUE(has_offset("log", partition, kEach));
  EXPECT_TRUE(has_ids(1, kGroupPartitions * kEach));
  EXPECT_THAT(process.err(), testing::Not(testing::HasSubstr("gave up")));
}

}  // namespace
}  // namespace starsink::test
