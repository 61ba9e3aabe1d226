#include "formats/csv/column_styles.h"

#include <algorithm>

#include "base/text.h"
#include "change/written_number.h"

namespace starsink::formats {
namespace {

bool may_start_number(std::string_view text) {
  const char c = text.front();
  return is_digit(c) || c == '-' || c == '+' || c == '(' || c == '.' || c == ',' || text.starts_with("\u2212");
}

}  // namespace

bool ColumnStyles::learn(std::span<const CsvField> row) {
  bool matters = false;
  for (size_t i = 0; i < std::min(row.size(), columns_.size()); ++i) {
    std::string_view text = row[i].text;
    while (take_char(text, ' ')) {
    }
    if (text.empty()) continue;
    if (may_start_number(text)) {
      matters |= learn_number(columns_[i], text);
    } else if (text != null_text_) {
      ++columns_[i].words;
    }
  }
  return matters;
}

bool ColumnStyles::learn_number(Style& style, std::string_view text) const {
  // Integers, dates and most decimals are recognized without reading them.
  std::string_view rest = text;
  take_char(rest, '-');
  take_digits(rest);
  const bool has_point = take_char(rest, '.');
  const size_t decimals = take_digits(rest).size();
  if (rest.empty() && decimals != 3) {
    ++style.numbers;
    style.decimals.point |= has_point && decimals > 0;
    return false;
  }
  const bool is_date = rest.size() > 1 && (rest[0] == '-' || rest[0] == '/' || rest[0] == ':');
  const SeparatorShown shown = is_date ? SeparatorShown::kNone : separator_shown(text);
  const char separator = shown == SeparatorShown::kComma ? ',' : '.';
  if (is_date || (shown != SeparatorShown::kAmbiguous && !read_written_number(text, separator))) {
    ++style.other_figures;
    return false;
  }
  ++style.numbers;
  style.ambiguous |= shown == SeparatorShown::kAmbiguous;
  const size_t at = text.find(separator);
  Evidence& evidence = at == std::string_view::npos ? style.groups : style.decimals;
  if (shown == SeparatorShown::kPoint) evidence.point = true;
  if (shown == SeparatorShown::kComma) {
    std::string_view fraction = text.substr(at + 1);
    const bool certain = delimiter_ != ',' || contains(text, ".") || take_digits(fraction).size() == 2;
    (certain ? evidence.comma : evidence.possible_comma) = true;
  }
  return shown == SeparatorShown::kComma || shown == SeparatorShown::kAmbiguous;
}

bool ColumnStyles::has_evidence() const {
  return std::ranges::any_of(columns_, [](const Style& style) {
    return style.holds_numbers() && (style.decimals.point || style.decimals.comma);
  });
}

bool ColumnStyles::has_undecided_column() const {
  return std::ranges::any_of(columns_, [](const Style& style) {
    const bool shown = style.decimals.point || style.decimals.comma || style.groups.point || style.groups.comma;
    return style.ambiguous && style.holds_numbers() && !shown;
  });
}

DecimalMark ColumnStyles::mark_of(Evidence evidence) {
  if (evidence.comma) return evidence.point ? DecimalMark::kDisputed : DecimalMark::kComma;
  if (evidence.point) return DecimalMark::kPoint;
  return evidence.possible_comma ? DecimalMark::kDisputed : DecimalMark::kUnknown;
}

std::vector<DecimalMark> ColumnStyles::decimal_marks() const {
  const auto both = [](Evidence a, Evidence b) {
    return Evidence{a.point || b.point, a.comma || b.comma, a.possible_comma || b.possible_comma};
  };
  Evidence of_input;
  for (const Style& style : columns_) {
    if (style.holds_numbers()) of_input = both(of_input, style.decimals);
  }
  DecimalMark common = mark_of(of_input);
  // Spreadsheets write semicolons where the comma is taken for decimals.
  if (common == DecimalMark::kUnknown && delimiter_ == ';') common = DecimalMark::kDisputed;
  std::vector<DecimalMark> marks;
  for (const Style& style : columns_) {
    const DecimalMark own = mark_of(both(style.decimals, style.groups));
    const bool agrees = own == DecimalMark::kDisputed && !style.decimals.point && common == DecimalMark::kComma;
    marks.push_back(own == DecimalMark::kUnknown || agrees ? common : own);
  }
  return marks;
}

bool ColumnStyles::is_out_of_place(size_t column, const CsvField& field) const {
  const Style& style = columns_[column];
  const std::string_view text = trim(field.text);
  return style.words == 0 && style.numbers + style.other_figures > 0 && !text.empty() && !may_start_number(text);
}

}  // namespace starsink::formats
