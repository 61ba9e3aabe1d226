#include "formats/csv/header.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/exact_number.h"
#include "base/text.h"
#include "formats/csv/row.h"

namespace starsink::formats {
namespace {

constexpr size_t kMaxRowsAboveHeader = 50;

size_t named_cells(const CsvHeader& header) {
  return header.names.size() - static_cast<size_t>(std::ranges::count(header.names, ""));
}

/// Whether the cell is a number. A year does not count, because columns are often named after years.
bool is_quantity(const std::string& cell) {
  const auto year = parse_number<int>(cell);
  return !(year && *year >= 1900 && *year <= 2100) && parse_loose_number(cell);
}

/// Whether the cells are 0, 1, 2 and so on, or start at 1, as programs name columns that have no names.
bool numbers_columns(const std::vector<std::string>& cells) {
  size_t expected = cells.front() == "0" ? 0 : 1;
  return cells.size() > 1 &&
         std::ranges::all_of(cells, [&](const std::string& cell) { return cell == std::to_string(expected++); });
}

bool starts_as_comment(std::string_view row) {
  return row.starts_with("# ") || row.starts_with("##") || row.starts_with("//") || row.starts_with("/*") ||
         row.starts_with("-- ") || row.starts_with(" *");
}

bool is_label(const CsvHeader& row) { return !row.names.empty() && row.names.front().ends_with(':'); }

}  // namespace

CsvHeaderFinder::CsvHeaderFinder(std::vector<std::string> known, const CsvSyntax& syntax, bool sanitize)
    : known_(std::move(known)), syntax_(syntax), sanitize_(sanitize) {}

CsvHeaderFinder::Result CsvHeaderFinder::examine(std::string_view row, uint64_t line, DecoderOutput& output) {
  if (row.find_first_not_of(" \t,;|\"\r\n") == std::string_view::npos) {
    if (!is_row_of_nulls(row)) return Result::kNotYet;
    check_names();
    return Result::kEarlierRow;
  }
  const bool after_gap = line > std::exchange(line_, line) + 1;
  if (const auto named = separator_line(row); named && rows_ == 0) {
    syntax_.delimiter = syntax_.delimiter.value_or(*named);
    return Result::kNotYet;
  }
  if (row.starts_with("```")) refuse("this line is a Markdown code fence; remove it, and the one at the end");
  if (rows_ > kMaxRowsAboveHeader) give_up();
  CsvHeader cells = read_best(row);
  cells.after_gap = after_gap;
  cells.comment = starts_as_comment(row);
  cells.rows_above = rows_++;
  cells.text = row;
  return known_.empty() ? judge_by_form(std::move(cells), output) : judge_by_names(std::move(cells), output);
}

void CsvHeaderFinder::assume_no_header(std::string_view row) {
  if (known_.empty()) {
    throw Error(ErrorKind::kConfig, "CSV with no header takes its columns from the target table, so create that first");
  }
  best_ = CsvHeader{.syntax = read_best(row).syntax, .names = known_};
}

void CsvHeaderFinder::finish() const {
  // A row of names with no row below it may be data, so it counts as a header only if it is the only row.
  if (rows_ > (best_ ? 1 : 0)) give_up();
  if (best_) check_names();
}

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
  CsvHeader header{.syntax = syntax_};
  header.syntax.delimiter = delimiter;
  std::vector<CsvField> fields;
  if (!split_csv(row, header.syntax, fields)) return header;
  std::string buffer;
  for (const auto& field : fields) {
    const std::string_view name = trim(field.value(syntax_, buffer));
    const std::string* column = known_column(name);
    header.cells.emplace_back(trim(field.text));
    header.names.emplace_back(column ? *column : name);
  }
  header.all_quoted = std::ranges::all_of(fields, &CsvField::quoted);
  header.padded = fields.size() > 1 && std::all_of(fields.begin() + 1, fields.end(), [](const CsvField& field) {
                    return field.quoted ? field.text.data()[-2] == ' ' : field.text.starts_with(' ');
                  });
  return header;
}

CsvHeader CsvHeaderFinder::read_best(std::string_view row) const {
  CsvHeader best = read(row, syntax_.delimiter.value_or(kUsualDelimiters.front()));
  if (syntax_.delimiter) return best;
  const auto merit = [&](const CsvHeader& header) { return std::pair(known_names(header), header.names.size()); };
  for (const char delimiter : kUsualDelimiters.substr(1)) {
    if (CsvHeader other = read(row, delimiter); merit(other) > merit(best)) best = std::move(other);
  }
  return best;
}

bool CsvHeaderFinder::is_row_of_nulls(std::string_view row) const {
  if (!best_ || best_->comment || is_label(*best_)) return false;
  const size_t width = named_cells(*best_);
  return width == read(row, best_->syntax.delimiter.value()).names.size() && (width > 1 || contains(row, "\""));
}

