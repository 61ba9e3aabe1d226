#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "change/change.h"
#include "pipeline/schema/history.h"
#include "pipeline/state/table_mapping.h"

namespace starsink::pipeline {

/// The schema-change policy: decides which of a source's changes an existing target follows, and queues them with the
/// writer. Under `exception`, a change throws FatalDataError.
class Evolution {
 public:
  explicit Evolution(const TableMapping& mapping) : mapping_(mapping), target_(*mapping.target) {}

  void follow(const Ddl& ddl);
  /// `shape` is the one that showed the drift.
  void follow(const SchemaDrift& drift, const Shape& shape);
  void truncate(const Tags& tags);

  /// Adds the image's columns that the target lacks. Returns the indexes of those that must wait for a value that is
  /// not null, to infer a type from.
  std::vector<size_t> fit_columns(const Image& image);
  /// After a row was refused: widens the columns that are too narrow for it and may follow their source. False if
  /// there are none.
  bool widen_for(const Image& image);

 private:
  using ChangeType = config::SchemaChangeType;
  using Behavior = config::SchemaChangeBehavior;

  void add(const SourceColumn& column);
  bool add_inferred(const SourceColumn& column, Value value);
  void widen_at_first_sight(const Column& current, const SourceColumn& column);
  void retype(const SourceColumn& column);
  void rename(const std::string& from, const std::string& to);
  void drop(const std::string& name);
  void make_nullable(const std::string& name);
  void refuse_unsupported(const std::string& statement);
  /// The type that a column may be widened to for a value: of undeclared type, and of a declared one.
  std::optional<ColumnType> type_inferred(const Column& current, const SourceColumn& column, Value value) const;
  std::optional<ColumnType> type_needed(const Column& current, const SourceColumn& column, Value value) const;

  [[nodiscard]] const Column* find(std::string_view name) const;
  [[nodiscard]] Behavior behavior() const { return mapping_.policy().schema_change_behavior; }
  [[nodiscard]] bool merged() const;
  /// Whether the target keeps what its source takes away.
  [[nodiscard]] bool keeps_columns() const;
  /// Whether such a change is applied. Says nothing, and does not throw.
  [[nodiscard]] bool applies(ChangeType type) const;
  /// The same for a change that the source has made, which `what` puts into words; if not, it warns or throws.
  bool permits(ChangeType type, const std::string& what);
  bool permits_emptying(ChangeType type, const std::string& what);
  /// False if `try_evolve` forgave its failure.
  bool apply(const SchemaChange& change);
  void warn(std::string_view message);

  const TableMapping& mapping_;
  Target& target_;
};

}  // namespace starsink::pipeline
