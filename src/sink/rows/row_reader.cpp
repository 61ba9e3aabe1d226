#include "sink/rows/row_reader.h"

#include <fmt/format.h>

#include <utility>

#include "base/plain_values.h"
#include "base/text.h"
#include "base/time_zone.h"
#include "config/table_settings.h"
#include "sink/rows/value_check.h"
#include "sink/rows/zoned_times.h"

namespace starsink::sink {
namespace {

[[noreturn]] void refuse_unknown_column(const WriterTable& table, std::string_view key) {
  const std::string_view name = key.substr(1, key.size() - 2);
  if (name == "__op")
    table.refuse("__op is no column; leave it out, and call Writer::remove for a row in which it is 1");
  std::vector<std::string> names;
  for (const auto& column : table.schema()->columns) names.push_back(column.name);
  const std::string guess = nearest(name, names);
  table.refuse(fmt::format("no column '{}'; {}add it to the table, or exclude it in the table's settings",
                           printable(name),
                           guess.empty() ? "" : fmt::format("did you mean '{}'? If not, ", printable(guess))));
}

/// Checks the key that the table's KeyMaker made last.
[[gnu::always_inline]] inline bool key_is_too_long(const WriterTable& table) {
  return table.keys->encoded_size() > kMaxKeyBytes && table.schema()->model == TableModel::kPrimaryKey;
}

}  // namespace

RowReader::RowReader(const Config& config)
    : validate_(config.validate_rows),
      sanitize_(config.sanitize_error_log),
      zone_(load_time_zone(config.time_zone).value()) {}

[[gnu::always_inline]] inline const char* RowReader::column_problem(const WriterTable& table, size_t index) const {
  if (!values[index].empty()) return "the row gives that column twice; remove one";
  if (table.columns()[index].writable) return nullptr;
  return "the column is generated, or computed by a load expression; exclude it in the table's settings";
}

inline std::optional<size_t> RowReader::missing_column(const WriterTable& table, bool is_update) const {
  for (size_t index = 0; !is_update && index < values.size(); ++index) {
    if (values[index].empty() && table.columns()[index].required) return index;
  }
  if (table.condition_column && values[*table.condition_column].empty()) return table.condition_column;
  return std::nullopt;
}

inline std::optional<size_t> RowReader::missing_key_column(const WriterTable& table) const {
  for (const size_t index : table.keys->columns()) {
    if (values[index].empty()) return index;
  }
  return std::nullopt;
}

void RowReader::refuse(const WriterTable& table, size_t index, std::string_view value, std::string_view why) const {
  const Column& column = *table.columns()[index].column;
  table.refuse(fmt::format("column {} ({}) cannot take {}: {}", printable(column.name), column.type.sql(),
                           sanitize_ || value.empty() ? "the value" : printable(value), why));
}

void RowReader::read(WriterTable& table, const Row& row, Scope scope) {
  if (table.columns().empty()) {
    throw Error(ErrorKind::kConfig,
                fmt::format("table {} has been dropped; create it again", printable(table.shared.name.text())));
  }
  scope_ = scope;
  values.assign(table.columns().size(), {});
  verbatim = !row.is_cells();
  if (row.is_cells()) {
    read_cells(table, row.cells());
  } else {
    read_object(table, row.json());
  }
  make_key(table);
}

bool RowReader::match(WriterTable& table, const RowTemplate& row_template, std::string_view json) {
  if (!row_template.is_for(table.schema())) return false;
  if (values.size() < table.columns().size()) values.resize(table.columns().size());
  if (!row_template.match(json, values)) return false;
  KeyMaker& keys = *table.keys;
  if (keys.columns().empty()) return true;
  key = keys.make(values);
  return !key_is_too_long(table);
}

bool RowReader::accepts_fields(const WriterTable& table, std::span<const ExpectedField> fields) {
  values.assign(table.columns().size(), {});
  for (const auto& field : fields) {
    if (field.column >= values.size() || column_problem(table, field.column) != nullptr) return false;
    values[field.column] = kNull;
  }
  return !fields.empty() && !missing_key_column(table) && !missing_column(table, false);
}

void RowReader::read_object(WriterTable& table, std::string_view json) {
  if (const auto problem = split_object(json, members_))
    table.refuse(fmt::format("the row is not one JSON object ({}); write it as valid JSON", *problem));

  field_order.clear();
  for (const auto [name, value] : members_) {
    const auto index = table.column_of(name, verbatim);
    if (!index) refuse_unknown_column(table, name);
    if (*index == WriterTable::kExcluded) continue;
    field_order.push_back({*index});
    set_value(table, *index, value, validate_);
  }
}

void RowReader::read_cells(const WriterTable& table, std::span<const Cell> cells) {
  for (const auto& [index, value] : cells) {
    const bool is_json_text = value.kind() == Value::Kind::kJson;
    const std::string_view json = value.view();
    if (index >= values.size() || (is_json_text && json.empty())) {
      throw Error(ErrorKind::kUsage,
                  fmt::format("table {}: the cell for column {} is empty or past the schema's end; take indexes "
                              "from Table::schema()",
                              printable(table.shared.name.text()), index));
    }
    const WriterTable::ColumnFacts& facts = table.columns()[index];
    if (is_json_text && scope_ == Scope::kWholeRow && column_problem(table, index) == nullptr &&
        plain_value(facts.type, json) == json.size()) {
      values[index] = json;
      continue;
    }
    if (!facts.included) continue;
    if (!is_json_text) {
      set_typed_value(table, index, value);
      continue;
    }
    if (is_string(json) && !(json.ends_with('"') && is_json(json)))
      refuse(table, index, json,
             "it is not a JSON string in UTF-8 with valid escapes; correct it, or pass it as Value::text");
    set_value(table, index, json, validate_);
  }
}

std::string& RowReader::text_buffer(size_t index) {
  // This grows at most once for a row, before any of the row's values points into it.
  if (texts_.size() < values.size()) texts_.resize(values.size());
  return texts_[index];
}

void RowReader::set_typed_value(const WriterTable& table, size_t index, Value value) {
  const Column& column = *table.columns()[index].column;
  if (scope_ == Scope::kKeyOnly && !column.key) return;
  std::string& json = text_buffer(index);
  json.clear();
  try {
    value.append_json(json);
  } catch (const Error& error) {
    refuse(table, index, {}, error.what());
  }
  if (const char* problem = check_value_kind(column.type, value.kind(), json)) refuse(table, index, json, problem);
  spell_out_whole_number(column.type, value.kind(), json);
  set_value(table, index, json, true);
}

void RowReader::set_value(const WriterTable& table, size_t index, std::string_view value, bool check) {
  const Column& column = *table.columns()[index].column;
  if (scope_ == Scope::kKeyOnly && !column.key) return;
  if (const char* problem = column_problem(table, index)) refuse(table, index, value, problem);
  if (value == kNull) {
    if (!column.nullable) refuse(table, index, value, "the column is NOT NULL; give it a value, or make it nullable");
  } else if (plain_value(column.type, value) != value.size()) {
    if (is_temporal(column.type.kind) || !column.type.members.empty()) value = in_sink_zone(table, index, value);
    if (const char* problem = check || column.key ? check_value(column.type, value) : nullptr)
      refuse(table, index, value, problem);
  }
  values[index] = value;
}

std::string_view RowReader::in_sink_zone(const WriterTable& table, size_t index, std::string_view value) {
  auto converted = convert_zoned_times(table.columns()[index].type, value, zone_);
  if (!converted) return value;
  if (converted->is_ambiguous && config::orders_rows(table.shared.settings, *table.schema(), index)) {
    refuse(table, index, value,
           "it falls in the hour that the sink's time zone repeats, so it could not be told from an earlier instant; "
           "use a zone without daylight saving time, such as UTC");
  }
  verbatim = false;
  return text_buffer(index) = std::move(converted->json);
}

void RowReader::make_key(WriterTable& table) {
  server_assigns_key = false;
  KeyMaker& keys = *table.keys;
  if (keys.columns().empty()) return;
  if (const auto missing = missing_key_column(table)) {
    const Column& column = *table.columns()[*missing].column;
    server_assigns_key = column.auto_increment && scope_ == Scope::kWholeRow;
    if (!server_assigns_key)
      table.refuse(fmt::format("the row lacks key column {}; give it a value", printable(column.name)));
    // The row replaces no other row, so it gets a key of its own.
    key = {++table.auto_increment_rows, UINT64_MAX / 3};
    return;
  }
  key = keys.make(values);
  if (key_is_too_long(table)) {
    const size_t last = keys.columns().back();
    refuse(table, last, values[last],
           fmt::format("the primary key takes {} bytes, and StarRocks allows {}. Key the table on other columns that "
                       "are unique and shorter (primary-key under tables, for a new table). If the source deletes no "
                       "rows and changes no keys, you can instead create it with UNIQUE KEY, which has no such limit",
                       keys.encoded_size(), kMaxKeyBytes));
  }
}

void RowReader::demand_complete(const WriterTable& table, bool is_update) const {
  const auto missing = missing_column(table, is_update);
  if (!missing) return;
  const std::string name = printable(table.columns()[*missing].column->name);
  table.refuse(
      missing == table.condition_column
          ? fmt::format("the row lacks its merge condition column {}; give it a value", name)
          : fmt::format("the row lacks column {}, which is NOT NULL and has no default; give it a value", name));
}

}  // namespace starsink::sink
