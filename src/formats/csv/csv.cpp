// The csv format: a header, then the rows of one table.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/json_cursor.h"
#include "formats/csv/fields.h"
#include "formats/format.h"
#include "formats/shapes.h"

namespace starsink::formats {
namespace {

struct CsvDialect {
  char delimiter = ',';
  bool space_after_delimiter = false;
};

struct CsvField {
  std::string_view text;  ///< Without the enclosing quotes. A doubled quote is still doubled.
  bool quoted = false;

  /// Returns the text with doubled quotes undone, for which it may use `buffer`.
  [[nodiscard]] std::string_view value(std::string& buffer) const {
    if (!quoted || text.find('"') == std::string_view::npos) return text;
    buffer.clear();
    for (size_t i = 0; i < text.size(); ++i) {
      buffer += text[i];
      if (text[i] == '"') ++i;
    }
    return buffer;
  }
};

/// Splits one row. Returns false if a quote is not closed, or if text follows the closing quote.
bool split_csv(std::string_view row, const CsvDialect& dialect, std::vector<CsvField>& fields) {
  const auto ends_field = [&](char c) { return c == dialect.delimiter || c == '\n' || c == '\r'; };
  fields.clear();
  for (size_t start = 0, end = 0; start <= row.size(); start = end + 1) {
    if (fields.size() == kMaxColumns) refuse_too_many_columns();
    CsvTokenizer tokenizer;
    end = tokenizer.find_field_end(row, start, ends_field);
    // A line break can be outside quotes here, because the framer does not know the delimiter.
    if (tokenizer.in_quotes() || (end < row.size() && row[end] != dialect.delimiter)) return false;
    if (const size_t closing = tokenizer.closing_quote(); closing > 0) {
      if (row.find_first_not_of(' ', closing + 1) < end) return false;
      const size_t opening = row.find('"', start);
      fields.push_back({row.substr(opening + 1, closing - opening - 1), true});
    } else {
      fields.push_back({row.substr(start, end - start)});
      if (dialect.space_after_delimiter && start > 0) take_char(fields.back().text, ' ');
    }
  }
  return true;
}

struct CsvHeader {
  CsvDialect dialect;
  std::vector<std::string> names;  ///< Trimmed; empty for a column with no name.
  bool all_quoted = false;
  size_t rows_above = 0;
};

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

/// Finds the header among the first rows of an input, and skips titles and comments above it.
class CsvHeaderFinder {
 public:
  enum class Result {
    kNotYet,
    kThisRow,
    kEarlierRow,  ///< An earlier row was the header, and this row is data.
  };

  /// The header is the first row that names the target's `known` columns or, if there are none, that looks like names.
  CsvHeaderFinder(std::vector<std::string> known, std::optional<char> delimiter)
      : known_(std::move(known)), delimiter_(delimiter) {}

  [[nodiscard]] const CsvHeader& header() const { return best_; }

