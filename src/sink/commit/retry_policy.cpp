#include "sink/commit/retry_policy.h"

#include <algorithm>

namespace starsink::sink {
namespace {

/// After this many such failures in a row, a bad row is suspected, or a host name that does not resolve is given up.
constexpr int kMaxSuspectFailures = 4;
constexpr Duration kLongestInterval{30'000};

}  // namespace

void AdaptiveInterval::slow_down() {
  value_ = std::min(2 * std::max({value_, flush_interval_, Duration(250)}), kLongestInterval);
}

void AdaptiveInterval::speed_up() { value_ = value_ > flush_interval_ ? value_ / 2 : Duration::zero(); }

bool RetryPolicy::blames_rows(const Failure& failure, const std::function<size_t()>& count_transactions) {
  server_was_busy_ = server_was_busy_ || failure.cause == Cause::kBusy;
  const bool unresolved = failure.cause == Cause::kUnresolved && !has_committed_;
  suspect_failures_ = unresolved || failure.cause == Cause::kSuspect ? suspect_failures_ + 1 : 0;
  if (suspect_failures_ < kMaxSuspectFailures) return failure.cause == Cause::kData;
  if (unresolved) throw Error(ErrorKind::kUnavailable, failure.message);
  return count_transactions() > 0;
}

bool RetryPolicy::wants_fewer_rows(const Failure& failure, const std::function<size_t()>& count_transactions) {
  if ((failure.unanswered || failure.stalled) && count_transactions() > 1) return true;
  if (failure.cause == Cause::kTimeout)
    timeout_ = std::max(timeout_, std::min<Duration>(timeout_ * 2, std::chrono::hours(24)));
  return false;
}

}  // namespace starsink::sink
