#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sink/rows/context.h"
#include "starrocks/client.h"

namespace starsink::sink {

using starrocks::Cause;
using starrocks::Failure;
using starrocks::Outcome;
using transport::Duration;
using transport::Task;

/// One subtask's way to StarRocks.
struct Session {
  Session(transport::Io& world, Context& shared)
      : io(world), context(shared), client(world, shared.config, shared.credentials) {}

  /// Runs a read that sees everything visible on the leader, riding out passing failures. A SELECT must have no LIMIT:
  /// it gets one, so that a global `sql_select_limit` cannot cut it, and reaching that is thrown as kConfig.
  Task<transport::SqlReply> try_read(std::string query);
  /// The same, with the server's refusal thrown.
  Task<transport::SqlReply> read(std::string query);
  /// One try at such a read.
  Task<transport::SqlReply> read_once(std::string query, Duration timeout);
  /// For a request that got no reply: says so in its failure, and whether the server sat on it.
  void mark_unanswered(Failure& failure, Duration waited) const;
  /// 16 random hex digits.
  std::string random_id();

  transport::Io& io;
  Context& context;
  starrocks::Client client;
};

/// Whether the same read may work later. Most errors have no code of their own, so this goes by their words.
bool is_passing(const transport::SqlReply& reply);
/// Turns the exception that is being handled into a failure, for tasks that must not end by throwing.
Failure current_failure();
/// A failed statement as an error: kDenied for a missing privilege, else kConfig.
Error sql_error(const transport::SqlReply& reply, std::string_view statement);

}  // namespace starsink::sink
