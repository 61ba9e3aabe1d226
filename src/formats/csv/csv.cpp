// The csv format: a header, then the rows of one table.

#include <fmt/format.h>

#include <algorithm>

#include "formats/csv/header.h"
#include "formats/json_decoder.h"

namespace starsink::formats {
namespace {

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
