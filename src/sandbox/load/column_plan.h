#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sandbox/data/store.h"
#include "sandbox/http.h"

namespace starsink::sandbox {

enum class RowFormat : std::uint8_t { kJson, kCsv, kInsert };

/// Says where each column of a table gets its value in one load. It follows from the headers `columns`,
/// `partial_update` and `merge_condition`.
struct ColumnPlan {
  /// The input of one column. If neither member is set, the column gets its default.
  struct Input {
    std::optional<std::size_t> field;
    std::optional<std::size_t> computed;  ///< An index into `expressions`. It takes precedence over `field`.

    bool listed() const { return field || computed; }
  };

  /// The fields of an input record. A field that names no column serves only as input to expressions.
  std::vector<std::string> field_names;
  std::vector<Input> inputs;  ///< One for each column.
  Input operation;            ///< The input of `__op`, which marks a row as an upsert or a delete.
  /// The mappings of `columns` in SQLite's dialect. Their parameters are the fields, as text.
  std::vector<std::string> expressions;
  bool partial = false;
  std::optional<std::size_t> condition;

  /// Throws Error, with the server's message, if the server would refuse these headers.
  static ColumnPlan make(const Store& store, const Table& table, const Headers& headers, RowFormat format);
};

}  // namespace starsink::sandbox
