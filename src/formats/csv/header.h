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

/// Looks through the first rows of an input for its header, past titles and comments.
class CsvHeaderFinder {
 public:
  enum class Verdict {
    kNotYet,
    kThisRow,
    kEarlierRow,  ///< This row is data.
  };

  /// With `known` columns, the header is the first row that mostly names them. Without, it is told by its form.
  CsvHeaderFinder(std::vector<std::string> known, std::optional<char> delimiter);

  /// Throws kConfig once too many rows have passed.
  Verdict look_at(std::string_view row, uint64_t line);
  /// The input has ended. Throws kConfig if it had rows but no header.
  void finish() const;
  [[nodiscard]] const CsvHeader& header() const { return best_; }

  /// Takes a row as data, and the known columns in order as its header.
  void assume(std::string_view row);

 private:
  [[nodiscard]] CsvHeader read(std::string_view row, char delimiter) const;
  [[nodiscard]] CsvHeader read_best(std::string_view row) const;
  [[nodiscard]] const std::string* known_column(std::string_view name) const;
  [[nodiscard]] size_t known_names(const CsvHeader& header) const;
  Verdict judge_by_form(CsvHeader candidate, bool after_gap);
  [[noreturn]] void give_up() const;

  std::vector<std::string> known_;
  std::optional<char> delimiter_;
  CsvHeader best_;
  size_t rows_ = 0;
  uint64_t last_line_ = 0;
};

}  // namespace starsink::formats