CsvHeaderFinder::Result CsvHeaderFinder::judge_by_names(CsvHeader row, DecoderOutput& output) {
  // A title or a "name,value" line may hold one column's name by chance.
  const size_t matches = known_names(row);
  const size_t width = named_cells(row);
  const bool whole_row =
      matches == width && width * 2 >= row.names.size() && (matches > 1 || known_.size() == 1 || rows_ == 1);
  if (matches == 0 || (!whole_row && matches < std::min<size_t>(known_.size(), 2) && !has_new_names(row, output))) {
    if (row.comment || is_label(row) || width == 0) return Result::kNotYet;
    if (widest_above_ == 0 && std::ranges::none_of(row.names, is_quantity)) other_header_ = join(row.names, ", ");
    widest_above_ = std::max(widest_above_, width);
    numbers_above_ |= is_quantity(row.names.front());
    return Result::kNotYet;
  }
  if (widest_above_ >= width && (numbers_above_ || (width > 1 && !row.after_gap))) {
    throw Error(ErrorKind::kConfig,
                "this row names the table's columns, but a row above it is as wide, and may be data. Remove the rows "
                "above it, or move the header to the top");
  }
  best_ = std::move(row);
  return Result::kThisRow;
}

bool CsvHeaderFinder::has_new_names(const CsvHeader& row, DecoderOutput& output) const {
  if (rows_ != 1 || row.comment || named_cells(row) != known_.size() || std::ranges::any_of(row.names, is_quantity) ||
      row.names.front() != known_.front())
    return false;
  size_t rows = 0;
  bool has_rival = false;
  output.look_ahead([&](const Record& record) {
    has_rival = record.line > line_ && known_names(read_best(record.text)) > 1;
    return !has_rival && ++rows <= kMaxRowsAboveHeader;
  });
  return !has_rival;
}

CsvHeaderFinder::Result CsvHeaderFinder::judge_by_form(CsvHeader row, DecoderOutput& output) {
  if (best_ && !is_title(*best_, row, output)) {
    check_names();
    return Result::kEarlierRow;
  }
  below_title_ = best_ && !best_->comment && !row.after_gap;
  best_ = std::move(row);
  return Result::kNotYet;
}

bool CsvHeaderFinder::is_title(const CsvHeader& row, const CsvHeader& below, DecoderOutput& output) const {
  const size_t width = named_cells(row);
  if (row.comment) {
    // "# of items,price" is a header.
    return below.comment || width < 2 || row.padded || row.names.size() != below.names.size();
  }
  // The first column of ",price" is an index without a name.
  if (width == 1 && (!row.names.front().empty() || row.names.size() > 2)) return is_lone_title(row, below, output);
  if (width == 0 || row.names.front().empty()) return false;
  if (is_label(row) && !row.names.back().ends_with(':')) return true;
  const bool names_groups = width * 2 <= row.names.size() && named_cells(below) == row.names.size();
  const bool unlike = named_cells(below) > 1 && read(below.text, row.syntax.delimiter.value()).names.size() == 1;
  return (below.after_gap || names_groups) && (named_cells(below) > width || unlike) &&
         std::ranges::none_of(below.names, is_quantity);
}

bool CsvHeaderFinder::is_lone_title(const CsvHeader& row, const CsvHeader& below, DecoderOutput& output) const {
  const bool is_phrase = contains(row.names.front(), " ");
  if (named_cells(below) < 2 && !wider_rows_follow(output)) return is_phrase && below.after_gap;
  // A file of one column has quotes around a comma, but none around another delimiter.
  const bool is_plain = is_phrase || below.after_gap || row.names.size() > 1 || is_label(row) || syntax_.delimiter ||
                        below.syntax.delimiter == ',';
  if (is_plain) return true;
  throw Error(ErrorKind::kConfig,
              fmt::format("the row above this one may be a title, or the header of a single column. Set "
                          "source.csv.delimiter to {} if it is a title, and otherwise to \",\"",
                          json_string(std::string(1, below.syntax.delimiter.value()))));
}

bool CsvHeaderFinder::wider_rows_follow(DecoderOutput& output) const {
  size_t rows = 0;
  size_t wider = 0;
  output.look_ahead([&](const Record& record) {
    if (record.line <= line_) return true;
    if (named_cells(read_best(record.text)) > 1) ++wider;
    return ++rows < 2 * kMaxRowsAboveHeader;
  });
  return wider > 1 && wider * 2 > rows;
}

void CsvHeaderFinder::check_names() const {
  const std::vector<std::string>& names = header().names;
  if (names.empty()) {
    throw Error(ErrorKind::kConfig, "the CSV header has a quote that is not closed, or that text follows; correct it");
  }
  if (header().all_quoted || numbers_columns(names)) return;
  if (below_title_ ? std::ranges::none_of(names, is_quantity) : !is_quantity(names.front())) return;
  throw Error(ErrorKind::kConfig,
              "the CSV input seems to have no header, as the row that would be it holds numbers. Add a header, or "
              "create the table and set source.csv.header to false. If the numbers are names, put each name in quotes");
}

void CsvHeaderFinder::give_up() const {
  if (!other_header_.empty()) {
    const std::string shown = sanitize_ ? "withheld by sink.sanitize-error-log" : "(" + printable(other_header_) + ")";
    throw Error(ErrorKind::kConfig,
                fmt::format("the CSV input has no header that names the table's columns ({}); its first row is {}. If "
                            "that is another table's header, take the file out of source.path. Otherwise rename those "
                            "columns, add a header, or set source.csv.header to false",
                            printable(join(known_, ", ")), shown));
  }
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
