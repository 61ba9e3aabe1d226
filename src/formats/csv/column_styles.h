#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "change/source_type.h"
#include "formats/csv/row.h"

namespace starsink::formats {

/// Learns from the rows of one CSV input which columns hold numbers, and which decimal separator those have.
class ColumnStyles {
 public:
  ColumnStyles() = default;
  ColumnStyles(size_t columns, char delimiter, std::string_view null_text)
      : columns_(columns), delimiter_(delimiter), null_text_(null_text) {}

  /// Returns whether the meaning of a value in the row depends on `decimal_marks`, or may change them.
  bool learn(std::span<const CsvField> row);
  /// Whether any row has shown a decimal separator.
  [[nodiscard]] bool has_evidence() const;
  /// Whether a column has a number such as 1.200, and none that shows how to read it.
  [[nodiscard]] bool has_undecided_column() const;
  /// For each column, how to read a number such as 1.200. The column's other values decide, or else all columns'.
  [[nodiscard]] std::vector<DecimalMark> decimal_marks() const;
  /// Whether most of the column's values are numbers.
  [[nodiscard]] bool holds_numbers(size_t column) const { return columns_[column].holds_numbers(); }
  /// Whether the field cannot be a value of the column, because it is a word and all values are numbers or dates.
  [[nodiscard]] bool is_out_of_place(size_t column, const CsvField& field) const;

 private:
  struct Evidence {
    bool point = false;
    bool comma = false;
    bool possible_comma = false;  ///< Between commas, "1,5" is as likely a list.
  };
  struct Style {
    [[nodiscard]] bool holds_numbers() const { return numbers > words + other_figures; }

    uint64_t numbers = 0;
    uint64_t other_figures = 0;  ///< Values that start with a digit, such as dates.
    uint64_t words = 0;
    bool ambiguous = false;  ///< It has a number such as 1.200.
    Evidence decimals;
    Evidence groups;  ///< From values such as 1.234.567. They say nothing of other columns, as they may be codes.
  };

  bool learn_number(Style& style, std::string_view text) const;
  static DecimalMark mark_of(Evidence evidence);

  std::vector<Style> columns_;
  char delimiter_ = ',';
  std::string_view null_text_;
};

}  // namespace starsink::formats
