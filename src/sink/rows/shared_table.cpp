#include "sink/rows/shared_table.h"

#include <xxhash.h>

#include <utility>

#include "base/assertion.h"
#include "base/text.h"

namespace starsink::sink {
namespace {

/// Once this many fields have been recorded, every field counts as withheld.
constexpr size_t kMaxWithheld = 10'000;

}  // namespace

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

void SharedTable::withhold(std::string_view field) {
  const std::lock_guard lock(mutex_);
  if (withheld_.size() < kMaxWithheld) withheld_.insert(to_lower(field));
}

bool SharedTable::withholds(std::string_view field) const {
  const std::lock_guard lock(mutex_);
  return withheld_.size() == kMaxWithheld || withheld_.contains(to_lower(field));
}

void SharedTable::record(const SchemaChange& change) {
  if (const auto* add = std::get_if<AddColumn>(&change)) {
    const std::lock_guard lock(mutex_);
    successors_.erase(to_lower(add->column.name));
  }
  RenameColumn renamed;
  if (const auto* rename = std::get_if<RenameColumn>(&change)) renamed = *rename;
  if (const auto* drop = std::get_if<DropColumn>(&change)) renamed.from = drop->name;
  if (renamed.from.empty()) return;

  const std::lock_guard lock(mutex_);
  for (auto& [old_name, current] : successors_) {
    if (equals_ignoring_case(current, renamed.from)) current = renamed.to;
  }
  successors_[to_lower(renamed.from)] = renamed.to;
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
