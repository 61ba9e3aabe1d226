// The environment variable STARSINK_FUZZ_TARGET names the target. Any input may be refused with an Error; none may
// crash, or break what a target requires.

#include <simdjson.h>

#include <cstdlib>
#include <functional>
#include <map>

#include "base/json_cursor.h"
#include "base/time_zone.h"
#include "formats/debezium/peek.h"
#include "formats/mysql/ddl.h"
#include "formats/transcript.h"
#include "formats/type_names.h"
#include "pipeline/values/column_profile.h"
#include "pipeline/values/type_mapping.h"
#include "sink/rows/row_reader.h"

namespace starsink::test {
namespace {

void require(bool condition) {
  if (!condition) std::abort();
}

/// Requires that every value is valid JSON, and stays so when it is encoded for its own type.
class CheckingOutput final : public Transcript {
  void on_change(const Change& change) override {
    require(change.op == Op::kDelete ? change.before && !change.after : bool(change.after));
    Transcript::on_change(change);
    for (const auto& image : {change.after, change.before}) {
      if (image) check(image);
    }
  }

  void on_ddl(const Ddl& ddl) override {
    for (const auto& column : ddl.columns) values::target_column(column, false);
  }

  static void check(const Image& image) {
    require(image.values.size() == image.shape->columns.size());
    values::EncoderState context;
    std::string buffer;
    for (size_t i = 0; i < image.values.size(); ++i) {
      if (is_unchanged(image.values[i])) continue;
      const auto& column = image.shape->columns[i];
      require(is_json(image.values[i].view()));
      const values::Encoder encoder(column.type, values::target_column(column, false), context);
      require(is_json(encoder.encode(image.values[i], buffer)));
    }
  }
};

/// Records from a topic are always parsed in full, so they show what matching a known layout must give.
void fuzz_decoder(const std::string& format, std::string_view input) {
  const bool odd = input.size() % 2 == 1;
  const auto events_from = [&](std::string_view topic) {
    CheckingOutput output;
    if (odd) output.columns = {"id", "name"};
    const auto transactions = odd ? formats::Transactions::kMarked : formats::Transactions::kPerRow;
    Lines lines = output.read({.format = format, .transactions = transactions, .table = "d.t"}, input, topic).lines;
    for (auto& line : lines) {
      if (line.starts_with("error")) line.resize(line.find(':'));
    }
    return lines;
  };
  // On a topic of another name, Debezium's transaction records may be a user's rows.
  require(events_from({}) == events_from("db.transaction"));
}

/// Lines are a Kafka record's key and value in turn.
void fuzz_kafka_records(std::string_view input) {
  CheckingOutput output;
  const auto decoder = formats::make_decoder({.format = "debezium-json"});
  const Lines lines = split(input, '\n');
  for (size_t i = 0; i + 1 < lines.size(); i += 2) {
    formats::peek_debezium(lines[i + 1]);
    decoder->decode({.text = lines[i + 1], .key = lines[i], .topic = "d.t"}, output);
  }
}

/// Nullopt if the input is refused.
std::optional<Lines> records_of(std::string_view input, size_t piece, bool csv) try {
  formats::Framer framer({.csv = csv, .max_record_bytes = 1 << 20});
  Lines records;
  for (size_t at = 0; at < input.size() + piece; at += piece) {
    at < input.size() ? framer.feed(input.substr(at, piece)) : framer.finish();
    while (const auto record = framer.next()) {
      require(!record->text.empty());
      records.push_back(fmt::format("{} {} {}", record->line, record->end, record->text));
    }
  }
  return records;
} catch (const Error&) {
  return std::nullopt;
}

void fuzz_framer(std::string_view input) {
  for (const bool csv : {false, true})
    require(records_of(input, input.size() + 1, csv) == records_of(input, 1 + input.size() % 3, csv));
}

void fuzz_json_cursor(std::string_view input) {
  static simdjson::dom::parser parser;
  const auto verdict = parser.parse(input.data(), input.size()).error();
  // simdjson refuses numbers that a double or 64 bits cannot hold.
  if (verdict == simdjson::NUMBER_ERROR || verdict == simdjson::DEPTH_ERROR || contains(input, {"\0", 1})) {
    is_json(input);
  } else {
    require(is_json(input) == (verdict == simdjson::SUCCESS));
  }
}

void fuzz_unescape(std::string_view input) {
  std::string text;
  const bool unescaped = append_unescaped(text, input);
  if (input.starts_with('"') && input.ends_with('"') && is_json(input)) require(unescaped && is_utf8(text));
  text.clear();
  require(append_unescaped(text, json_string(input)) && text == input);
}

void fuzz_type_names(std::string_view input) {
  for (const auto& source : {formats::mysql_type(input), formats::postgres_type(input)}) {
    const ColumnType type = values::target_type(source, input.size() % 2 == 1);
    require(ColumnType::parse(type.sql()) == type);
  }
  parse_utc_offset(input);
  values::parse_source_type(input);
}

void fuzz_column_type(std::string_view input) {
  const ColumnType type = ColumnType::parse(input);
  require(type.kind == TypeKind::kOther || ColumnType::parse(type.sql()) == type);
}

void fuzz_mysql_ddl(std::string_view input) {
  for (const auto& step : formats::parse_mysql_ddl(input, "d").steps) {
    require(!step.table.name.empty());
    for (const auto& column : step.columns) values::target_column(column, false);
  }
}

/// The first three bytes choose the source type, the target type and the settings.
void fuzz_values(std::string_view input) {
  static const std::vector<SourceType> kSources = {{},
                                                   {.kind = SourceKind::kCsvText},
                                                   {.wire = Wire::kConnect},
                                                   {.kind = SourceKind::kBits, .wire = Wire::kBase64},
                                                   formats::postgres_type("text[]"),
                                                   formats::postgres_type("date[]"),
                                                   formats::postgres_type("jsonb"),
                                                   formats::postgres_type("bytea"),
                                                   formats::mysql_type("blob"),
                                                   formats::mysql_type("set('a','b')"),
                                                   values::parse_source_type("decimal-base64(2)"),
                                                   values::parse_source_type("epoch-days"),
                                                   values::parse_source_type("epoch-seconds"),
                                                   values::parse_source_type("time-nanos")};
  static const Lines kTargets =
      split("BOOLEAN INT FLOAT DECIMAL(9,2) STRING VARBINARY DATE DATETIME JSON ARRAY<INT>", ' ');
  static const cctz::time_zone kZone = load_time_zone("America/New_York").value();
  if (input.size() < 3 || !is_utf8(input.substr(3))) return;
  const auto choice = [&](size_t at) { return static_cast<unsigned char>(input[at]); };
  const auto& source = kSources[choice(0) % kSources.size()];
  const Column target{"c", ColumnType::parse(kTargets[choice(1) % kTargets.size()])};
  values::EncoderState context{.zone = kZone};
  if (choice(2) % 4 < 3) context.date_order = static_cast<values::DateOrder>(choice(2) % 4);
  if (choice(2) % 3 < 2) context.decimal_separator = ".,"[choice(2) % 3];
  const std::string_view text = trim(input.substr(3));
  const std::string token = is_json(text) ? std::string(text) : json_string(text);
  values::ColumnProfile profile;
  profile.add(source, token, context);
  require(profile.type(values::ColumnProfile::Role::kValue) || token == "null" || source.kind == SourceKind::kCsvText);
  std::string buffer;
  require(is_json(values::Encoder(source, target, context).encode(token, buffer)));
}

/// Lines are rows for one table, so that later ones meet the quick way. Whatever the library takes must be valid JSON,
/// and what the quick way takes the parser must take too, with the same key.
void fuzz_library_rows(std::string_view input) {
  static const Config kConfig;
  static const auto kSchema = [] {
    TableSchema schema;
    for (const auto& type :
         split("BIGINT;VARCHAR(8);DATETIME;DECIMAL(9,2);BOOLEAN;FLOAT;JSON;ARRAY<DATE>;VARBINARY", ';')) {
      const size_t index = schema.columns.size();
      schema.columns.push_back(
          {.name = {static_cast<char>('a' + index)}, .type = ColumnType::parse(type), .key = index < 4});
    }
    return std::make_shared<const TableSchema>(schema);
  }();
  static sink::RowReader reader(kConfig);
  sink::SharedTable shared({}, {});
  sink::WriterTable table(shared, kSchema);
  for (const auto& row : split(input, '\n')) {
    const bool plain = reader.match(table, table.last_template, row);
    const sink::Key plain_key = reader.key;
    try {
      reader.read(table, row, sink::RowReader::Scope::kWholeRow);
    } catch (const Error&) {
      require(!plain);
      continue;
    }
    require(is_json(row) && (!plain || (reader.verbatim && reader.key == plain_key)));
    if (reader.verbatim) table.last_template.assign(kSchema, reader.field_order, sink::RowTemplate::Spelling::kAny, 0);
  }
}

std::function<void(std::string_view)> chosen_target() {
  const char* variable = std::getenv("STARSINK_FUZZ_TARGET");
  const std::string name = variable == nullptr ? "" : variable;
  for (const formats::Format* format : formats::all_formats()) {
    if (format->name == name) return std::bind_front(fuzz_decoder, name);
  }
  const std::map<std::string, void (*)(std::string_view)> others = {
      {"kafka-records", fuzz_kafka_records}, {"framer", fuzz_framer},         {"json-cursor", fuzz_json_cursor},
      {"unescape", fuzz_unescape},           {"type-names", fuzz_type_names}, {"column-type", fuzz_column_type},
      {"mysql-ddl", fuzz_mysql_ddl},         {"values", fuzz_values},         {"library-rows", fuzz_library_rows}};
  return others.at(name);
}

}  // namespace
}  // namespace starsink::test

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const auto target = starsink::test::chosen_target();
  try {
    target({reinterpret_cast<const char*>(data), size});
  } catch (const starsink::Error&) {
    // Refusing an input is right.
  }
  return 0;
}
