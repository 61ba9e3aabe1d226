#pragma once

#include <optional>
#include <string>

#include "sink/protocol/session.h"

namespace starsink::sink {

/// Spaces the retries of one operation with exponential back-off and jitter, until `sink.retry.timeout` has passed.
class Backoff {
 public:
  explicit Backoff(Session& session) : session_(session) {}
  Backoff(const Backoff&) = delete;
  ~Backoff() { reset(); }

  /// Restarts the delays and the time limit. Call it when the operation has made progress.
  void reset();
  /// Waits before the next attempt. Throws at once on a permanent failure, and throws kUnavailable when the time limit
  /// has passed.
  Task<> after(Failure failure);
  /// Waits before polling again for a state that is expected to change. It has the same time limit, but logs nothing
  /// and counts no retry.
  Task<> poll(std::string awaited);
  [[nodiscard]] int failures() const { return failures_; }

 private:
  void throw_if_exhausted(std::optional<transport::Instant>& since, const std::string& reason);

  Session& session_;
  std::optional<transport::Instant> failing_since_;
  std::optional<transport::Instant> polling_since_;
  int failures_ = 0;
  int polls_ = 0;
};

}  // namespace starsink::sink
