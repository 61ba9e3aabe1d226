#include "base/assertion.h"

#include <gtest/gtest.h>

#include <stdexcept>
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

TEST(AssertionDeathTest, AnUncaughtExceptionEndsTheProcessFromAnyThread) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto throw_on_a_thread = [](auto thrown) {
    exit_on_uncaught_exceptions();
    std::thread([&] { throw thrown; }).join();  // NOLINT(misc-throw-by-value-catch-by-reference)
  };
  EXPECT_EXIT(throw_on_a_thread(std::out_of_range("no key")), testing::ExitedWithCode(70), "internal error: no key");
  EXPECT_EXIT(throw_on_a_thread(7), testing::ExitedWithCode(70), "unknown type");
  EXPECT_EXIT(throw_on_a_thread(std::bad_alloc()), testing::ExitedWithCode(71), "starsink: out of memory; raise");
}

}  // namespace
}  // namespace starsink
