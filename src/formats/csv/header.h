#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/csv/fields.h"
#include "formats/decoder.h"

namespace starsink::formats {

/// A row, read as a header.
struct CsvHeader {
  CsvSyntax syntax;                ///< It has a delimiter.
  std::vector<std::string> names;  ///< Trimmed; empty for a column with no name. None if the row's quotes are wrong.
  std::vector<std::string> cells;  ///< The names as the row spells them, and not as the target does.
  bool all_quoted = false;
  bool padded = false;  ///< A space follows each delimiter.
  bool comment = false;
  bool after_gap = false;  ///< An empty row is above it.
  size_t rows_above = 0;
  std::string text;
};

/// Finds the header among the first rows of an input, and skips titles and comments above it. Its errors are kConfig.
class CsvHeaderFinder {
 public:
  enum class Result {
    kNotYet,
    kThisRow,
    kEarlierRow,  ///< An earlier row was the header, and this row is data.
  };

  /// The header is the first row that names the target's `known` columns. If there are none, it is the first row that
  /// is not plainly a title. With `sanitize`, no error quotes a row.
  CsvHeaderFinder(std::vector<std::string> known, const CsvSyntax& syntax, bool sanitize);

  [[nodiscard]] const CsvHeader& header() const { return best_.value(); }

  /// Takes the next row. `output` may be asked for the rows below it.
  Result examine(std::string_view row, uint64_t line, DecoderOutput& output);
  /// Uses the known columns, in order, as the header. `row` is the first data row, and shows the delimiter.
  void assume_no_header(std::string_view row);
  /// Call at the end of an input whose header was not found. Throws if it had data.
  void finish() const;

 private:
  [[nodiscard]] const std::string* known_column(std::string_view name) const;
  [[nodiscard]] size_t known_names(const CsvHeader& header) const;
  [[nodiscard]] CsvHeader read(std::string_view row, char delimiter) const;
  [[nodiscard]] CsvHeader read_best(std::string_view row) const;

  /// Whether a row without values is data below the header, and not a gap below a title.
  [[nodiscard]] bool is_row_of_nulls(std::string_view row) const;
  Result judge_by_names(CsvHeader row, DecoderOutput& output);
  /// Whether a first row that names only the first known column is the header all the same, with the others renamed.
  [[nodiscard]] bool has_new_names(const CsvHeader& row, DecoderOutput& output) const;
  Result judge_by_form(CsvHeader row, DecoderOutput& output);
  [[nodiscard]] bool is_title(const CsvHeader& row, const CsvHeader& below, DecoderOutput& output) const;
  [[nodiscard]] bool is_lone_title(const CsvHeader& row, const CsvHeader& below, DecoderOutput& output) const;
  /// Whether most of the rows below the current one have several values.
  [[nodiscard]] bool wider_rows_follow(DecoderOutput& output) const;
  /// Throws if the row that would be the header is more likely data.
  void check_names() const;
  [[noreturn]] void give_up() const;

  std::vector<std::string> known_;
  CsvSyntax syntax_;
  bool sanitize_;
  std::optional<CsvHeader> best_;
  std::string other_header_;    ///< The first skipped row that may be the header of another table.
  bool below_title_ = false;    ///< `best_` is directly below a title that is no comment.
  size_t widest_above_ = 0;     ///< The most values in a skipped row that may be data.
  bool numbers_above_ = false;  ///< A skipped row starts with a number.
  size_t rows_ = 0;
  uint64_t line_ = 0;
};

}  // namespace starsink::formats
