#pragma once

#include <set>
#include <string>
#include <utility>
#include <vector>

#include "sink/protocol/commit_protocol.h"

namespace starsink::sink {

/// Keeps DDL from destroying the rows of the job's other members. TRUNCATE and DROP wait for no open transaction, nor
/// before 4.1.6 does a rewriting ALTER wait for a multi-table one, which then commits without that table's rows. The
/// members share no state under at-least-once, so their transactions are found in the server's list of loads.
class OpenLoads {
 public:
  OpenLoads(Session& session, CommitProtocol& protocol) : session_(session), protocol_(protocol) {}

  /// Returns once every transaction that a writer with our label prefix had open on the table has committed or been
  /// rolled back. A writer redoes one that is rolled back, as it does after any failure.
  Task<> settle(TableName table);

  /// A process that was killed leaves its tables open, and their scan threads taken, until their deadline. Under
  /// at-least-once nothing tells its label from a live member's, so this ends all the database's multi-table ones.
  Task<> free_scan_threads(std::string database);

  /// Begins an empty single-table transaction. A schema change does wait for that, so none gets past WAITING_TXN until
  /// `release`, or should this process die, until the transactions that were open have timed out.
  Task<Transaction> hold_back_jobs(TableName table);
  Task<> release(Transaction guard) { return protocol_.settle_label(std::move(guard)); }

 private:
  /// With no table's name, those of the whole database.
  Task<std::vector<Transaction>> list(TableName table);
  Task<bool> is_over(const Transaction& transaction);
  Task<> settle_one(Transaction transaction);
  Task<> outwait(Transaction transaction);

  Session& session_;
  CommitProtocol& protocol_;
  std::set<std::string> outwaited_;  ///< Labels past their deadline, which the server still lists.
  bool warned_ = false;
};

}  // namespace starsink::sink
