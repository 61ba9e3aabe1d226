#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace starsink::test {

/// Long enough for a loaded machine; only a failing test waits this long.
inline constexpr std::chrono::seconds kPatience{90};

/// Whether `condition` became true within `limit`. Use it as `ASSERT_TRUE(wait_until([&] { return ...; }))`.
[[nodiscard]] inline bool wait_until(const std::function<bool()>& condition,
                                     std::chrono::milliseconds limit = kPatience) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!condition()) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

}  // namespace starsink::test
