#include "formats/csv/totals.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string_view>

#include "base/text.h"
#include "change/written_number.h"

namespace starsink::formats {
namespace {

/// The row's number for one of `ColumnSums::sums_`, or 0 if it has none.
double figure_for_sum(std::span<const CsvField> row, size_t sum) {
  const std::string_view text = trim(row[sum / 2].text);
  double figure = 0;
  if (text.empty() || is_letter(text.front())) return figure;
  if (const auto digits = read_written_number(text, sum % 2 == 0 ? '.' : ','))
    std::from_chars(digits->data(), digits->data() + digits->size(), figure);
  return figure;
}

/// A spreadsheet adds up its values before it rounds them for the file.
bool is_near_sum(double figure, double sum) {
  constexpr double kRounding = 0.001;
  return std::abs(figure - sum) < kRounding * std::abs(figure);
}

}  // namespace

std::optional<size_t> place_of_total_label(std::span<const CsvField> row) {
  constexpr std::array<std::string_view, 12> kLabels = {"total",  "totals", "grand total", "subtotal", "sum",  "summe",
                                                        "gesamt", "totale", "totaal",      "Итого",    "合计", "合計"};
  const auto label = std::ranges::find_if(row, [](const CsvField& field) { return !field.text.empty(); });
  if (label == row.end() || is_digit(label->text.front())) return std::nullopt;
  const std::string_view word = trim(label->text.substr(0, label->text.size() - (label->text.ends_with(':') ? 1 : 0)));
  const auto is_word = [&](std::string_view known) { return equals_ignoring_case(word, known); };
  const auto has_letter = [](const CsvField& field) { return std::ranges::any_of(field.text, is_letter); };
  if (std::ranges::none_of(kLabels, is_word) || std::any_of(label + 1, row.end(), has_letter)) return std::nullopt;
  return label - row.begin();
}

bool ColumnSums::is_totals(std::span<const CsvField> row) {
  const size_t count = 2 * row.size();
  if (sums_.size() < count) sums_.resize(count);
  for (size_t i = place_of_total_label(row) ? 0 : count; i < count; ++i) {
    const double figure = figure_for_sum(row, i);
    if (!is_near_sum(figure, sums_[i].all) && !is_near_sum(figure, sums_[i].since_totals)) continue;
    for (Sum& sum : sums_) sum.since_totals = 0;
    return true;
  }
  for (size_t i = 0; i < count; ++i) {
    const double figure = figure_for_sum(row, i);
    sums_[i].all += figure;
    sums_[i].since_totals += figure;
  }
  return false;
}

}  // namespace starsink::formats
