#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "formats/csv/row.h"

namespace starsink::formats {

/// If the row has the form of a spreadsheet's totals, a label and after it only figures, returns the label's place.
std::optional<size_t> place_of_total_label(std::span<const CsvField> row);

/// Adds up the columns of an input, to tell its totals from data with a code such as SUM.
class ColumnSums {
 public:
  /// Takes the next row. Returns whether it has that form, and a figure that is the sum of all rows above it, or of
  /// those since the last such row.
  bool is_totals(std::span<const CsvField> row);

 private:
  struct Sum {
    double all = 0;
    double since_totals = 0;
  };

  std::vector<Sum> sums_;  ///< Two for each column: as read with a decimal point, and with a decimal comma.
};

}  // namespace starsink::formats
