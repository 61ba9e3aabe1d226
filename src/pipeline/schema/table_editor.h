#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/assertion.h"
#include "pipeline/schema/statement_stop.h"
#include "pipeline/state/subtask.h"

namespace starsink::pipeline {

/// What the classes that follow a source's schema changes have in common: they ask whether the settings allow a change
/// to an existing target, and make it. If `pipeline.schema.change.behavior` is `exception`, asking throws
/// FatalDataError.
class TableEditor {
 public:
  explicit TableEditor(const TableMapping& mapping) : mapping_(mapping) { STARSINK_ASSERT(target_.table); }

  /// Values as JSON text, by the index of their column in the target.
  using Cells = std::map<size_t, std::string>;

 protected:
  using ChangeType = config::SchemaChangeType;
  using Behavior = config::SchemaChangeBehavior;

  /// Returns words such as "dropped column 'a'".
  static std::string about_column(std::string_view action, std::string_view column);

  /// The pointer is valid until the next change to the table.
  [[nodiscard]] const Column* find(std::string_view name) const;
  [[nodiscard]] bool has_other_sources() const { return job_.has_other_sources(mapping_.source, target_.name); }
  /// Whether the table has a row, or one with a value in this column, once the ended transactions are stored. The
  /// answer is yes if the account may not look.
  bool holds_values(std::string_view column = {});
  /// Likewise, but the answer is also yes if an open transaction has a row for the table.
  bool may_hold_values(std::string_view column = {});
  /// Like `holds_values`, whether it has a row with these values. The answer is no if the account may not look.
  bool holds_row(const Cells& cells);
  /// The value as the column would store it, or nullopt if it does not fit.
  [[nodiscard]] std::optional<std::string> stored_form(const SourceType& type, Value value, const Column& column) const;
  /// The image's values in the target's comparable columns, without those that are long or do not fit.
  [[nodiscard]] Cells comparable_cells(const Image& image) const;
  /// Those of the target's key, or none if it has no key or the image lacks a part of it.
  [[nodiscard]] Cells key_of(const Image& image) const;

  /// Whether the target is to hold what the source holds, as it does by default and under `evolve` and `try_evolve`.
  [[nodiscard]] bool mirrors_source() const;
  /// Whether the settings say to keep a column that the source drops or renames.
  [[nodiscard]] bool keeps_columns() const;
  /// Whether the settings allow this type of change.
  [[nodiscard]] bool allows(ChangeType type) const;
  /// Like `allows`, but warns or throws if the answer is no. `what` completes the sentence "source table T ...".
  bool check_allowed(ChangeType type, const std::string& what);
  /// Names the setting that rules this type of change out. It completes a sentence.
  [[nodiscard]] std::string why_not_allowed(ChangeType type) const;

  /// Throws BadName if it is known that the table cannot get this column, unless the behavior is `try_evolve`.
  void demand_addable(const std::string& column) const;
  /// Makes or queues the change. If it is impossible, returns false under `try_evolve` or for a statement in
  /// `skip-statements`, and otherwise throws.
  bool apply(const SchemaChange& change);
  /// Like `apply`, also for a name that a renamed column once had.
  bool add_column(Column column);
  void make_nullable(const std::string& name);
  /// Waits until the queued changes have been made.
  void finish_changes();
  /// Stores the lineage in the table's record. Returns false if the account or the settings do not allow that.
  bool store_lineage(const std::vector<RenameColumn>& unfinished = {});
  /// Adds a new step to the lineage, and stores it.
  void record(ColumnStep step);
  /// If the lineage has a step with this stamp, moves past it and returns true.
  bool pass_if_repeated(uint64_t stamp);

  /// Stops the run, because the target would go wrong. Under `try_evolve`, or at a statement in
  /// `skip-statements`, it warns instead. `what` is as above.
  void refuse(const std::string& what, std::string_view remedy, Repair repair = Repair::kKeepsRows);
  void warn(std::string_view message);

  const TableMapping& mapping_;
  Target& target_ = *mapping_.target;
  ColumnLineage& lineage_ = target_.lineage;
  Subtask& subtask_ = mapping_.subtask;
  JobState& job_ = subtask_.job;
  const Behavior behavior_ = mapping_.policy().schema_change_behavior;

 private:
  [[nodiscard]] std::optional<Error> known_refusal(const SchemaChange& change) const;
  [[nodiscard]] bool needs_outcome(const SchemaChange& change) const;
  std::optional<Error> attempt(const SchemaChange& change);
};

}  // namespace starsink::pipeline
