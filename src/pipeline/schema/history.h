#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "change/change.h"

namespace starsink::pipeline {

/// How a row's columns differ from those of earlier rows.
struct SchemaDrift {
  struct Retyped {
    SourceColumn column;
    SourceType was;
    bool is_old_type = false;  ///< The column has had this type before, so the row may be one that was sent again.
  };
  /// A column that earlier rows had and this one lacks.
  struct Missing {
    std::string name;
    bool gone = false;  ///< The row proves that the source no longer has it.
    /// The columns that have appeared in rows that lacked it, of which one may be the same under a new name.
    std::vector<std::string> successors;
    bool moved = false;  ///< The row has the name after all, but in a later place, so it is another column's.
  };

  bool is_first = false;     ///< There are no earlier rows to compare with.
  bool all_columns = false;  ///< The row has every column that the source table has had and still has.
  std::vector<SourceColumn> added;
  std::vector<Retyped> retyped;
  std::vector<Missing> missing;
};

/// The columns that one partition's rows and DDL have shown a source table to have. Only such a column can count as
/// dropped, so a target column that the source never had is left alone. Each partition has its own history, because
/// partitions reach a schema change at different times.
class SchemaHistory {
 public:
  /// `all_columns` is that of Change. If old rows can repeat, a column that was added after the first row never counts
  /// as gone, unless another takes its place.
  [[nodiscard]] SchemaDrift compare(const Shape& shape, bool all_columns, const ChangeTraits& traits) const;
  /// `skipped` says that an earlier run stored the row. That run may have seen later columns too, so such a row leaves
  /// the history incomplete.
  void record(const Shape& shape, bool all_columns, bool skipped);
  /// Forgets the columns that the statement changes, so that the next row does not look like a second schema change.
  void record(const Ddl& ddl);

  /// Whether rows or DDL have shown the column.
  [[nodiscard]] bool has(std::string_view column) const;
  /// Whether DDL has shown that the source has no such column.
  [[nodiscard]] bool lacks(std::string_view column) const;
  /// The type that the last row with this column gave it.
  [[nodiscard]] std::optional<SourceType> type_of(std::string_view column) const;
  /// Whether the history has every column of the source table.
  [[nodiscard]] bool complete() const { return complete_; }
  /// Starts at 1, and rises whenever the history changes.
  [[nodiscard]] uint64_t version() const { return version_; }

 private:
  [[nodiscard]] std::vector<std::string> new_names(const Shape& shape) const;
  /// The columns of a whole row that stand after one which they used to precede.
  [[nodiscard]] std::vector<std::string> moved_names(const Shape& shape) const;
  void forget(const std::string& column);

  // The keys are names in lower case.
  std::map<std::string, SourceColumn> columns_;
  std::set<std::string> added_later_;                           ///< The columns that the first row lacked.
  std::set<std::string> declared_;                              ///< The columns that DDL has named.
  std::set<std::string> removed_;                               ///< The names that DDL has dropped or renamed.
  std::map<std::string, std::vector<std::string>> successors_;  ///< See `SchemaDrift::Missing`.
  std::map<std::string, SourceType> former_types_;
  std::map<std::string, size_t> places_;         ///< In the last row that had all columns.
  std::map<std::string, size_t> former_places_;  ///< Before they last changed.
  bool created_ = false;                         ///< `declared_` began with the table's CREATE TABLE.
  bool complete_ = false;
  uint64_t version_ = 1;
};

}  // namespace starsink::pipeline
