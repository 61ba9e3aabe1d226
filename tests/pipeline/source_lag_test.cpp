#include "pipeline/source_lag.h"

#include <gtest/gtest.h>

namespace starsink::test {
namespace {

/// Both clocks start at zero here, and are given in seconds.
class LagInSeconds : public ::testing::Test {
 protected:
  using Seconds = std::chrono::seconds;
  using Instant = pipeline::SourceLag::Instant;

  void read(int made, int now) { lag_.note_reading(UtcTime(Seconds(made)), Instant(Seconds(now))); }
  void wait(int now) { lag_.note_reading(std::nullopt, Instant(Seconds(now))); }
  int64_t lag_at(int now) { return std::chrono::floor<Seconds>(lag_.at(UtcTime(Seconds(now))).value()).count(); }

  int stored_before_ = 0;
  pipeline::SourceLag lag_{[this] { return Instant(Seconds(stored_before_)); }};
};

TEST_F(LagInSeconds, GrowsWhileTheReaderIsHeldUpEvenIfTheBufferIsEmpty) {
  EXPECT_EQ(lag_.at({}), std::nullopt);
  read(90, 100);
  stored_before_ = 500;
  EXPECT_EQ(lag_at(500), 410);
  wait(501);
  stored_before_ = 502;
  EXPECT_EQ(lag_at(9000), 0);
}

TEST_F(LagInSeconds, KeepsTheOldestChangeThroughALongOutageAndThenFollowsAgain) {
  for (int now = 10; now < 2000; ++now) read(now - 5, now);
  EXPECT_EQ(lag_at(2000), 1995);
  for (int now = 2000; now < 4000; ++now) {
    stored_before_ = now - 1;
    read(now - 5, now);
  }
  EXPECT_EQ(lag_at(4000), 8);
}

TEST_F(LagInSeconds, IsNeverNegative) {
  read(200, 100);
  EXPECT_EQ(lag_at(100), 0);
}

}  // namespace
}  // namespace starsink::test
