#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_cursor.h"
#include "base/text.h"
#include "formats/format.h"
#include "formats/shapes.h"
#include "starsink/error.h"

namespace starsink::test {

using Lines = std::vector<std::string>;

/// Writes each event down as a line of text.
class Transcript : public formats::DecoderOutput {
 public:
  Lines lines;
  Lines columns;              ///< Of the CSV target.
  std::vector<Shape> shapes;  ///< Of each change.
  std::vector<Ddl> steps;

  /// Decodes a whole input. A bad record is written down too, and reading goes on.
  Transcript& read(const formats::DecoderOptions& options, std::string_view bytes, std::string_view topic = {}) {
    const auto decoder = formats::make_decoder(options);
    framing_ = {.csv = formats::format_named(options.format).delimited,
                .csv_syntax = formats::csv_syntax(options.settings),
                .raw_breaks = formats::format_named(options.format).raw_breaks};
    input_ = bytes;
    formats::Framer framer(framing_);
    framer.feed(bytes);
    framer.finish();
    while (auto record = framer.next()) {
      record->topic = topic;
      try {
        decoder->decode(*record, *this);
      } catch (const Error& error) {
        lines.push_back(fmt::format("error {} at {}: {}", error.exit_code(), record->line, error.what()));
      }
    }
    try {
      decoder->finish(*this);
    } catch (const Error& error) {
      lines.push_back(fmt::format("error {} at the end: {}", error.exit_code(), error.what()));
    }
    return *this;
  }

  void on_partition(std::string_view name) override { lines.push_back(fmt::format("partition {}", name)); }
  void on_begin(std::optional<uint64_t> position) override { add("begin", position); }
  void on_end(std::optional<uint64_t> position) override { add("end", position); }
  void on_late_end(std::optional<uint64_t> position) override { add("late end", position); }
  void on_abort() override { lines.emplace_back("abort"); }
  void on_incomplete(const std::string& reason) override { lines.push_back("incomplete: " + reason); }
  void on_truncate(const SourceTable& table) override { lines.push_back("truncate " + table.id); }
  void on_notice(std::string_view text) override { lines.push_back(fmt::format("notice: {}", text)); }
  Lines target_columns(const SourceTable& /*table*/) override { return columns; }

  void look_ahead(const formats::RecordVisit& visit) override {
    formats::Framer framer(framing_);
    framer.feed(input_);
    framer.finish();
    while (const auto record = framer.next()) {
      if (!visit(*record)) return;
    }
  }

  void on_change(const Change& change) override {
    constexpr std::array kOps = {"insert", "update", "upsert", "delete"};
    lines.push_back(fmt::format("{} {}{}{}{}{}", kOps.at(static_cast<size_t>(change.op)), change.shape().table.id,
                                text(change.after), change.after && change.before ? " was" : "", text(change.before),
                                change.absent_unchanged ? " ..." : (change.tentative ? " ?" : "")));
    shapes.push_back(change.shape());
  }

  bool on_unparsed_row(const Shape& shape, std::string_view row_text) override {
    if (!row_text.starts_with('{') || contains(row_text, "[") || !is_json(row_text)) return false;
    formats::RowText row;
    row.parse(row_text);
    const auto quoted_name = [](const SourceColumn& column) { return json_string(column.name); };
    if (!std::ranges::equal(row.names, shape.columns, {}, {}, quoted_name)) return false;
    on_change({.op = Op::kUpsert, .after = {&shape, row.values}});
    return true;
  }

  void on_ddl(const Ddl& ddl) override {
    constexpr std::array kKinds = {"create",      "add",          "modify",        "rename",       "drop",
                                   "drop table",  "unsupported",  "drop database", "rename table", "set key",
                                   "remove rows", "replace rows", "mirror"};
    Lines words = {kKinds.at(static_cast<size_t>(ddl.kind)), ddl.table.id, ddl.name, ddl.other.id};
    for (const auto& rename : ddl.renames) words.insert(words.end(), {rename.from, rename.to});
    for (const auto& column : ddl.columns)
      words.push_back(column.name + (column.default_value ? '=' + *column.default_value : ""));
    if (!ddl.key.empty()) words.push_back("key " + join(ddl.key, ","));
    std::erase(words, "");
    lines.push_back(join(words, " "));
    steps.push_back(ddl);
  }

 private:
  void add(std::string_view event, std::optional<uint64_t> position) {
    lines.push_back(position ? fmt::format("{} {:x}", event, *position) : std::string(event));
  }

  static std::string text(const Image& image) {
    std::string result;
    for (size_t i = 0; i < image.values.size(); ++i) {
      result += fmt::format(" {}={}", image.shape->columns[i].name,
                            is_unchanged(image.values[i]) ? "(kept)" : image.values[i].view());
    }
    return result;
  }

  formats::FramerOptions framing_;
  std::string_view input_;
};

inline Lines transcribe(const formats::DecoderOptions& options, std::string_view bytes) {
  return Transcript().read(options, bytes).lines;
}

}  // namespace starsink::test
