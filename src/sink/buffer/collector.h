#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "sink/buffer/batch.h"
#include "sink/buffer/spare_vectors.h"
#include "sink/rows/context.h"

namespace starsink::sink {

/// Reads the row log, and gathers ended source transactions into a batch. Open transactions stay here, and move to a
/// spill file when they take too much of the buffer.
class Collector {
 public:
  Collector(Context& context, RowLog& log) : context_(context), log_(log) {}

  /// Reads the entries that the writer has published since the last call.
  void drain();
  /// Returns the current batch, and starts the next.
  std::unique_ptr<Batch> seal();
  /// Spills the open transactions if they hold three eighths of the buffer or more. Call it right after `seal`. Throws
  /// kIo if the disk fails.
  void spill_if_crowded();
  /// Keeps a finished batch's vectors for reuse.
  void recycle(Batch& finished);
  /// Forgets all open transactions.
  void abandon_open();

  Batch& filling() { return *filling_; }
  [[nodiscard]] const LogDictionary& dictionary() const { return dictionary_; }
  /// Of the filling batch and the open transactions.
  SeenAt oldest_row();
  /// Keeps rows from being adapted to the last schema change, which has not been made.
  void forget_last_change() { dictionary_.changes.back().table = nullptr; }
  /// Describes where each open transaction began, for a message.
  [[nodiscard]] std::vector<std::string> open_transactions() const;
  /// Whether an open transaction has a row for the table that passes the test. Deletes do not count.
  bool has_open_row(const SharedTable& table, const std::function<bool(const Entry&)>& test) const;

 private:
  static constexpr uint32_t kNoTable = UINT32_MAX;

  /// Like EntryRun, for a transaction that has no number yet.
  struct OpenRun {
    const Entry* first;
    uint32_t count;
    uint32_t table;  ///< The index of its table in `tables_`, or kNoTable for an event.
  };
  struct OpenTransaction {
    std::vector<OpenRun> runs;
    size_t spilled_runs = 0;  ///< How many runs at the start of `runs` are on disk.
    uint64_t first_place = 0;
    SeenAt first_seen;
    std::vector<size_t> blocks;  ///< Indexes into the filling batch's blocks.
    std::vector<std::shared_ptr<SpillFile>> spills;
    bool is_active = false;  ///< Its partition is in `active_`.

    void clear();
    /// Forgets the rows of one table.
    void drop_rows_of(uint32_t table);
  };
  struct FillingTable {
    SharedTable* shared = nullptr;
    std::vector<EntryRun> runs;  ///< For the filling batch.
    size_t last_size = 0;        ///< How many runs the previous batch had, which is the estimate for this one.
    uint32_t layout = 0;         ///< The layout of the first row in `runs`.
    bool mixed_layouts = false;
  };

  void take(const Entry& entry);
  void take_event(const Entry& entry);
  /// Adds an entry to its partition's open transaction.
  void hold(const Entry& entry, uint32_t table);
  void end_transaction(OpenTransaction& open);
  /// Updates `Batch::per_row_bounds` for a transaction with rows that ends at this entry.
  void note_per_row(const Entry& end);
  /// Adds a row that is in memory to the filling batch.
  void add(const OpenRun& rows);
  void spill(OpenTransaction& open);
  void release_idle_partitions();

  Context& context_;
  RowLog& log_;
  LogDictionary dictionary_;
  std::vector<uint32_t> table_of_layout_;
  std::unordered_map<const SharedTable*, uint32_t> table_indexes_;
  std::vector<FillingTable> tables_;
  std::vector<OpenTransaction> open_;  ///< By partition.
  SeenAt read_at_;                     ///< Of the entries that `drain` is reading.
  /// The oldest row in `open_`, or one that has moved from there to the filling batch. Unset if it must be looked up.
  std::optional<SeenAt> oldest_open_;
  /// The partitions that have had an open transaction since the last seal. The others take no time and hold no index.
  std::vector<uint32_t> active_;
  std::weak_ptr<SpillFile> spill_file_;
  SpareVectors<EntryRun> spare_runs_;
  bool per_row_ = false;  ///< Whether the filling batch's last transaction with rows was an independent record.
  std::unique_ptr<Batch> filling_ = std::make_unique<Batch>();
};

}  // namespace starsink::sink
