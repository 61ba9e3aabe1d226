#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "config/table_pattern.h"
#include "starsink/config.h"
#include "starsink/schema.h"

namespace starsink::config {

/// Throws kConfig if the `name` of a `tables` entry is too long for a table's, and is no valid pattern either.
void check_entry_name(std::string_view name);

/// The entries of `tables`, with their names compiled. It is safe to share between threads. Its calls run regular
/// expressions, so make them once for each table, and never for each row.
class TableEntries {
 public:
  /// `config` must outlive this object.
  explicit TableEntries(const Config& config);

  /// Returns, in rising order, the numbers of the entries whose name is `id` itself, or a pattern that matches it.
  [[nodiscard]] std::vector<size_t> naming(std::string_view id, bool any_case = false) const;
  /// The numbers of the entries whose name is that of one table.
  [[nodiscard]] const std::vector<size_t>& plain() const { return plain_; }

  /// Merges the entries that match `table`: each setting comes from the first entry that has it, and excluded columns
  /// from all.
  [[nodiscard]] TableSettings settings_of(const TableName& table, bool any_case = false) const;
  /// Does the same for the binary's part of the entries. `settings` must be those that the Config is a part of.
  [[nodiscard]] PipelineTableSettings pipeline_settings_of(const Settings& settings, const TableName& table,
                                                           bool any_case = false) const;

 private:
  const std::vector<TableSettings>& entries_;
  std::multimap<std::string, size_t> by_name_;  ///< The keys are in lower case.
  std::vector<size_t> plain_;
  std::vector<size_t> patterned_;  ///< The entry of each pattern in the two lists.
  PatternList same_case_;
  PatternList any_case_;
};

/// Whether `include-columns` and `exclude-columns` keep a column. Letter case is ignored.
bool takes_column(const TableSettings& settings, std::string_view column);

/// Whether the server compares a column's values to decide what it stores. That holds for a key by which rows replace
/// or merge with each other, for the merge condition, and for a MIN or MAX column.
bool orders_rows(const TableSettings& settings, const TableSchema& schema, size_t column);

}  // namespace starsink::config
