#include "sink/rows/shared_table.h"

#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "base/assertion.h"
#include "base/text.h"
#include "sink/rows/table_fault.h"
#include "starrocks/load_expression.h"

namespace starsink::sink {
namespace {

/// Once this many fields have been recorded, every field counts as withheld.
constexpr size_t kMaxWithheld = 10'000;

Column input_field(std::string name, const ColumnMapping& mapping) {
  // The server's strict mode does not check mapped columns. The input gets a type, so that the writer checks it.
  const bool whole_number = mapping.fields.size() == 1 && to_lower(mapping.expression).starts_with("to_bitmap(") &&
                            std::ranges::count(mapping.expression, '(') == 1;
  return {.name = std::move(name),
          .type = ColumnType::parse(whole_number ? "LARGEINT" : "VARCHAR(1048576)"),
          .input_only = true};
}

}  // namespace

std::vector<ColumnMapping> column_mappings(const TableSettings& settings) {
  std::vector<ColumnMapping> mappings;
  mappings.reserve(settings.load_expressions.size());
  for (const auto& [column, expression] : settings.load_expressions)
    mappings.push_back({column, std::string(trim(expression)), starrocks::fields_read_by(expression)});
  return mappings;
}

TableSchema with_input_fields(TableSchema stored, const std::vector<ColumnMapping>& mappings) {
  for (const ColumnMapping& mapping : mappings) {
    const auto index = stored.find(mapping.column);
    if (!index) continue;
    Column& column = stored.columns[*index];
    const auto is_own_name = [&](const std::string& field) { return equals_ignoring_case(field, mapping.column); };
    if (std::ranges::any_of(mapping.fields, is_own_name)) {
      const bool key = column.key;
      column = input_field(column.name, mapping);
      column.key = key;
    } else {
      column.generated = true;
    }
    for (const std::string& field : mapping.fields) {
      if (!stored.find(field)) stored.columns.push_back(input_field(field, mapping));
    }
  }
  return stored;
}

SharedTable::SharedTable(TableName table_name, TableSettings table_settings)
    : name(std::move(table_name)),
      settings(std::move(table_settings)),
      mappings(column_mappings(settings)),
      rank(XXH3_64bits(name.table.data(), name.table.size())) {}

SchemaRef SharedTable::schema() const {
  const std::lock_guard lock(mutex_);
  return schema_;
}

uint64_t SharedTable::fingerprint() const {
  const std::lock_guard lock(mutex_);
  return fingerprint_;
}

void SharedTable::set_schema(TableSchema stored, uint64_t fingerprint) {
  SchemaRef schema;
  if (!stored.columns.empty())
    schema = std::make_shared<const TableSchema>(with_input_fields(std::move(stored), mappings));
  const std::lock_guard lock(mutex_);
  schema_ = std::move(schema);
  fingerprint_ = fingerprint;
}

std::optional<Error> SharedTable::outdated() const {
  const std::lock_guard lock(mutex_);
  return outdated_;
}

bool SharedTable::set_outdated(const Error& reason) {
  const std::lock_guard lock(mutex_);
  if (outdated_) return false;
  outdated_ = reason;
  return true;
}

void SharedTable::throw_if_outdated() const {
  if (const auto reason = outdated()) throw TableFault(*reason, name.table);
}

void SharedTable::withhold(std::string_view field) {
  const std::lock_guard lock(mutex_);
  if (withheld_.size() < kMaxWithheld) withheld_.insert(to_lower(field));
}

bool SharedTable::withholds(std::string_view field) const {
  const std::lock_guard lock(mutex_);
  return withheld_.size() == kMaxWithheld || withheld_.contains(to_lower(field));
}

void SharedTable::record(const SchemaChange& change) {
  const std::lock_guard lock(mutex_);
  const auto set_successor = [&](const std::string& from, const std::string& to) {
    for (auto& [old_name, current] : successors_) {
      if (equals_ignoring_case(current, from)) current = to;
    }
    successors_[to_lower(from)] = to;
  };
  if (const auto* add = std::get_if<AddColumn>(&change)) successors_.erase(to_lower(add->column.name));
  if (const auto* rename = std::get_if<RenameColumn>(&change)) set_successor(rename->from, rename->to);
  if (const auto* drop = std::get_if<DropColumn>(&change)) set_successor(drop->name, "");
}

std::optional<std::string> SharedTable::successor(std::string_view column) const {
  const std::lock_guard lock(mutex_);
  const auto found = successors_.find(to_lower(column));
  return found == successors_.end() ? std::nullopt : std::optional(found->second);
}

bool SharedTable::try_start_load() {
  const std::lock_guard lock(mutex_);
  if (!ddl_) ++loads_;
  return !ddl_;
}

void SharedTable::end_load() {
  const std::lock_guard lock(mutex_);
  STARSINK_ASSERT(loads_ > 0);
  --loads_;
}

bool SharedTable::try_start_ddl() {
  const std::lock_guard lock(mutex_);
  return !std::exchange(ddl_, true);
}

void SharedTable::end_ddl() {
  const std::lock_guard lock(mutex_);
  STARSINK_ASSERT(ddl_);
  ddl_ = false;
}

bool SharedTable::loading() const {
  const std::lock_guard lock(mutex_);
  return loads_ > 0;
}

}  // namespace starsink::sink