  /// Takes the next row. Throws kConfig after too many rows without a header.
  Result examine(std::string_view row, uint64_t line) {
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

  /// Uses the known columns, in order, as the header. `row` is the first data row, and shows the delimiter.
  void assume_no_header(std::string_view row) {
    if (known_.empty()) {
      throw Error(ErrorKind::kConfig,
                  "CSV with no header takes its columns from the target table, so create that first");
    }
    best_ = {.dialect = {read_best(row).dialect.delimiter}, .names = known_};
  }

  /// Call at the end of the input. Throws kConfig if it had rows but no header.
  void finish() const {
    // A row of names with no row below it may be data, so it counts as a header only if it is the only row.
    if (rows_ > (best_.names.empty() ? 0 : 1)) give_up();
  }

 private:
  [[nodiscard]] const std::string* known_column(std::string_view name) const {
    std::string joined(name);
    std::ranges::replace(joined, ' ', '_');
    for (const std::string_view spelling : {name, std::string_view(joined)}) {
      const auto found =
          std::ranges::find_if(known_, [&](auto& column) { return equals_ignoring_case(column, spelling); });
      if (found != known_.end()) return &*found;
    }
    return nullptr;
  }

  [[nodiscard]] size_t known_names(const CsvHeader& header) const {
    return static_cast<size_t>(
        std::ranges::count_if(header.names, [&](auto& name) { return known_column(name) != nullptr; }));
  }

  [[nodiscard]] CsvHeader read(std::string_view row, char delimiter) const {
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

  [[nodiscard]] CsvHeader read_best(std::string_view row) const {
    CsvHeader best = read(row, delimiter_.value_or(','));
    if (delimiter_) return best;
    const auto merit = [&](const CsvHeader& header) { return std::pair(known_names(header), header.names.size()); };
    for (const char delimiter : {';', '\t', '|'}) {
      if (CsvHeader other = read(row, delimiter); merit(other) > merit(best)) best = std::move(other);
    }
    return best;
  }

  /// A row of names is the header once the next row fits under it. It was a title if a wider row of names follows.
  Result judge_by_form(CsvHeader candidate, bool after_gap) {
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

  [[noreturn]] void give_up() const {
    const std::string sought =
        known_.empty() ? "a row of column names with data below it"
                       : fmt::format("a row that names the table's columns ({})", printable(join(known_, ", ")));
    throw Error(
        ErrorKind::kConfig,
        fmt::format(
            "the CSV input has no header: its first {} rows do not hold {}; add one, or set source.csv.header to false",
            rows_, sought));
  }

  std::vector<std::string> known_;
  std::optional<char> delimiter_;
  CsvHeader best_;
  size_t rows_ = 0;
  uint64_t last_line_ = 0;
};

class CsvDecoder final : public Decoder {
 public:
  explicit CsvDecoder(DecoderOptions options) : options_(std::move(options)) {}

  void decode(const Record& record, DecoderOutput& output) override {
    const std::string_view row = strip_confluent_framing(record.text);
    if (row.find_first_not_of(" \t,;|\"\r\n") == std::string_view::npos && !holds_text(row)) return;
    if (!is_utf8(row)) {
      refuse(
          "the row is not UTF-8; set source.encoding to the file's encoding, such as windows-1252 or GBK, or save the "
          "file as UTF-8 (in Excel, as 'CSV UTF-8')");
    }
    if (!shape_ && !find_header(row, record, output)) return;
    if (!split_csv(row, header_.dialect, fields_)) {
      refuse("a quote in this row is not closed, or text follows it; write a quote inside quotes as two");
    }
    // Concatenated files and Kafka values repeat the header.
    if (options_.settings.csv_header && is_header()) return;
    check_width();
    encode_fields();
    output.on_change({.op = Op::kUpsert, .after = {&*shape_, values_}});
    output.on_end(std::nullopt);
  }

  void finish(DecoderOutput& /*output*/) override {
    if (finder_ && !shape_) finder_->finish();
  }

  void reset() override {
    finder_.reset();
    shape_.reset();
  }

 private:
  /// For a row that has only delimiters, quotes and spaces: whether one of its fields holds any of them as text.
  bool holds_text(std::string_view row) {
    if (!shape_) return false;
    return !split_csv(row, header_.dialect, fields_) ||
           std::ranges::any_of(fields_, [](const CsvField& field) { return !trim(field.text).empty(); });
  }

  /// Looks for the header, and returns whether `row` is a data row below it.
  bool find_header(std::string_view row, const Record& record, DecoderOutput& output) {
    using Result = CsvHeaderFinder::Result;
    const SourceTable table = SourceTable::parse(options_.table.empty() ? record.topic : options_.table);
    if (table.id.empty()) throw Error(ErrorKind::kConfig, "CSV names no table; set source.table");
    if (!finder_) finder_.emplace(output.target_columns(table), options_.settings.csv_delimiter);
    if (!options_.settings.csv_header) finder_->assume_no_header(row);
    const Result result = options_.settings.csv_header ? finder_->examine(row, record.line) : Result::kEarlierRow;
    if (result == Result::kNotYet) return false;

    header_ = finder_->header();
    Shape shape{.table = table};
    for (const auto& name : header_.names) {
      if (!name.empty()) shape.columns.push_back({name, {.kind = SourceKind::kCsvText}});
    }
    finish_shape(shape);
    shape_ = std::move(shape);
    if (header_.rows_above > 0)
      output.on_notice(fmt::format("skipped {} rows above the CSV header", header_.rows_above));
    return result == Result::kEarlierRow;
  }

  [[nodiscard]] bool is_header() const {
    return fields_.size() > 1 &&
           std::ranges::equal(fields_, header_.names, [](const CsvField& field, const std::string& name) {
             return equals_ignoring_case(trim(field.text), name);
           });
  }

  /// Allows empty fields that have no name in the header, since spreadsheets export their unused columns.
  void check_width() const {
    const auto& names = header_.names;
    for (size_t i = 0; i < std::max(fields_.size(), names.size()); ++i) {
      const bool named = i < names.size() && !names[i].empty();
      if (named ? i < fields_.size() : (i >= fields_.size() || trim(fields_[i].text).empty())) continue;
      if (i < std::min(fields_.size(), names.size()))
        refuse(fmt::format("field {} has a value, but no name in the header", i + 1));
      refuse(fmt::format("the row has {} fields and the header has {}; quote values that hold the delimiter {}",
                         fields_.size(), names.size(), json_string({&header_.dialect.delimiter, 1})));
    }
  }

  void encode_fields() {
    // A writer that quotes everything, the header included, has no other way to write NULL than "".
    const bool quotes_mean_text = !header_.all_quoted || !std::ranges::all_of(fields_, &CsvField::quoted);
    json_.clear();
    ends_.clear();
    for (size_t i = 0; i < header_.names.size(); ++i) {
      if (header_.names[i].empty()) continue;
      const CsvField& field = fields_[i];
      if (!(field.quoted && quotes_mean_text) && (field.text.empty() || field.text == options_.settings.csv_null)) {
        json_ += "null";
      } else {
        append_json_string(json_, field.value(unquoted_));
      }
      ends_.push_back(json_.size());
    }
    values_.clear();
    size_t start = 0;
    for (const size_t end : ends_) {
      values_.emplace_back(std::string_view(json_.data() + start, end - start));
      start = end;
    }
  }

  DecoderOptions options_;
  std::optional<CsvHeaderFinder> finder_;
  CsvHeader header_;
  std::optional<Shape> shape_;
  std::vector<CsvField> fields_;
  std::string unquoted_;
  std::string json_;
  std::vector<size_t> ends_;
  std::vector<Value> values_;
};

}  // namespace

extern constexpr Format kCsvFormat{
    .name = "csv",
    .make_decoder = construct<CsvDecoder>,
    .delimited = true,
    .has_header = true,
};

}  // namespace starsink::formats
