#pragma once

#include <set>
#include <string>
#include <utility>

#include "sink/protocol/commit_protocol.h"

namespace starsink::sink {

/// Keeps DDL from destroying the rows of the job's other processes. TRUNCATE and DROP do not wait for open
/// transactions. Before 4.1.6, an ALTER that rewrites the table does not wait for a multi-table transaction either,
/// which then commits without that table's rows. Under at-least-once the processes share no state, so this class finds
/// their transactions in information_schema.loads.
class OpenLoads {
 public:
  OpenLoads(Session& session, CommitProtocol& protocol) : session_(session), protocol_(protocol) {}

  /// Returns when every transaction that another process with the same label prefix had open on the table has committed
  /// or been rolled back. That process retries a rolled-back transaction, as it does after any failure. An empty
  /// table name stands for the whole database.
  Task<> settle(TableName table);

  /// Ends the multi-table transactions that other processes with the same label prefix have open in the database. A
  /// killed process's transactions hold their scan threads until they time out, and under at-least-once their labels
  /// look like those of a live process.
  Task<> free_scan_threads(std::string database);

  /// Begins an empty single-table transaction as a guard. A schema change job waits for such a transaction, so no job
  /// gets past WAITING_TXN until `release`. If this process dies, the guard times out later than the transactions that
  /// were open.
  Task<LoadTransaction> begin_guard(TableName table);
  Task<> release(LoadTransaction guard) { return protocol_.settle_label(std::move(guard)); }

 private:
  Task<bool> is_over(const LoadTransaction& transaction);
  Task<> settle_one(LoadTransaction transaction);
  Task<> wait_until_over(LoadTransaction transaction);

  Session& session_;
  CommitProtocol& protocol_;
  std::set<std::string> timed_out_;  ///< Labels that have timed out, but that the server still lists.
  bool warned_ = false;
};

}  // namespace starsink::sink
