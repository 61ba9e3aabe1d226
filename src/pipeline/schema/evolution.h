#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/assertion.h"
#include "pipeline/schema/history.h"
#include "pipeline/state/subtask.h"

namespace starsink::pipeline {

/// Decides which schema changes of a source table are applied to an existing target, and queues them with the writer.
/// If `pipeline.schema.change.behavior` is `exception`, a schema change throws FatalDataError.
class Evolution {
 public:
  explicit Evolution(const TableMapping& mapping) : mapping_(mapping) { STARSINK_ASSERT(target_.table); }

  void follow(const Ddl& ddl);
  /// `image` is the row that showed the drift.
  void follow(const SchemaDrift& drift, const Image& image);
  void truncate(const Tags& tags);

  /// Adds the image's columns that the target lacks, and widens those whose declared type needs it. Returns the indexes
  /// of the columns that cannot be added yet, because a type cannot be inferred from a null.
  std::vector<size_t> add_new_columns(const Image& image);
  /// Widens the columns that are too narrow for a refused row, where that is allowed. Returns whether it widened any.
  bool widen_for(const Image& image);

 private:
  using ChangeType = config::SchemaChangeType;
  using Behavior = config::SchemaChangeBehavior;

  void add(const SourceColumn& column, Value first = {});
  /// Returns false if the column must wait for a value that is not null.
  bool add_inferred(const SourceColumn& column, Value value);
  void widen_to_declared_type(const Column& current, const SourceColumn& column);
  void retype(const SourceColumn& column);
  void rename(const std::string& from, const std::string& to);
  void drop(const std::string& name);
  void make_nullable(const std::string& name);
  void refuse_unsupported(const std::string& statement);
  /// These return the type to which the column may be widened so that it holds the value, if there is one.
  std::optional<ColumnType> wider_inferred_type(const Column& current, const SourceColumn& column, Value value) const;
  std::optional<ColumnType> wider_declared_type(const Column& current, const SourceColumn& column, Value value) const;

  [[nodiscard]] const Column* find(std::string_view name) const;
  [[nodiscard]] bool has_other_sources() const { return job_.has_other_sources(mapping_.source, target_.name); }
  /// Whether the target keeps a column that the source drops or renames.
  [[nodiscard]] bool keeps_columns() const;
  /// Whether the settings allow this type of change.
  [[nodiscard]] bool allows(ChangeType type) const;
  /// Like `allows`, but warns or throws if the answer is no. `what` completes the sentence "source table T ...".
  bool check_allowed(ChangeType type, const std::string& what);
  /// Like `check_allowed`, for a change that removes all rows. It is skipped if the target has other sources too.
  bool check_emptying_allowed(ChangeType type, const std::string& what);
  /// Returns false if the change is impossible and the behavior is `try_evolve`.
  bool apply(const SchemaChange& change);
  void warn(std::string_view message);

  const TableMapping& mapping_;
  Target& target_ = *mapping_.target;
  Subtask& subtask_ = mapping_.subtask;
  JobState& job_ = subtask_.job;
  const Behavior behavior_ = mapping_.policy().schema_change_behavior;
};

}  // namespace starsink::pipeline
