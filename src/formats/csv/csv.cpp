// The csv format: a header, then the rows of one table.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/json_cursor.h"
#include "change/change_sink.h"
#include "change/written_number.h"
#include "formats/csv/column_styles.h"
#include "formats/csv/header.h"
#include "formats/csv/row.h"
#include "formats/csv/totals.h"
#include "formats/format.h"
#include "formats/load_op.h"
#include "formats/shapes.h"

namespace starsink::formats {
namespace {

using config::SkipOrKeep;

[[noreturn]] void refuse_other_encoding() {
  refuse(
      "the row is not UTF-8; set source.encoding to the file's encoding, such as windows-1252 or GBK, or save the file "
      "as UTF-8 (in Excel, as 'CSV UTF-8')");
}

class CsvDecoder final : public Decoder {
 public:
  explicit CsvDecoder(DecoderOptions options) : options_(std::move(options)) {}

  void decode(const Record& record, DecoderOutput& output) override {
    if (record.omitted_hash && !input_.shape) refuse_long_first_row(record);
    const std::string_view row = strip_confluent_framing(row_of(record));
    if (!input_.shape) {
      const bool is_data = find_header(row, record, output);
      input_.first_data_line = record.line + (is_data ? 0 : 1);
      if (!is_data) return;
    }
    bool empty = false;
    try {
      split_row(row, record);
      empty = std::ranges::all_of(fields_, [](const CsvField& field) { return trim(field.text).empty(); });
      if (row.empty() || (empty && fields_.size() < input_.shape->columns.size())) return;
      if (is_header(fields_) && skips_repeated_header(row, output)) return;
      if (skips_totals(record.line, output)) return;
      check_width();
    } catch (const Error& error) {
      if (is_bad_row(error)) emit_blank_lines(record, output);
      throw;
    }
    if (header().padded || settings_.csv_padding) remove_padding();
    if (!input_.warned_of_escapes) warn_of_escapes(row, output);
    if (input_.styles.learn(fields_) && !settings_.decimal_separator) settle_decimal_marks(output);
    emit_blank_lines(record, output);
    encode_fields(empty_quotes_mean_null(output));
    Change change{.op = take_op(), .may_be_filler = empty};
    (change.op == Op::kDelete ? change.before : change.after) = Image{&*input_.shape, values_};
    try {
      output.on_change(change);
    } catch (const Error& error) {
      if (!is_bad_row(error) || record.line != input_.first_data_line || !may_be_units()) throw;
      refuse(std::string(error.what()) + ". If this row holds the columns' units, delete it");
    }
    output.on_end(std::nullopt);
  }

  void finish(DecoderOutput& /*output*/) override {
    if (input_.finder && !input_.shape) input_.finder->finish();
  }

  void reset() override { input_ = {}; }

 private:
  /// What is known about the current input.
  struct Input {
    std::optional<CsvHeaderFinder> finder;
    CsvHeader header;
    std::optional<Shape> shape;
    std::optional<size_t> op_place;  ///< Where `kLoadOpColumn` stands among the named fields. The shape lacks it.
    ColumnStyles styles;
    std::vector<DecimalMark> marks;   ///< Those of `shape`, by field.
    std::vector<bool> assumed_point;  ///< By field: a number such as 1.234 was passed on before any mark was known.
    bool has_bare_fields = false;     ///< Some field has no quotes.
    uint64_t first_data_line = 0;
    std::vector<uint64_t> lines_of_totals;  ///< Those that the last search found, in order.
    uint64_t summed_to_line = 0;            ///< Where that search ended.
    bool looked_ahead = false;
    bool looked_to_end = false;
    bool skipped_header = false;
    bool skipped_totals = false;
    bool warned_of_escapes = false;
  };

  [[nodiscard]] const CsvHeader& header() const { return input_.header; }

  /// The producer of a Kafka record may have ended its row with a line break, as a file's are.
  [[nodiscard]] std::string_view row_of(const Record& record) const {
    std::string_view row = record.text;
    if (record.topic.empty() || !row.ends_with('\n')) return row;
    row.remove_suffix(row.ends_with("\r\n") ? 2 : 1);
    return settings_.csv_escape && row.ends_with(*settings_.csv_escape) ? record.text : row;
  }

  /// If a header were set aside, a data row would take its place. Nor is it known yet whether blank lines are rows.
  [[noreturn]] void refuse_long_first_row(const Record& record) const {
    if (!settings_.csv_header && record.blank_lines_above == 0) refuse(std::string(record.text));
    throw FatalDataError(
        "the line is longer than pipeline.max-line-size, and cannot be set aside before the file's columns are known; "
        "raise that option");
  }

