#pragma once

#include <functional>

#include "sink/protocol/session.h"

namespace starsink::sink {

/// How long to leave between batches, while the server asks for fewer.
class Pace {
 public:
  explicit Pace(Duration flush_interval) : flush_interval_(flush_interval) {}

  [[nodiscard]] Duration gap() const { return gap_; }
  void slow_down();
  void speed_up();

 private:
  Duration flush_interval_;
  Duration gap_{};
};

/// Judges the failed attempts at one range of source transactions.
class RetryPolicy {
 public:
  /// Before anything `has_committed`, a name that does not resolve is likelier a mistake than an outage.
  RetryPolicy(const Config& config, bool has_committed)
      : timeout_(config.transaction_timeout), has_committed_(has_committed) {}

  /// For the next attempt.
  [[nodiscard]] Duration timeout() const { return timeout_; }
  /// Whether the server has asked for less load.
  [[nodiscard]] bool pressed() const { return pressed_; }

  /// Whether to look for a bad row, instead of trying the same again. Throws kUnavailable if neither can help.
  bool blames_rows(const Failure& failure, const std::function<size_t()>& count_transactions);
  /// Whether to halve the range, as it went unanswered or ran out of time. One transaction gets more time instead.
  bool wants_fewer_rows(const Failure& failure, const std::function<size_t()>& count_transactions);

 private:
  Duration timeout_;
  const bool has_committed_;
  bool pressed_ = false;
  int suspect_failures_ = 0;
};

}  // namespace starsink::sink
