#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "base/json_cursor.h"
#include "sink/bodies/key_shares.h"
#include "sink/buffer/batch.h"
#include "starsink/config.h"

namespace starsink::sink {

/// Walks a table's rows in order.
class RowCursor {
 public:
  explicit RowCursor(std::span<const EntryRun> runs) : runs_(runs) {}

  [[nodiscard]] bool done() const { return run_ == runs_.size(); }
  [[nodiscard]] const Entry& row() const { return runs_[run_].first[within_]; }
  [[nodiscard]] TxnNumber txn() const { return runs_[run_].txn; }
  [[nodiscard]] std::string_view text() const {
    const EntryRun& run = runs_[run_];
    return run.text_size == 0
               ? row().text()
               : std::string_view(reinterpret_cast<const char*>(run.first) + run.text_distance, run.text_size);
  }
  [[nodiscard]] size_t index() const { return index_; }

  void next() {
    ++index_;
    if (++within_ < runs_[run_].count) return;
    within_ = 0;
    ++run_;
  }
  /// Prefetches the entry of a later row. An entry may span two cache lines.
  [[gnu::always_inline]] void prefetch() const {
    if (run_ + kLookAhead >= runs_.size()) return;
    const char* entry = reinterpret_cast<const char*>(runs_[run_ + kLookAhead].first);
    __builtin_prefetch(entry);
    __builtin_prefetch(entry + sizeof(Entry) - 1);
  }

 private:
  static constexpr size_t kLookAhead = 24;

  std::span<const EntryRun> runs_;
  size_t run_ = 0;
  size_t within_ = 0;
  size_t index_ = 0;
};

/// Says which of a table's rows to send. Only one row is sent for each key, because the server may apply the rows of a
/// transaction out of order.
struct Selection {
  size_t rows = 0;
  size_t selected = 0;
  std::vector<bool> superseded;  ///< Indexed by row; empty if no row is superseded.
  /// Maps a row that takes some columns from an earlier row to the previous change of the same key. An update that
  /// changes the key maps to the delete of the old key, and that delete maps to the old row.
  std::unordered_map<const Entry*, const Entry*> predecessors;
  /// The updates that move a row to a key which the batch has freed. A row that is stored there is another row.
  std::unordered_set<const Entry*> takes_freed_key;
  bool revives = false;  ///< Whether a partial row follows a delete of its key.

  [[nodiscard]] bool sends(size_t row) const { return superseded.empty() || !superseded[row]; }
};

/// Finds the row to send for each key, in time that is linear in the rows, with a hash table of bounded size.
class Deduplicator {
 public:
  Deduplicator(const LogDictionary& dictionary, const Config& config);

  /// If some of the rows may be `spilled`, it calls `trim` at intervals, so that their pages do not accumulate in
  /// memory, and throws kIo if the disk fails.
  Selection select(std::span<const EntryRun> runs, const SharedTable& table, const TableSchema& schema, bool spilled,
                   const std::function<void()>& trim);

 private:
  struct Bucket {
    const Entry* row = nullptr;
    uint32_t index = 0;
    uint32_t tag = 0;
  };

  void select_in_memory(std::span<const EntryRun> runs, const SharedTable& table, Selection& selection);
  void select_spilled(std::span<const EntryRun> runs, const SharedTable& table, const std::function<void()>& trim,
                      Selection& selection);
  /// Decides between two rows of one key, and returns whether the later one wins.
  bool replace(const KeyedRow& earlier, const KeyedRow& row, const SharedTable& table, Selection& selection);
  bool fails_condition(const Entry& later, const Entry& earlier, const std::string& column);

  const LogDictionary& dictionary_;
  const Config& config_;
  size_t max_buckets_;
  std::vector<Bucket> buckets_;
  std::vector<JsonMember> fields_;
  bool links_whole_rows_ = false;  ///< After a key change, even a whole row takes its number from the earlier changes.
};

}  // namespace starsink::sink
