#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sink/bodies/row_rewriter.h"
#include "sink/buffer/spare_vectors.h"
#include "sink/protocol/load.h"

namespace starsink::sink {

/// What the loads of one attempt have in common.
struct LoadResources {
  Session& session;
  Deduplicator& deduplicator;
  const LogDictionary& dictionary;
  SpareVectors<std::string_view>& spare_pieces;
  std::function<void()> trim;  ///< Releases the memory of spilled rows that have been read.
  size_t copy_budget = 0;      ///< The size limit of a body that is copied or read from a spill file.
  bool spilled = false;
};

/// Turns one table's rows from a range of source transactions into request bodies. Where it can, a body points into the
/// buffer and copies nothing.
class TableLoad final : public Load {
 public:
  /// `runs` is a non-empty part of `rows`.
  TableLoad(const TableRows& rows, std::span<const EntryRun> runs, const SchemaRef& schema,
            const LoadResources& resources, bool may_carry_numbers);

  Task<starrocks::Body> next_body() override;

  /// Restarts the load with only the selected rows from index `first` up to, but not including, `end`.
  void rewind(size_t first, size_t end);
  /// Whether a row would lose its stored AUTO_INCREMENT number, if the load did not carry the numbers.
  Task<bool> has_number_at_stake();
  /// In row order; see `RowRewriter::find_rowless_updates`.
  Task<std::vector<BadRow>> find_rowless_updates();
  /// Builds the rows as they will be once the table has been truncated.
  void assume_empty_table() { plan_.table_is_empty = true; }
  /// The `index`th selected row.
  [[nodiscard]] const Entry& selected_row(size_t index) const;

  [[nodiscard]] SharedTable& target() const { return plan_.table; }
  [[nodiscard]] const TableName& name() const { return plan_.table.name; }
  [[nodiscard]] const Selection& selection() const { return selection_; }
  [[nodiscard]] bool carries_numbers() const { return plan_.carries_numbers; }
  [[nodiscard]] TxnNumber last_transaction() const { return runs_.back().txn; }
  [[nodiscard]] uint64_t bytes() const { return bytes_; }
  [[nodiscard]] std::optional<BadRow> bad_row() const { return rewriter_ ? rewriter_->bad_row : std::nullopt; }

 private:
  [[nodiscard]] RowCursor cursor_at(size_t selected_index) const;
  [[nodiscard]] bool has_rows_left() const { return rows_left_ > 0 || (rewriter_ && rewriter_->is_writing()); }
  size_t gather(size_t budget, bool& at_large_row);
  Task<size_t> fill_body(size_t budget);

  const LoadResources& resources_;
  std::span<const EntryRun> runs_;
  Selection selection_;
  LoadPlan plan_;
  std::optional<RowRewriter> rewriter_;
  RowCursor cursor_;
  size_t rows_left_;
  // Where the last `rewind` began. A search for bad rows goes on from there.
  RowCursor rewound_{runs_};
  size_t rewound_index_ = 0;
  uint64_t bytes_ = 0;
  std::vector<std::string_view> pieces_;
  std::string built_;                      ///< Rewritten rows, or the compressed body.
  std::deque<std::string> queued_bodies_;  ///< Bodies of rewritten rows that wait behind a large row.
};

}  // namespace starsink::sink
