#pragma once

#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <sstream>
#include <utility>

namespace starsink::test {

/// Checks a RapidCheck property with a fixed seed.
template <typename Property>
void expect_property(Property&& property, int cases = 500) {
  const rc::detail::TestParams params{.seed = 20260101, .maxSuccess = cases};
  const auto result = rc::detail::checkTestable(std::forward<Property>(property), rc::detail::TestMetadata{}, params);
  std::ostringstream message;
  rc::detail::printResultMessage(result, message);
  EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << message.str();
}

}  // namespace starsink::test
