#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/csv/fields.h"

namespace starsink::formats {

struct CsvHeader {
  CsvDialect dialect;
  std::vector<std::string> names;  ///< Trimmed; empty for a column with no name.
  bool all_quoted = false;
  size_t rows_above = 0;
};

/// Finds the header among the first rows of an input, and skips titles and comments above it.
class CsvHeaderFinder {
 public:
  enum class Result {
    kNotYet,
    kThisRow,
    kEarlierRow,  ///< An earlier row was the header, and this row is data.
  };

  /// The header is the first row that names the target's `known` columns or, if there are none, that looks like names.
  CsvHeaderFinder(std::vector<std::string> known, std::optional<char> delimiter);

  /// Takes the next row. Throws kConfig after too many rows without a header.
  Result examine(std::string_view row, uint64_t line);
  /// Call at the end of the input. Throws kConfig if it had rows but no header.
  void finish() const;
  [[nodiscard]] const CsvHeader& header() const { return best_; }

  /// Uses the known columns, in order, as the header. `row` is the first data row, and shows the delimiter.
  void assume_no_header(std::string_view row);

 private:
  [[nodiscard]] CsvHeader read(std::string_view row, char delimiter) const;
  [[nodiscard]] CsvHeader read_best(std::string_view row) const;
  [[nodiscard]] const std::string* known_column(std::string_view name) const;
  [[nodiscard]] size_t known_names(const CsvHeader& header) const;
  Result judge_by_form(CsvHeader candidate, bool after_gap);
  [[noreturn]] void give_up() const;

  std::vector<std::string> known_;
  std::optional<char> delimiter_;
  CsvHeader best_;
  size_t rows_ = 0;
  uint64_t last_line_ = 0;
};

}  // namespace starsink::formats