  void split_row(std::string_view row, const Record& record) {
    refuse_if_omitted(record);
    if (!is_utf8(row)) refuse_other_encoding();
    if (!split_csv(row, header().syntax, fields_)) {
      if (!record.topic.empty() && !contains(row, "\"") && contains(row, "\n"))
        refuse("the record has several lines; send each row in a record of its own");
      refuse(
          "a quote in this row is not closed, or text follows it; write a quote inside quotes as two. If the input has "
          "\\\" for a quote, set source.csv.escape to '\\'; if its quotes are data, set source.csv.quote to none");
    }
  }

  /// Looks for the header, and returns whether `row` is a data row below it.
  bool find_header(std::string_view row, const Record& record, DecoderOutput& output) {
    using Result = CsvHeaderFinder::Result;
    const SourceTable table = SourceTable::parse(options_.table.empty() ? record.topic : options_.table);
    if (table.id.empty()) throw Error(ErrorKind::kConfig, "CSV names no table; set source.table");
    auto& finder = input_.finder;
    if (!finder) finder.emplace(output.target_columns(table), csv_syntax(settings_), options_.sanitize);
    if (!settings_.csv_header) {
      if (trim(row).empty()) return false;
      finder->assume_no_header(row);
      take_header(table, output);
      return true;
    }
    try {
      const Result result = finder->examine(row, record.line, output);
      if (result != Result::kEarlierRow && !is_utf8(row)) refuse_other_encoding();
      if (result == Result::kNotYet) return false;
      take_header(table, output);
      return result == Result::kEarlierRow;
    } catch (const Error& error) {
      // If only this row were set aside, a data row would become the header.
      if (error.kind() == ErrorKind::kBadData) throw FatalDataError(error.what());
      throw;
    }
  }

  void take_header(const SourceTable& table, DecoderOutput& output) {
    input_.header = input_.finder->header();
    const size_t width = header().names.size();
    input_.styles = ColumnStyles(width, header().syntax.delimiter.value(), settings_.csv_null);
    input_.marks.resize(width);
    input_.assumed_point.resize(width);
    make_shape(table);
    if (header().rows_above > 0)
      output.on_notice(fmt::format("skipped {} rows above the CSV header", header().rows_above));
  }

  void make_shape(const SourceTable& table) {
    Shape shape{.table = table};
    for (size_t i = 0; i < header().names.size(); ++i) {
      if (header().names[i].empty()) continue;
      shape.columns.push_back({header().names[i], {.kind = SourceKind::kCsvText, .decimal_mark = input_.marks[i]}});
    }
    if (const auto op = std::ranges::find(shape.columns, kLoadOpColumn, &SourceColumn::name);
        op != shape.columns.end()) {
      input_.op_place = op - shape.columns.begin();
      shape.columns.erase(op);
    }
    finish_shape(shape);
    input_.shape = std::move(shape);
  }

  [[nodiscard]] bool is_header(std::span<const CsvField> fields) const {
    return settings_.csv_header &&
           std::ranges::equal(fields, input_.header.cells, [](const CsvField& field, const std::string& cell) {
             return equals_ignoring_case(trim(field.text), cell);
           });
  }

  /// Learns the style of the input's rows, also of those that a resumed run has passed over. It reads a sample, and at
  /// most once goes on to the end, if the meaning of a number depends on that.
  void look_ahead(DecoderOutput& output) {
    if (input_.looked_to_end || (input_.looked_ahead && !input_.styles.has_undecided_column())) return;
    constexpr size_t kRowsBetweenChecks = 10'000;
    constexpr size_t kSampleBytes = size_t{256} << 20;
    const bool may_stop = !std::exchange(input_.looked_ahead, true);
    std::vector<CsvField> fields;
    size_t rows = 0;
    size_t bytes = 0;
    input_.looked_to_end = true;
    output.look_ahead([&](const Record& record) {
      if (record.line < input_.first_data_line || !split_csv(row_of(record), header().syntax, fields)) return true;
      if (fields.size() < header().names.size() || is_header(fields) || place_of_total_label(fields)) return true;
      input_.styles.learn(fields);
      input_.has_bare_fields |= !std::ranges::all_of(fields, &CsvField::quoted);
      bytes += record.text.size();
      if (may_stop && ++rows % kRowsBetweenChecks == 0 && (input_.styles.has_evidence() || bytes > kSampleBytes))
        input_.looked_to_end = input_.styles.has_undecided_column();
      return input_.looked_to_end;
    });
  }

