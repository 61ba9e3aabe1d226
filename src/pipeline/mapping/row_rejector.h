#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/mapping/key_tracker.h"
#include "pipeline/mapping/letter_replay.h"
#include "pipeline/mapping/partition_routes.h"

namespace starsink::pipeline {

/// Sends a partition's open transaction to the dead-letter file when one of its rows is bad. That includes a row which
/// comes again and is left out: its first copy was set aside with its whole transaction, so the other tables must not
/// get their part from this copy.
class RowRejector {
 public:
  /// The arguments must outlive this object. `dead_letters` says whether the partition's bad rows have such a file.
  RowRejector(PartitionRoutes& routes, KeyTracker& keys, ChangeSinkOptions& options,
              std::optional<LetterReplay>& replay, bool dead_letters)
      : routes_(routes), keys_(keys), options_(options), replay_(replay), dead_letters_(dead_letters) {}

  /// Throws kBadData if there is no dead-letter file.
  void reject(const Change& change, const TableName& target, const Error& error, const Tags& tags);
  /// For a change that the route's target of this index has dealt with. The row is written, and the writer drops it if
  /// it is good. There must be a dead-letter file.
  void try_held(const Change& change, const ShapeRoute& route, size_t target, const Tags& tags);
  /// For a change that is left out because the producer has sent it before.
  void try_resent(const Change& change, const ShapeRoute& route, size_t target, uint64_t place);
  /// Call for a row that is neither held nor resent.
  void note_new_row() { has_new_rows_ = true; }

  /// Call before the transaction ends. Returns whether this object has made a new letter of all of it.
  bool commit(Partition partition, const std::optional<Position>& position);
  void abort();
  /// Call when the options name another partition.
  void restart() {
    forget_held_rows();
    held_tables_.clear();
  }

 private:
  struct BadRow {
    std::string reason;
    uint64_t place = 0;
  };

  struct HeldTable {
    std::string name;          ///< As the server stores it.
    uint64_t transaction = 0;  ///< The last in which it had a row.
  };

  /// Writes the row without any DDL, and without following its keys.
  void try_row(const Change& change, const ShapeRoute& route, size_t target, const Tags& tags,
               const std::function<void(const Error&)>& if_bad);
  void note_logged(const Change& bad, uint64_t place);
  void forget_held_rows();

  PartitionRoutes& routes_;
  JobState& job_ = routes_.subtask().job;
  Writer& writer_ = routes_.subtask().writer;
  KeyTracker& keys_;
  ChangeSinkOptions& options_;
  std::optional<LetterReplay>& replay_;
  const bool dead_letters_;
  /// Those given to `note_held`, by database and table.
  std::map<std::string, std::map<std::string, HeldTable>> held_tables_;
  uint64_t transaction_ = 1;

  // Of the open transaction.
  std::optional<uint64_t> held_place_;       ///< Of a row that went through `try_held`.
  std::vector<const HeldTable*> passed_by_;  ///< The tables of all such rows.
  bool has_bad_held_row_ = false;
  std::optional<BadRow> bad_resent_row_;
  bool has_new_rows_ = false;
  bool rejects_all_ = false;
};

}  // namespace starsink::pipeline
