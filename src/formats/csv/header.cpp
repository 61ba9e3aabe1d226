#include "formats/csv/header.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "starsink/error.h"

namespace starsink::formats {
namespace {

constexpr size_t kMaxRowsAboveHeader = 50;

size_t named_cells(const CsvHeader& header) {
  return header.names.size() - static_cast<size_t>(std::ranges::count(header.names, ""));
}

bool looks_like_header(const CsvHeader& header) {
  const auto is_value = [](const std::string& name) { return parse_number<double>(name) && is_digit(name.back()); };
  return named_cells(header) * 2 > header.names.size() && std::ranges::none_of(header.names, is_value);
}

bool is_comment_row(std::string_view row) {
  return row.starts_with("# ") || row.starts_with("//") || row.starts_with("/*") || row.starts_with("-- ") ||
         row.starts_with(" *");
}

}  // namespace

CsvHeaderFinder::CsvHeaderFinder(std::vector<std::string> known, std::optional<char> delimiter)
    : known_(std::move(known)), delimiter_(delimiter) {}

const std::string* CsvHeaderFinder::known_column(std::string_view name) const {
  std::string joined(name);
  std::ranges::replace(joined, ' ', '_');
  for (const std::string_view spelling : {name, std::string_view(joined)}) {
    const auto found =
        std::ranges::find_if(known_, [&](auto& column) { return equals_ignoring_case(column, spelling); });
    if (found != known_.end()) return &*found;
  }
  return nullptr;
}

size_t CsvHeaderFinder::known_names(const CsvHeader& header) const {
  return static_cast<size_t>(
      std::ranges::count_if(header.names, [&](auto& name) { return known_column(name) != nullptr; }));
}

CsvHeader CsvHeaderFinder::read(std::string_view row, char delimiter) const {
  CsvHeader header{.dialect = {delimiter}, .rows_above = rows_};
  std::vector<CsvField> fields;
  if (!split_csv(row, header.dialect, fields)) return header;
  std::string buffer;
  for (const auto& field : fields) {
    const std::string_view name = trim(field.value(buffer));
    const std::string* column = known_column(name);
    header.names.emplace_back(column ? *column : name);
  }
  header.all_quoted = std::ranges::all_of(fields, &CsvField::quoted);
  header.dialect.space_after_delimiter =
      fields.size() > 1 && std::all_of(fields.begin() + 1, fields.end(), [](const CsvField& field) {
        return field.quoted ? field.text.data()[-2] == ' ' : field.text.starts_with(' ');
      });
  return header;
}

CsvHeader CsvHeaderFinder::read_best(std::string_view row) const {
  CsvHeader best = read(row, delimiter_.value_or(','));
  if (delimiter_) return best;
  const auto merit = [&](const CsvHeader& header) { return std::pair(known_names(header), header.names.size()); };
  for (const char delimiter : {';', '\t', '|'}) {
    if (CsvHeader other = read(row, delimiter); merit(other) > merit(best)) best = std::move(other);
  }
  return best;
}

CsvHeaderFinder::Result CsvHeaderFinder::examine(std::string_view row, uint64_t line) {
  const bool after_gap = line > std::exchange(last_line_, line) + 1;
  constexpr std::string_view kSeparatorLine = "sep=";
  if (rows_ == 0 && row.size() == kSeparatorLine.size() + 1 && to_lower(row).starts_with(kSeparatorLine)) {
    delimiter_ = delimiter_.value_or(row.back());
    return Result::kNotYet;
  }
  if (rows_ > kMaxRowsAboveHeader) give_up();
  CsvHeader candidate = read_best(row);
  ++rows_;
  if (known_.empty()) {
    if (best_.names.empty() && is_comment_row(row)) return Result::kNotYet;
    return judge_by_form(std::move(candidate), after_gap);
  }
  // A title or a "name,value" line may hold one column's name by chance.
  const size_t matches = known_names(candidate);
  const bool whole_row = matches == named_cells(candidate) && named_cells(candidate) * 2 >= candidate.names.size() &&
                         (matches > 1 || known_.size() == 1 || rows_ == 1);
  if (matches == 0 || (!whole_row && matches < std::min<size_t>(known_.size(), 2))) return Result::kNotYet;
  best_ = std::move(candidate);
  return Result::kThisRow;
}

/// A row of names is the header once the next row fits under it. It was a title if a wider row of names follows.
CsvHeaderFinder::Result CsvHeaderFinder::judge_by_form(CsvHeader candidate, bool after_gap) {
  if (!best_.names.empty()) {
    const size_t width = named_cells(best_);
    const size_t wider_than = width == 1 || after_gap ? width : width + 1;
    const bool replaces = looks_like_header(candidate) && named_cells(candidate) > wider_than;
    const bool under_title = width == 1 && (after_gap || candidate.names.size() > 1);
    if (!replaces && !under_title) return Result::kEarlierRow;
  }
  best_ = looks_like_header(candidate) ? std::move(candidate) : CsvHeader{};
  return Result::kNotYet;
}

void CsvHeaderFinder::assume_no_header(std::string_view row) {
  if (known_.empty()) {
    throw Error(ErrorKind::kConfig, "CSV with no header takes its columns from the target table, so create that first");
  }
  best_ = {.dialect = {read_best(row).dialect.delimiter}, .names = known_};
}

void CsvHeaderFinder::finish() const {
  // A row of names with no row below it may be data, so it counts as a header only if it is the only row.
  if (rows_ > (best_.names.empty() ? 0 : 1)) give_up();
}

void CsvHeaderFinder::give_up() const {
  const std::string sought =
      known_.empty() ? "a row of column names with data below it"
                     : fmt::format("a row that names the table's columns ({})", printable(join(known_, ", ")));
  throw Error(
      ErrorKind::kConfig,
      fmt::format(
          "the CSV input has no header: its first {} rows do not hold {}; add one, or set source.csv.header to false",
          rows_, sought));
}

}  // namespace starsink::formats