  /// Whether the row of this line adds up rows above it. One search serves many such rows.
  bool adds_up(uint64_t line, DecoderOutput& output) {
    constexpr size_t kMostLines = 100'000;
    std::vector<uint64_t>& lines = input_.lines_of_totals;
    if (line > input_.summed_to_line) {
      lines.clear();
      ColumnSums sums;
      std::vector<CsvField> fields;
      output.look_ahead([&](const Record& record) {
        input_.summed_to_line = record.line;
        if (record.line >= input_.first_data_line && split_csv(row_of(record), header().syntax, fields) &&
            !is_header(fields) && sums.is_totals(fields) && record.line >= line)
          lines.push_back(record.line);
        return lines.size() < kMostLines;
      });
    }
    return std::ranges::binary_search(lines, line);
  }

  /// Whether the row is a spreadsheet's totals: its label is in a column of numbers or dates, and its figures add up.
  bool skips_totals(uint64_t line, DecoderOutput& output) {
    const auto place = place_of_total_label(fields_);
    if (!place || *place >= header().names.size()) return false;
    const auto is_text = output.stores_only_text({.table = input_.shape->table, .columns = {{header().names[*place]}}});
    if (!is_text) look_ahead(output);
    if (is_text ? *is_text : !input_.styles.is_out_of_place(*place, fields_[*place])) return false;
    if (!adds_up(line, output)) return false;
    if (!std::exchange(input_.skipped_totals, true)) output.on_notice("skipped a row of totals");
    return true;
  }

  /// Whether the current row has only short words or signs, such as kg or EUR, and no figure.
  [[nodiscard]] bool may_be_units() const {
    constexpr size_t kLongestUnit = 12;
    return settings_.csv_header && std::ranges::all_of(fields_, [](const CsvField& field) {
             const std::string_view text = trim(field.text);
             return text.size() <= kLongestUnit && (text.empty() || !is_digit(text.front()));
           });
  }

  /// Whether the current row, which has the header's words, has one in a column of numbers or dates.
  bool cannot_be_data(DecoderOutput& output) {
    if (const auto only_text = output.stores_only_text(*input_.shape)) return !*only_text;
    look_ahead(output);
    for (size_t i = 0; i < fields_.size(); ++i) {
      if (input_.styles.is_out_of_place(i, fields_[i])) return true;
    }
    return false;
  }

  /// Decides about a row that has the header's words, as concatenated files have.
  bool skips_repeated_header(std::string_view row, DecoderOutput& output) {
    if (settings_.csv_repeated_header) return settings_.csv_repeated_header == SkipOrKeep::kSkip;
    if (cannot_be_data(output)) {
      if (!std::exchange(input_.skipped_header, true)) output.on_notice("skipped a repeat of the CSV header");
      return true;
    }
    if (row != header().text || fields_.size() == 1) return false;
    throw FatalDataError(
        "this row equals the header, and may be a repeat of it or data; set source.csv.repeated-header to skip or to "
        "keep");
  }

  /// Allows empty fields that have no name in the header, since spreadsheets export their unused columns.
  void check_width() {
    const auto& names = header().names;
    if (settings_.csv_short_rows == config::ShortRows::kNull && fields_.size() < names.size())
      fields_.resize(names.size(), {settings_.csv_null});
    for (size_t i = 0; i < std::max(fields_.size(), names.size()); ++i) {
      const bool named = i < names.size() && !names[i].empty();
      if (named ? i < fields_.size() : (i >= fields_.size() || trim(fields_[i].text).empty())) continue;
      if (i < std::min(fields_.size(), names.size()))
        refuse(fmt::format("field {} has a value, but no name in the header", i + 1));
      const std::string counts =
          fmt::format("the row has {} fields and the header has {}", fields_.size(), names.size());
      if (named) refuse(counts + ", so fields are missing; add them, or set source.csv.short-rows to 'null'");
      refuse(
          fmt::format("{}; quote values that hold the delimiter {}, or set source.csv.quote or source.csv.escape to "
                      "what the input uses",
                      counts, json_string(std::string(1, header().syntax.delimiter.value()))));
    }
  }

  /// Removes the space after each delimiter. Unless the setting asks for that, it does so only where no text changes.
  void remove_padding() {
    if (settings_.csv_padding == SkipOrKeep::kKeep) return;
    for (size_t i = 1; i < fields_.size(); ++i) {
      std::string_view& text = fields_[i].text;
      if (fields_[i].quoted || !take_char(text, ' ') || settings_.csv_padding) continue;
      const bool is_figure =
          text.find_first_not_of("0123456789+-.,:/TZ") == std::string_view::npos && std::ranges::any_of(text, is_digit);
      if (text.empty() || text == settings_.csv_null || is_figure) continue;
      throw FatalDataError(
          fmt::format("field {} starts with a space, as the header's names do, which may be padding or part of the "
                      "value; set source.csv.padding to skip or to keep",
                      i + 1));
    }
  }

