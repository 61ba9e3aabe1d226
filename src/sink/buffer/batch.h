#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <utility>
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

/// The part of a batch that is committed under one label. Only independent records (`Writer::end_record`) are split by
/// table, and their slices are committed in the order of the tables' ranks.
struct BatchSlice {
  TxnRange txns;
  TableRange tables;
};

/// Adjacent entries of one source transaction. In memory a run has one entry. In a spill file it has several, of one
/// table.
struct EntryRun {
  static constexpr size_t kMaxCount = 255;

  const Entry* first = nullptr;
  uint64_t txn : 56 = 0;
  uint64_t count : 8 = 1;
  // Copies from the entry of a row in memory, which save a cache miss when the row is sent.
  int32_t text_distance = 0;
  uint32_t text_size = 0;

  [[nodiscard]] std::span<const Entry> entries() const { return {first, count}; }
};

/// The part of `runs`, which are in transaction order, that lies in `range`.
std::span<const EntryRun> within(std::span<const EntryRun> runs, TxnRange range);

struct TableRows {
  SharedTable* table = nullptr;
  std::vector<EntryRun> runs;
  bool mixed_layouts = false;  ///< If false, all rows are upserts of one layout.

  [[nodiscard]] std::span<const EntryRun> in(const BatchSlice& slice) const;
};

/// DDL that runs once the transactions before `txn` are visible.
struct SchemaStep {
  TxnNumber txn = 0;
  SharedTable* table = nullptr;
  const SchemaChange* change = nullptr;  ///< Null for a TRUNCATE, which belongs to transaction `txn`.
};

/// The layouts, partitions and schema changes that log entries refer to by number.
struct LogDictionary {
  std::vector<const RowLayout*> layouts;
  std::deque<std::string> partitions;
  std::vector<SchemaStep> changes;     ///< All schema changes of this writer, without truncates.
  std::vector<size_t> changes_before;  ///< For each layout, how many of `changes` came before it.
};

/// The source transactions that had ended when the batch was sealed. The text of their rows is never modified.
struct Batch {
  TxnRange range;
  uint64_t first_moment = 0;  ///< The `RejectedRow::moment` of the first transaction.
  SeenAt oldest_row = kNoRow;
  std::vector<TableRows> tables;
  std::vector<SchemaStep> steps;
  std::vector<EntryRun> ends;    ///< The ends of the transactions that have a position or a completion.
  std::vector<EntryRun> events;  ///< Truncates, rejections and unread rows.
  std::vector<Completion> flushes;
  /// The transactions at which a sequence of independent records starts and ends, alternately.
  std::vector<TxnNumber> per_row_bounds;

  std::vector<BlockRef> blocks;
  size_t block_bytes = 0;
  std::vector<std::shared_ptr<SpillFile>> spills;

  /// Transactions that this batch does not store, each with the error for its completion, or nullopt for success.
  std::map<TxnNumber, std::optional<Error>> left_out;
  /// Those of them whose rows may be good, so that their completions get a JobFault.
  std::set<TxnNumber> blameless;
  /// By partition, the transactions that wait in the source for a parked table. Their completions get `hold_cause`.
  std::unordered_map<uint32_t, TxnRange> held;
  std::optional<Error> hold_cause;
  /// How many times the server has refused a part of a transaction, by the part's table.
  std::map<std::pair<TxnNumber, const SharedTable*>, size_t> refused_parts;
  size_t completed_ends = 0;       ///< How many of `ends` have had their completion called.
  TxnNumber acknowledged_end = 0;  ///< One past the last of its transactions that has been acknowledged, or 0.
  TxnNumber reported_end = 0;      ///< Likewise, for the last of those that had a completion to tell the program.

  [[nodiscard]] bool empty() const { return range.from == range.to && steps.empty() && flushes.empty(); }
  /// Returns the first transaction from `txn` on that has rows and is not an independent record, or else the batch's
  /// end.
  [[nodiscard]] TxnNumber per_row_until(TxnNumber txn) const;
  /// Whether the transaction is left out with an error.
  [[nodiscard]] bool refused(TxnNumber txn) const;
  /// Why the transaction with this end is refused or held, or null.
  [[nodiscard]] const Error* refusal_of(const EntryRun& end) const;
  /// Runs the completions of the transactions before `txn` that have not run yet. If any throws, the others still run,
  /// and the first exception is returned.
  std::optional<Error> complete_before(TxnNumber txn, const Error* error);
  [[nodiscard]] uint64_t moment_of(TxnNumber txn) const { return first_moment + (txn - range.from); }
  /// Describes an entry of one of this batch's transactions for a hook, without its text.
  [[nodiscard]] RejectedRow describe(const Entry& entry, TxnNumber txn, const LogDictionary& dictionary) const;
  /// Visits the rows in `runs`, which belong to this batch's transactions.
  void for_each_row(std::span<const EntryRun> runs, const LogDictionary& dictionary, const RowVisitor& visit) const;
  /// Releases the memory of the pages that have been read from spill files.
  void trim_spills() const;
};

/// Returns a transaction's truncates among `events`, and then its unread and other rows by place. The order within each
/// table is kept.
std::vector<EntryRun> runs_in_order(TxnNumber txn, const std::vector<TableRows>& tables,
                                    std::span<const EntryRun> events);
/// Takes rows of these transactions out of `tables`, and returns each with its runs. The two halves of a key change go
/// together, under the first that is among `rows`.
std::unordered_map<const Entry*, std::vector<EntryRun>> take_rows(std::vector<TableRows>& tables, TxnRange txns,
                                                                  const std::unordered_set<const Entry*>& rows);

void erase_slice(std::vector<TableRows>& tables, const BatchSlice& slice);

/// A source transaction's rows in the tables whose `SharedTable::rank` is at most `last_rank`.
struct TransactionRows {
  TxnNumber txn = 0;
  uint64_t last_rank = UINT64_MAX;
};
/// Takes the given rows, which are in transaction order, out of `tables`.
void erase_rows(std::vector<TableRows>& tables, const std::vector<TransactionRows>& erased);

}  // namespace starsink::sink
