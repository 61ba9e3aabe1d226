#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/state/table_record.h"

namespace starsink::pipeline {

/// Stands for the name of a source column whose values no longer belong in the target. No real name is invalid UTF-8.
inline constexpr std::string_view kGoneColumn = "\xff";

/// What a row shows about its place among the steps.
struct RowSigns {
  std::vector<std::string> names;  ///< In the source's order.
  bool is_old_image = false;       ///< It may hold no more than the key.
  bool complete = false;           ///< A column that the row lacks is probably not in the source.
  uint64_t landmark = 0;           ///< A hash of the change and its place in the input.
};

/// The changes that a target's columns have followed, and the place among them that the input has reached. A rerun
/// reads old rows and statements again over a table that has the later names, and this translates them.
///
/// An epoch is the number of steps that came before a row.
class ColumnLineage {
 public:
  ColumnLineage() = default;
  explicit ColumnLineage(std::vector<ColumnStep> steps);

  [[nodiscard]] const std::vector<ColumnStep>& steps() const { return steps_; }
  /// The epoch of the last row that was dated, or the one after the last statement.
  [[nodiscard]] size_t epoch() const { return epoch_; }

  /// What a column of the current epoch is called now, or kGoneColumn if a rename has put another in its place.
  [[nodiscard]] std::string present_name(std::string_view name) const { return name_after(name, epoch_); }
  /// Likewise for a column that the target had at this `ColumnStep::time`. It is also gone if it has been dropped
  /// since.
  [[nodiscard]] std::string name_since(std::string_view name, uint64_t time) const;
  /// Whether a statement that the input is sure to repeat drops this column of the current epoch.
  [[nodiscard]] bool will_be_dropped(std::string_view name) const;
  /// Likewise, whether one adds the column that now has this name.
  [[nodiscard]] bool will_be_added(std::string_view present) const;
  /// Whether a column that was renamed from `former` is now called `present`, or anything at all if that is empty.
  [[nodiscard]] bool was_called(std::string_view former, std::string_view present = {}) const;
  /// The last step that names the column, or null.
  [[nodiscard]] const ColumnStep* last_step_of(std::string_view name) const;
  /// Whether this run began at a landmark, so that every row since has been dated correctly.
  [[nodiscard]] bool retraces() const { return retraces_ && sure_; }
  /// The landmark of the first row that this run has dated.
  [[nodiscard]] std::optional<uint64_t> first_row() const { return first_row_; }

  /// Moves to the epoch that a row is from. Returns whether the steps have changed and should be stored.
  bool date_row(const RowSigns& row);
  /// Moves to an epoch in which the source had this column, for a statement that is not among the steps.
  void date_statement(const std::string& column);
  /// Like `date_statement`, for one that adds a column.
  void date_addition();

  /// The index of the step that a statement repeats, if it is not new. `may_go_back` says that the input can repeat
  /// what this run has read.
  [[nodiscard]] std::optional<size_t> find(uint64_t stamp, bool may_go_back) const;
  /// Moves past a step that is read again. Returns false if this run has taken the rows before it for later ones, and
  /// so put their values in the wrong columns. Once the steps are stored, a run from the same row dates them correctly.
  bool pass(size_t step);
  /// Adds a new step, and moves past it.
  void append(ColumnStep step);
  /// Adds a step that another subtask or process has followed, without moving.
  void adopt(ColumnStep step) { steps_.push_back(std::move(step)); }
  /// Removes the last step, because the table has not followed it.
  void retract();

 private:
  enum class Presence { kUnknown, kPresent, kAbsent };
  struct Order {
    uint64_t sequence = 0;  ///< A hash of a row's names, in their order.
    uint64_t set = 0;       ///< The same in any order.
  };

  [[nodiscard]] std::string name_after(std::string_view name, size_t epoch) const;
  [[nodiscard]] Presence presence(std::string_view name, size_t epoch) const;
  [[nodiscard]] size_t misfit(const RowSigns& row, const std::set<std::string>& involved, size_t epoch) const;
  [[nodiscard]] std::vector<size_t> likely_epochs(const RowSigns& row) const;
  bool learn_order(const Order& order);

  std::vector<ColumnStep> steps_;
  size_t epoch_ = 0;
  size_t earliest_ = 0;  ///< The first epoch that the input can be in.
  bool sure_ = false;    ///< A statement or a landmark has fixed the epoch.
  bool retraces_ = false;
  std::optional<uint64_t> first_row_;
  std::optional<size_t> first_epoch_;           ///< The epoch of the first row, until its landmark is put in a step.
  std::map<std::string, std::string> guesses_;  ///< The present names that rows of an unsure epoch have been given.
  Order order_;                                 ///< Of the last row.
  bool statement_since_row_ = false;            ///< A new statement has come since then.
  std::optional<size_t> rename_since_row_;      ///< The index of a new step that renames, likewise.
};

}  // namespace starsink::pipeline
