#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "change/change_sink.h"
#include "pipeline/mapping/key_tracker.h"

namespace starsink::pipeline {

/// Keeps one partition's changes from the targets that are parked, and parks a target whose change fails.
class ParkedTargets {
 public:
  /// The arguments must outlive this object. Throws the error of a parked table if this input cannot be read again.
  ParkedTargets(Subtask& subtask, const ChangeSinkOptions& options, KeyTracker& keys, const Partition& partition);

  /// Whether there are targets, and all are parked. If so, the row at hand counts as skipped.
  bool skips_all(const std::vector<TableName>& targets) { return writer_.parked_count() > 0 && skips_each(targets); }

  /// Runs `work`, which gives a row to the target, unless that is parked. If it throws, the target is parked where that
  /// is possible, and otherwise the error is thrown on.
  template <typename Work>
  void try_row(const SourceTable& source, const TableName& target, uint64_t place, const Work& work) {
    attempt(source, target, place, /*is_statement=*/false, work);
  }
  /// Likewise for a TRUNCATE or DDL.
  template <typename Work>
  void try_statement(const SourceTable& source, const TableName& target, uint64_t place, const Work& work) {
    attempt(source, target, place, /*is_statement=*/true, work);
  }

  /// Throws FatalDataError if the transaction is to become a dead letter, and a part of it has been skipped.
  void end_transaction(bool is_set_aside);
  /// Call when the partition has changed.
  void restart() { standings_.clear(); }

 private:
  struct Standing {
    size_t checked_at = 0;  ///< The `Writer::parked_count` at which the target was last found not to be parked.
    bool is_skipped = false;
  };

  template <typename Work>
  void attempt(const SourceTable& source, const TableName& target, uint64_t place, bool is_statement,
               const Work& work) {
    if (writer_.parked_count() > 0 && skips(target, is_statement)) [[unlikely]]
      return;
    try {
      work();
    } catch (const Error& error) {
      if (!park(source, target, place, error)) throw;
      skips(target, is_statement);
    }
  }

  bool skips_each(const std::vector<TableName>& targets);
  /// Returns whether the target is parked, and if so has the writer hold the partition.
  bool skips(const TableName& target, bool is_statement);
  bool park(const SourceTable& source, const TableName& target, uint64_t place, const Error& error);

  Subtask& subtask_;
  Writer& writer_ = subtask_.writer;
  const ChangeSinkOptions& options_;
  KeyTracker& keys_;
  const Partition& partition_;
  std::map<std::string, std::map<std::string, Standing>> standings_;  ///< By database and table.
  bool has_skipped_ = false;                                          ///< In the open transaction.
};

}  // namespace starsink::pipeline
