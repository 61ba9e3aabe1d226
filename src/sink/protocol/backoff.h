#pragma once

#include <optional>
#include <string>

#include "sink/protocol/session.h"

namespace starsink::sink {

/// The patience for one piece of work: pauses that grow, with jitter, until `sink.retry.timeout` has passed.
class Backoff {
 public:
  explicit Backoff(Session& session) : session_(session) {}
  Backoff(const Backoff&) = delete;
  ~Backoff() { reset(); }

  /// Starts the patience anew, after progress.
  void reset();
  /// Waits before the next try. Throws a permanent failure as it is, and any as kUnavailable once patience has run out.
  Task<> after(Failure failure);
  /// Waits before asking again about something that is no failure yet.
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
