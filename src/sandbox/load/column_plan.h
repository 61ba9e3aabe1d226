#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sandbox/data/store.h"
#include "sandbox/http.h"

namespace starsink::sandbox {

enum class RowFormat : std::uint8_t { kJson, kCsv, kInsert };

/// Where each column of a table gets its value in one load, by the `columns`, `partial_update` and `merge_condition`
/// headers.
struct ColumnPlan {
  /// With neither, the column gets its default.
  struct Input {
    std::optional<std::size_t> field;
    std::optional<std::size_t> computed;  ///< In `expressions`. It wins over a field that has the column's name.

    bool listed() const { return field || computed; }
  };

  std::vector<std::string> field_names;  ///< What a record is split into. A name that is no column is only scratch.
  std::vector<Input> inputs;             ///< One for each column.
  Input operation;                       ///< Of `__op`.
  std::vector<std::string> expressions;  ///< In SQLite's dialect, with the fields' texts as parameters.
  bool partial = false;
  std::optional<std::size_t> condition;

  /// Throws Error, in the server's words, for a plan that the server refuses.
  static ColumnPlan make(const Store& store, const Table& table, const Headers& headers, RowFormat format);
};

}  // namespace starsink::sandbox
