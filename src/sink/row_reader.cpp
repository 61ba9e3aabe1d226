#include "sink/row_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "sink/plain_values.h"

namespace starsink::sink {
namespace {

/// The length of the string, number or word at the start of `text`, unchecked but for a string's encoding; 0 if there
/// is none.
size_t scalar_size(std::string_view text) {
  if (text.front() != '"') return text.find_first_not_of("0123456789+-.Eaeflnrstu");
  size_t end = 1;
  while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
  return is_json_string(text.substr(0, end + 1)) ? end + 1 : 0;
}

[[noreturn]] void refuse_unknown_column(const OpenTable& table, std::string_view key) {
  const std::string_view name = key.substr(1, key.size() - 2);
  std::vector<std::string> names;
  for (const auto& column : table.schema()->columns) names.push_back(column.name);
  const std::string guess = nearest(name, names);
  table.refuse(fmt::format("no column '{}'; {}add it to the table, or exclude it in the table's settings",
                           printable(name),
                           guess.empty() ? "" : fmt::format("did you mean '{}'? If not, ", printable(guess))));
}

}  // namespace

void RowReader::refuse(const OpenTable& table, size_t index, std::string_view value, std::string_view why) const {
  const Column& column = *table.columns()[index].column;
  table.refuse(fmt::format("column {} ({}) cannot take {}: {}", printable(column.name), column.type.sql(),
                           sanitize_ ? "the value" : printable(value), why));
}

void RowReader::read(OpenTable& table, const Row& row, Depth depth, const char* padded_copy) {
  if (table.columns().empty()) {
    throw Error(ErrorKind::kConfig,
                fmt::format("table {} has been dropped; create it again", printable(table.shared.name.text())));
  }
  depth_ = depth;
  values.assign(table.columns().size(), {});
  verbatim = !row.is_cells();
  if (row.is_cells()) {
    read_cells(table, row.cells());
  } else if (!read_usual_object(table, row.json())) {
    values.assign(values.size(), {});
    read_object(table, row.json(), padded_copy);
  }
  make_key(table);
}

/// Reads a row that is laid out like the one before, with no space and nothing nested, several times faster than a
/// parser can. False if it is not such a row.
bool RowReader::read_usual_object(const OpenTable& table, std::string_view json) {
  if (depth_ != Depth::kWholeRow || !json.starts_with('{')) return false;
  json.remove_prefix(1);
  for (const size_t index : table.usual_order()) {
    const OpenTable::ColumnFacts& facts = table.columns()[index];
    if (json.size() <= facts.label.size() || !same_bytes(json.data(), facts.label.data(), facts.label.size()))
      return false;
    json.remove_prefix(facts.label.size());
    size_t size = plain_value(facts.type, json);
    const bool checked = size > 0;
    if (!checked) size = std::min(scalar_size(json), json.size());
    if (size == 0 || size == json.size() || !facts.writable || !values[index].empty()) return false;

    const char next = json[size];
    if (next != ',' && (next != '}' || size + 1 != json.size())) return false;
    if (checked) {
      values[index] = {json.data(), size};
    } else {
      take(table, index, {json.data(), size});
    }
    if (next == '}') return true;
    json.remove_prefix(size + 1);
  }
  return false;
}

void RowReader::read_object(OpenTable& table, std::string_view json, const char* padded_copy) {
  const char* problem = padded_copy != nullptr ? scanner_.split_padded({padded_copy, json.size()}, fields_)
                                               : scanner_.split(json, fields_);
  if (problem != nullptr) table.refuse(fmt::format("the row is not one JSON object ({}); correct it", problem));

  const char* origin = padded_copy != nullptr ? padded_copy : json.data();
  for (size_t position = 0; position < fields_.size(); ++position) {
    const auto [name, value] = fields_[position];
    const auto index = table.column_of(name, position, verbatim);
    if (!index) refuse_unknown_column(table, name);
    if (*index != OpenTable::kDropped) take(table, *index, {json.data() + (value.data() - origin), value.size()});
  }
}

void RowReader::read_cells(const OpenTable& table, std::span<const Cell> cells) {
  for (const auto& [index, value] : cells) {
    if (index >= values.size() || value.empty()) {
      throw Error(ErrorKind::kUsage,
                  fmt::format("table {}: the cell for column {} is empty or past the schema's end; take indexes "
                              "from Table::schema()",
                              printable(table.shared.name.text()), index));
    }
    const OpenTable::ColumnFacts& facts = table.columns()[index];
    if (depth_ == Depth::kWholeRow && facts.writable && values[index].empty() &&
        plain_value(facts.type, value) == value.size()) {
      values[index] = value;
      continue;
    }
    if (!facts.taken) continue;
    if (value.front() == '"' && !is_json_string(value))
      refuse(table, index, value, "it is not a JSON string in UTF-8; correct it");
    take(table, index, value);
  }
}

void RowReader::take(const OpenTable& table, size_t index, std::string_view value) {
  const Column& column = *table.columns()[index].column;
  if (depth_ == Depth::kKeyOnly && !column.key) return;
  if (!values[index].empty()) refuse(table, index, value, "the row gives that column twice; remove one");
  if (column.generated) refuse(table, index, value, "the column is generated; exclude it in the table's settings");
  if (value == kNull) {
    if (!column.nullable) refuse(table, index, value, "the column is NOT NULL; give it a value, or make it nullable");
  } else if (validate_ || column.key) {
    if (const char* problem = checker_.check(column.type, value)) refuse(table, index, value, problem);
  }
  values[index] = value;
}

void RowReader::make_key(OpenTable& table) {
  KeyMaker& keys = *table.keys;
  if (keys.columns().empty()) return;
  for (const size_t index : keys.columns()) {
    if (!values[index].empty()) continue;
    const Column& column = *table.columns()[index].column;
    if (column.auto_increment && depth_ == Depth::kWholeRow) {
      // The server will issue a new key, so this row replaces no other.
      key = {++table.issued_keys, UINT64_MAX / 3};
      return;
    }
    table.refuse(fmt::format("the row lacks key column {}; give it a value", printable(column.name)));
  }
  key = keys.make(values);
  if (keys.encoded_size() > kMaxKeyBytes && table.schema()->model == TableModel::kPrimaryKey) {
    const size_t last = keys.columns().back();
    refuse(table, last, values[last],
           fmt::format("the primary key takes {} bytes, and StarRocks allows {}; use a shorter key",
                       keys.encoded_size(), kMaxKeyBytes));
  }
}

void RowReader::demand_required_columns(const OpenTable& table) const {
  for (size_t index = 0; index < values.size(); ++index) {
    if (values[index].empty() && table.columns()[index].required) {
      table.refuse(fmt::format("the row lacks column {}, which is NOT NULL and has no default; give it a value",
                               printable(table.columns()[index].column->name)));
    }
  }
}

}  // namespace starsink::sink
