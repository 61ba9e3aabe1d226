#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sink/buffer/row_log.h"
#include "sink/buffer/spill_file.h"
#include "sink/rows/shared_table.h"
#include "starsink/hooks.h"
#include "starsink/writer.h"

namespace starsink::sink {

/// Source transactions are numbered in the order in which they ended.
using TxnNumber = uint64_t;

struct TxnRange {
  TxnNumber from = 0;
  TxnNumber to = 0;  ///< One past the last.
};

/// The tables whose `SharedTable::rank` lies from `first` to `last`.
struct TableRange {
  uint64_t first = 0;
  uint64_t last = UINT64_MAX;

  [[nodiscard]] bool reaches_end() const { return last == UINT64_MAX; }
};

/// The rows of a batch that go under one label. Only per-row transactions are ever divided by table, and then their
/// pieces are committed in the order of the tables' ranks.
struct Piece {
  TxnRange txns;
  TableRange tables;
};

/// Adjacent entries of one transaction. In memory it is a single entry; in a spill file, a table's run of them.
struct EntryRun {
  static constexpr size_t kMaxCount = 255;

  const Entry* first = nullptr;
  uint64_t txn : 56 = 0;
  uint64_t count : 8 = 1;
  // For a row in memory, copied from its entry, so that sending need not fetch that again.
  int32_t text_distance = 0;
  uint32_t text_size = 0;

  [[nodiscard]] std::span<const Entry> entries() const { return {first, count}; }
};

/// The part of `runs`, which are in transaction order, that lies in `range`.
std::span<const EntryRun> within(std::span<const EntryRun> runs, TxnRange range);

struct TableRows {
  SharedTable* table = nullptr;
  std::vector<EntryRun> runs;
  bool mixed_layouts = false;  ///< If not, all are upserts of one layout, and need not be looked at to learn that.

  [[nodiscard]] std::span<const EntryRun> in(const Piece& piece) const;
};

/// DDL that runs once the transactions before `txn` are visible.
struct SchemaStep {
  TxnNumber txn = 0;
  SharedTable* table = nullptr;
  const SchemaChange* change = nullptr;  ///< Null for a TRUNCATE, which belongs to transaction `txn`.
};

/// What the numbers in entries stand for.
struct LogDictionary {
  std::vector<const RowLayout*> layouts;
  std::deque<std::string> partitions;
  std::vector<SchemaStep> changes;     ///< All that this writer has made, truncates aside.
  std::vector<size_t> changes_before;  ///< By layout: how many of those it reflects.
};

/// Whole source transactions, sealed together. Sending selects their rows and never edits them.
struct Batch {
  TxnRange range;
  std::vector<TableRows> tables;
  std::vector<SchemaStep> steps;
  std::vector<EntryRun> ends;    ///< Of the transactions that have a position or a completion.
  std::vector<EntryRun> asides;  ///< Truncates, rejections and unread rows.
  std::vector<Completion> flushes;
  /// The transactions at which a stretch of per-row ones starts, ends, starts again and so on.
  std::vector<TxnNumber> per_row_bounds;

  std::vector<BlockRef> blocks;
  size_t block_bytes = 0;
  std::vector<std::shared_ptr<SpillFile>> spills;

  /// Transactions that are not stored by this batch. With an error, that is what their completion is told.
  std::map<TxnNumber, std::optional<Error>> left_out;
  size_t completed_ends = 0;
  TxnNumber acknowledged_end = 0;  ///< One past the last of its transactions that has been acknowledged, or 0.

  [[nodiscard]] bool empty() const { return range.from == range.to && steps.empty() && flushes.empty(); }
  /// The first transaction from `txn` on that has rows and is a real one; at most the batch's end.
  [[nodiscard]] TxnNumber per_row_until(TxnNumber txn) const;
  [[nodiscard]] bool refused(TxnNumber txn) const;
  /// Runs the completions of the transactions before `txn` that have not run yet. If any throws, the others still run,
  /// and the first exception is returned.
  std::optional<Error> complete_before(TxnNumber txn, const Error* error);
  void for_each_row(TxnNumber txn, const LogDictionary& dictionary,
                    const std::function<void(const RejectedRow&)>& visit) const;
  /// Lets go of the pages of spill files that have been read.
  void trim_spills() const;
};

void erase_piece(std::vector<TableRows>& tables, const Piece& piece);
/// Takes the rows of the given transactions, which are in order, out of `tables`.
void erase_transactions(std::vector<TableRows>& tables, const std::vector<TxnNumber>& txns);

}  // namespace starsink::sink
