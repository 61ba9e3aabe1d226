#include "sink/fixture.h"
#include "sink/rows/table_budget.h"
#include "sink/rows/throttle.h"

namespace starsink::test {

using std::chrono::milliseconds;

TEST(Throttle, AllowsABurstAndThenOneEventAGap) {
  sink::Throttle throttle(milliseconds(100));
  const transport::Instant start(std::chrono::hours(1));
  std::vector<milliseconds> waits(5);
  for (auto& wait : waits) wait = throttle.book(start, 2);
  EXPECT_THAT(waits,
              ElementsAre(milliseconds(0), milliseconds(0), milliseconds(0), milliseconds(100), milliseconds(200)));
  EXPECT_FALSE(throttle.try_take(start + milliseconds(299), 2));
  EXPECT_TRUE(throttle.try_take(start + milliseconds(300), 2));
  EXPECT_EQ(throttle.book(start + std::chrono::minutes(1), 0), milliseconds(0));
}

TEST(TableBudget, OneStallHalvesTheLimitForAWhileAndAnotherGoesByTheTablesThatWereOpen) {
  using std::chrono::minutes;
  sink::TableBudget budget;
  transport::Instant now(std::chrono::hours(1));
  budget.set_capacity({.max_open = 80});
  const auto stall = [&](minutes later, size_t tables) {
    now += later;
    budget.lower(tables, now - milliseconds(1), now);
    return budget.limit(now);
  };
  EXPECT_EQ(stall(minutes(1), 3), 40U);
  EXPECT_EQ(stall(minutes(0), 3), 40U) << "it had begun under the old limit";
  EXPECT_EQ(budget.limit(now + minutes(5)), 80U);
  EXPECT_EQ(stall(minutes(60), 20), 40U);
  EXPECT_EQ(stall(minutes(4), 20), 10U);
  EXPECT_EQ(stall(minutes(9), 20), 10U);
  EXPECT_EQ(budget.limit(now + minutes(19)), 10U);
  EXPECT_EQ(budget.limit(now + minutes(20)), 80U);
}

class Pacing : public SinkFixture {};

// A slow machine only lowers the rate, so this cannot fail for its speed.
TEST_F(Pacing, ManySubtasksCommitLessOftenThanTheProgressTabletsAllow) {
  Config settings = exactly_once({{kInterval, "5"}});
  settings.parallelism = 8;
  auto sink = Sink::open(settings);
  for (size_t subtask = 0; subtask < sink.parallelism(); ++subtask) sink.writer(subtask).allow_duplicates(0);
  const auto began = std::chrono::steady_clock::now();
  int n = 0;
  ASSERT_TRUE(wait_until([&] {
    for (size_t subtask = 0; subtask < sink.parallelism(); ++subtask) write_pair(sink.writer(subtask), ++n);
    return sink.stats().commits >= 25;
  }));
  const auto commits = static_cast<double>(sink.stats().commits);
  EXPECT_LT(commits, 5 + 8 * std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
  sink.close();
  EXPECT_EQ(log_numbers().size(), static_cast<size_t>(n));
}

}  // namespace starsink::test
