#pragma once

#include <optional>
#include <string>
#include <vector>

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
  /// Marks the failure of a request that got no reply as `unanswered`, and as `stalled` if the wait was long.
  void mark_unanswered(Failure& failure, Duration waited) const;
  /// 16 random hex digits.
  std::string random_id();

  transport::Io& io;
  Context& context;
  starrocks::Client client;
};

/// Whether a retry of the failed query may succeed. Most errors have no code of their own, so this checks their text.
bool is_transient(const transport::SqlReply& reply);
/// Turns the exception that is being handled into a failure, for tasks that must not end by throwing.
Failure current_failure();
/// Turns a failed statement into an error: kDenied for a missing privilege, otherwise kConfig.
Error sql_error(const transport::SqlReply& reply, std::string_view statement);

}  // namespace starsink::sink
