#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "sink/bodies/deduplicator.h"
#include "starrocks/client.h"

namespace starsink::sink {

/// The columns of one table's load, which the server fixes with its first request.
struct LoadPlan {
  struct LayoutPlan {
    /// By a row's quoted key: its column in the table as it is now. A dropped column has none.
    std::unordered_map<std::string, size_t> columns;
    /// The quoted keys of columns that the table has lost to somebody else's DDL. No row may give one.
    std::vector<std::string> lost;
    bool exact = false;              ///< As `RowLayout::exact`: its updates gave every column that their writer knew.
    bool updates_are_whole = false;  ///< They give every column of this load too, and so build on no other row.
    bool upserts_verbatim = false;
    bool removes_verbatim = false;
  };

  LoadPlan(const TableRows& rows, std::span<const EntryRun> runs, SchemaRef current, const Selection& selection,
           const LogDictionary& dictionary, const std::function<void()>& trim, const Config& config);

  /// Whether the row's text can be sent as it was written.
  [[nodiscard]] bool verbatim(const Entry& row) const;
  /// Whether the row leaves columns to an earlier row of its key, or to the stored one.
  [[nodiscard]] bool builds_on_another(const Entry& row) const;
  [[nodiscard]] starrocks::Headers headers(const Config& config) const;

  SharedTable& table;
  SchemaRef schema;
  std::vector<bool> listed;  ///< By column: whether the load names it.
  std::unordered_map<uint32_t, LayoutPlan> layouts;
  std::vector<std::string> computed;  ///< The terms of the `columns` header for the table's load expressions.
  bool all_verbatim = true;

 private:
  void list_inputs_of_expressions();
};

}  // namespace starsink::sink
