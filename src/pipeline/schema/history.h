#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "change/change.h"

namespace starsink::pipeline {

/// How a row's columns differ from those of earlier rows. New columns are found by comparing with the target instead.
struct SchemaDrift {
  struct Retyped {
    SourceColumn column;
    SourceType was;
  };
  std::vector<Retyped> retyped;
  std::vector<std::string> dropped;
};

/// The columns that one partition's rows and DDL have shown a source table to have. Only such a column can count as
/// dropped, so a target column that the source never had is left alone. Each partition has its own history, because
/// partitions reach a schema change at different times.
class SchemaHistory {
 public:
  /// `all_columns` and `repeats` are those of Change and ChangeTraits. If old rows can repeat, a column that was added
  /// after the first row never counts as dropped.
  [[nodiscard]] SchemaDrift compare(const Shape& shape, bool all_columns, bool repeats) const;
  /// `skipped` says that an earlier run stored the row. That run may have seen later columns too, so such a row leaves
  /// the history incomplete.
  void record(const Shape& shape, bool all_columns, bool skipped);
  /// Forgets the columns that the statement changes, so that the next row does not look like a second schema change.
  void record(const Ddl& ddl);

  /// Whether rows or DDL have shown the column.
  [[nodiscard]] bool has(std::string_view column) const;
  /// Whether the history has every column of the source table.
  [[nodiscard]] bool complete() const { return complete_; }
  /// Starts at 1, and rises whenever the history changes.
  [[nodiscard]] uint64_t version() const { return version_; }

 private:
  std::map<std::string, SourceColumn> columns_;  ///< By name in lower case.
  std::set<std::string> added_later_;            ///< The columns that the first row lacked.
  std::set<std::string> declared_;               ///< The columns that DDL has named.
  bool complete_ = false;
  uint64_t version_ = 1;
};

}  // namespace starsink::pipeline