  void warn_of_escapes(std::string_view row, DecoderOutput& output) {
    const auto is_escaped = [&](const CsvField& field) {
      const std::string_view text = field.text;
      return text != settings_.csv_null && (contains(text, "\\\\") || contains(text, "\\t") || contains(text, "\\n") ||
                                            contains(text, "\\\"") || text.ends_with('\\'));
    };
    const auto in_single_quotes = [](const CsvField& field) {
      return !field.quoted && field.text.size() > 1 && field.text.front() == '\'' && field.text.back() == '\'';
    };
    if (!header().syntax.escape && contains(row, "\\") && std::ranges::any_of(fields_, is_escaped)) {
      output.on_notice(
          "backslashes are stored as they are written. If they are escapes, as in MySQL's exports, set "
          "source.csv.escape to '\\', and source.csv.quote to none if no quotes enclose the fields");
    } else if (settings_.csv_quote == '"' && std::ranges::any_of(fields_, in_single_quotes)) {
      output.on_notice(
          "single quotes are stored as they are written. If they enclose the fields, set source.csv.quote to \"'\", "
          "and source.csv.escape if the input escapes them");
    } else {
      return;
    }
    input_.warned_of_escapes = true;
  }

  /// Gives the shape the decimal separators that the input has shown, for the numbers of the current row.
  void settle_decimal_marks(DecoderOutput& output) {
    look_ahead(output);
    std::vector<DecimalMark> marks = input_.styles.decimal_marks();
    for (size_t i = 0; i < std::min(marks.size(), fields_.size()); ++i) {
      if (marks[i] == DecimalMark::kUnknown) {
        const std::string_view text = fields_[i].text;
        if (contains(text, ".") && separator_shown(text) == SeparatorShown::kAmbiguous) input_.assumed_point[i] = true;
      } else if (marks[i] != DecimalMark::kPoint && input_.assumed_point[i] && input_.styles.holds_numbers(i)) {
        throw FatalDataError(
            fmt::format("this row has a decimal comma, but a number like 1.234 in column '{}' above it was read as "
                        "having a decimal point; set source.decimal-separator, and load the input into an empty table",
                        printable(header().names[i])));
      }
    }
    if (marks == input_.marks) return;
    input_.marks = std::move(marks);
    make_shape(SourceTable(input_.shape->table));
  }

  /// In an input of one column, a NULL is a blank line. Such rows join the transaction of the row below them, even if
  /// that is bad.
  void emit_blank_lines(const Record& below, DecoderOutput& output) {
    if (header().names.size() != 1) return;
    const Value null = "null";
    for (uint64_t count = below.blank_lines_above; count > 0; --count)
      output.on_change({.op = Op::kUpsert, .after = {&*input_.shape, {&null, 1}}, .may_be_filler = true});
  }

  /// A writer that quotes everything, the header included, has no other way to write NULL than "".
  bool empty_quotes_mean_null(DecoderOutput& output) {
    if (!header().all_quoted || header().syntax.escape || input_.has_bare_fields) return false;
    input_.has_bare_fields = !std::ranges::all_of(fields_, &CsvField::quoted);
    if (std::ranges::any_of(fields_, [](const CsvField& field) { return field.text.empty(); })) look_ahead(output);
    return !input_.has_bare_fields;
  }

  void encode_fields(bool empty_quotes_are_null) {
    json_.clear();
    ends_.clear();
    for (size_t i = 0; i < header().names.size(); ++i) {
      if (header().names[i].empty()) continue;
      const CsvField& field = fields_[i];
      // With an escape character, NULL is \N, and an empty field is an empty string.
      const bool empty_is_null = field.quoted ? empty_quotes_are_null : !header().syntax.escape;
      if ((field.text.empty() && empty_is_null) || (!field.quoted && field.text == settings_.csv_null)) {
        json_ += "null";
      } else {
        append_json_string(json_, field.value(header().syntax, unquoted_));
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

  /// Removes the value of `kLoadOpColumn` from the row, and returns what it asks for.
  Op take_op() {
    if (!input_.op_place) return Op::kUpsert;
    const auto place = values_.begin() + static_cast<ptrdiff_t>(*input_.op_place);
    const Op op = load_op(place->view());
    values_.erase(place);
    return op;
  }

  const DecoderOptions options_;
  const config::FormatSettings& settings_ = options_.settings;
  Input input_;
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
