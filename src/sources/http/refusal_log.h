#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <mutex>
#include <string_view>
#include <utility>

#include "sources/http/message.h"
#include "starsink/hooks.h"

namespace starsink::sources::http {

/// Logs the requests that failed, at a bounded rate, and then how many it left out. It is thread-safe.
class RefusalLog {
 public:
  using Clock = std::chrono::steady_clock;
  static constexpr uint64_t kLinesPerPeriod = 10;
  static constexpr std::chrono::seconds kPeriod{10};

  explicit RefusalLog(decltype(Hooks::log) log) : log_(std::move(log)) {}

  void note(std::string_view client, const Reply& reply, Clock::time_point now);
  /// Reports what was left out in a period that has ended by `now`.
  void close_period(Clock::time_point now);

 private:
  const decltype(Hooks::log) log_;
  std::mutex mutex_;
  Clock::time_point period_end_;
  uint64_t count_ = 0;  ///< The failures in this period, which starts with the first of them.
};

}  // namespace starsink::sources::http
