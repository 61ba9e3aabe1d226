#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "change/change.h"

namespace starsink::pipeline {

/// How a row's shape differs from what its stream showed before. New columns are found against the target instead.
struct SchemaDrift {
  struct Retyped {
    SourceColumn column;
    SourceType was;
  };
  std::vector<Retyped> retyped;
  std::vector<std::string> dropped;
};

/// The columns that one ordered stream has shown a source table to have. Only such a column can be found dropped, so a
/// target column that the source never had is safe. Each stream has its own, as streams reach a change at their own
/// pace.
class SchemaHistory {
 public:
  /// `all_columns` is that of Change. If the stream `repeats` old rows, one that lacks a column which came later proves
  /// no drop.
  [[nodiscard]] SchemaDrift compare(const Shape& shape, bool all_columns, bool repeats) const;
  /// Rows that an earlier run stored are `skipped`. They need not be all that it stored, so they leave the history
  /// incomplete.
  void record(const Shape& shape, bool all_columns, bool skipped);
  /// Forgets what a DDL step has made untrue, so that the next row is not taken for a second change.
  void record(const Ddl& ddl);

  /// Whether rows or DDL have shown the column.
  [[nodiscard]] bool has(std::string_view column) const;
  /// Whether the source has no columns but these.
  [[nodiscard]] bool complete() const { return complete_; }
  /// Above 0, and rises whenever an answer above may have changed.
  [[nodiscard]] uint64_t version() const { return version_; }

 private:
  std::map<std::string, SourceColumn> columns_;  ///< By name in lower case.
  std::set<std::string> added_later_;            ///< Those that the first row lacked.
  std::set<std::string> declared_;               ///< Those that DDL has named.
  bool complete_ = false;
  uint64_t version_ = 1;
};

}  // namespace starsink::pipeline
