#include "sink/rows/row_reader.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/plain_values.h"
#include "base/text.h"

namespace starsink::sink {
namespace {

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
  } else {
    read_object(table, row.json(), padded_copy);
  }
  make_key(table);
}

bool RowReader::read_plain(OpenTable& table, const RowTemplate& form, std::string_view json) {
  if (!form.is_for(table.schema())) return false;
  if (values.size() < table.columns().size()) values.resize(table.columns().size());
  if (!form.read(json, values, checker_)) return false;
  KeyMaker& keys = *table.keys;
  if (keys.columns().empty()) return true;
  key = keys.make(values);
  return keys.encoded_size() <= kMaxKeyBytes;
}

void RowReader::read_object(OpenTable& table, std::string_view json, const char* padded_copy) {
  const char* problem = padded_copy != nullptr ? scanner_.split_padded({padded_copy, json.size()}, fields_)
                                               : scanner_.split(json, fields_);
  if (problem != nullptr) table.refuse(fmt::format("the row is not one JSON object ({}); correct it", problem));

  const char* origin = padded_copy != nullptr ? padded_copy : json.data();
  order.clear();
  for (const auto [name, value] : fields_) {
    const auto index = table.column_of(name, verbatim);
    if (!index) refuse_unknown_column(table, name);
    if (*index == OpenTable::kDropped) continue;
    order.push_back({*index});
    take(table, *index, {json.data() + (value.data() - origin), value.size()});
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
  if (column.generated)
    refuse(table, index, value,
           "the column is generated, or computed by a load expression; exclude it in the table's settings");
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
