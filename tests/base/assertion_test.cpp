#include "base/assertion.h"

#include <gtest/gtest.h>

#include <thread>

namespace starsink {
namespace {

void expect_one(int count) { STARSINK_ASSERT(count == 1); }

TEST(AssertionDeathTest, EndsTheProcessWithExitCode70FromAnyThread) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  expect_one(1);
  EXPECT_EXIT(expect_one(2), testing::ExitedWithCode(70), "'count == 1' does not hold at .*assertion_test.cpp:");
  EXPECT_EXIT(std::thread(expect_one, 2).join(), testing::ExitedWithCode(70), "bug in starsink");
}

}  // namespace
}  // namespace starsink
