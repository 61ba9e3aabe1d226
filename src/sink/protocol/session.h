#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "sink/rows/context.h"
#include "starrocks/client.h"

namespace starsink::sink {

using starrocks::Cause;
using starrocks::Failure;
using starrocks::MaybeFailure;
using transport::Duration;
using transport::Task;

/// One subtask's access to StarRocks: its Io, its client, and the context that all subtasks share.
struct Session {
  Session(transport::Io& subtask_io, Context& shared)
      : io(subtask_io), context(shared), client(subtask_io, shared.config, shared.credentials) {}

  /// Runs a query that sees everything that is visible on the leader FE, and retries transient failures. A SELECT must
  /// have no LIMIT. This function adds one, so that a global `sql_select_limit` cannot cut the result, and throws
  /// kConfig if the result reaches it.
  Task<transport::SqlReply> try_read(std::string query);
  /// Like `try_read`, but throws if the server refuses the query.
  Task<transport::SqlReply> read(std::string query);
  /// Like `try_read`, without retries.
  Task<transport::SqlReply> read_once(std::string query, Duration timeout);
  /// The time on the server's clock. Stored times use it, because every process of a job shares it.
  Task<std::chrono::sys_seconds> server_time();
  /// Marks the failure of a request that got no reply as `unanswered`, and as `stalled` if the wait was long.
  void mark_unanswered(Failure& failure, Duration waited) const;
  /// 16 random hex digits.
  std::string random_id();
  /// Returns a new label of the form "PREFIX-PURPOSE-ID", for a transaction that no other process needs to find.
  std::string one_off_label(std::string_view purpose);

  transport::Io& io;
  Context& context;
  starrocks::Client client;
};

/// Spaces the retries of one operation with exponential back-off and jitter, until `sink.retry.timeout` has passed.
class Backoff {
 public:
  explicit Backoff(Session& session) : session_(session) {}
  Backoff(const Backoff&) = delete;
  ~Backoff() { reset(); }

  /// Restarts the delays and the time limit. Call it when the operation has made progress.
  void reset();
  /// Waits before the next attempt. Throws at once on a permanent failure, as a TableFault if it blames a table, and
  /// throws kUnavailable when the time limit has passed.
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

/// Cuts a query for use in a message, because the text after WHERE may hold a row's key.
inline std::string_view without_condition(std::string_view query) { return query.substr(0, query.find(" WHERE ")); }
/// Whether a retry of the failed query may succeed. Most errors have no code of their own, so this checks their text.
bool is_transient(const transport::SqlReply& reply);
/// Turns the exception that is being handled into a failure, for tasks that must not end by throwing.
Failure current_failure();
/// Turns a failed statement into an error: kDenied for a missing privilege, otherwise kConfig.
Error sql_error(const transport::SqlReply& reply, std::string_view statement);

}  // namespace starsink::sink
