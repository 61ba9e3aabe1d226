#pragma once

#include <functional>

#include "sink/protocol/session.h"

namespace starsink::sink {

/// The least time between batches. It grows while the server reports overload, and shrinks as commits succeed.
class AdaptiveInterval {
 public:
  explicit AdaptiveInterval(Duration flush_interval) : flush_interval_(flush_interval) {}

  [[nodiscard]] Duration value() const { return value_; }
  void slow_down();
  void speed_up();

 private:
  Duration flush_interval_;
  Duration value_{};
};

/// Decides what to do after each failed attempt to commit one range of source transactions.
class RetryPolicy {
 public:
  /// Until the subtask `has_committed` once, a host name that does not resolve is taken for a mistake and not an
  /// outage.
  RetryPolicy(const Config& config, bool has_committed)
      : timeout_(config.transaction_timeout), has_committed_(has_committed) {}

  /// The transaction timeout for the next attempt.
  [[nodiscard]] Duration timeout() const { return timeout_; }
  /// Whether the server has reported overload in any attempt.
  [[nodiscard]] bool server_was_busy() const { return server_was_busy_; }

  /// Whether to search for a bad row instead of retrying. Throws kUnavailable if a host name keeps failing to resolve.
  bool blames_rows(const Failure& failure, const std::function<size_t()>& count_transactions);
  /// Whether to halve the range because the attempt went unanswered or timed out. A single source transaction cannot be
  /// halved, so after a timeout it gets more time.
  bool wants_fewer_rows(const Failure& failure, const std::function<size_t()>& count_transactions);

 private:
  Duration timeout_;
  const bool has_committed_;
  bool server_was_busy_ = false;
  int suspect_failures_ = 0;
};

}  // namespace starsink::sink
