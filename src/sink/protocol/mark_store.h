#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "sink/protocol/position_store.h"
#include "starsink/mark.h"

namespace starsink::sink {

/// Keeps a subtask's marks in the positions table. Marks that are set wait for the next `save`, so that they share a
/// load.
class MarkStore {
 public:
  /// `has_positions` tells whether positions are being stored for a partition.
  MarkStore(Session& session, PositionStore& store, std::function<bool(const std::string&)> has_positions)
      : session_(session), store_(store), has_positions_(std::move(has_positions)) {}

  /// Takes a partition's marks from its records, which have just been read.
  void adopt(const std::string& partition, const PositionStore::Records& records);
  /// Forgets the partition's marks, also those that are waiting.
  void release(const std::string& partition);
  /// Asks the server, unless the partition's marks have been adopted.
  Task<Marks> read(std::string partition);
  void set(const std::string& partition, const std::string& key, Position value, MarkStorage storage);
  /// The stored mark is deleted by the next `save`.
  void erase(const std::string& partition, const std::string& key);
  /// Stores the waiting marks that can be stored by now. It does nothing if the account may not.
  Task<> save();
  /// Adds the table to all the job's marks that list targets; see `kTargetsMark`. Returns how many lacked it.
  Task<size_t> add_target(TableName table);

  /// The record in which a mark is stored.
  static PositionRecord record(const std::string& database, const std::string& partition, const std::string& key,
                               const std::optional<Position>& value);

 private:
  struct Stored {
    std::string database;  ///< Empty until one of the marks is stored.
    Marks marks;
  };
  struct Waiting {
    std::optional<Position> value;  ///< Unset if the mark is to be deleted.
    MarkStorage storage;
  };

  /// Returns where the mark is to be stored, or an empty string if it must go on waiting.
  std::string database_for(const std::string& partition, MarkStorage storage);

  Session& session_;
  PositionStore& store_;
  const std::function<bool(const std::string&)> has_positions_;
  std::map<std::string, Stored> partitions_;
  std::map<std::string, std::map<std::string, Waiting>> waiting_;  ///< By partition and key.
  bool refused_ = false;
};

}  // namespace starsink::sink
