#include "sink/rows/open_table.h"

#include <algorithm>

#include "base/text.h"
#include "config/table_settings.h"
#include "starsink/error.h"

namespace starsink::sink {

void OpenTable::set_schema(SchemaRef schema) {
  schema_ = std::move(schema);
  keys.emplace(*schema_);
  condition_column = schema_->find(shared.settings.merge_condition);
  has_optional_columns = false;
  takes_all_columns =
      !schema_->columns.empty() && shared.settings.include_columns.empty() && shared.settings.exclude_columns.empty();
  layouts.clear();
  upsert_layout.reset();
  remove_layout.reset();
  by_key_.clear();

  columns_.assign(schema_->columns.size(), {});
  for (size_t i = 0; i < columns_.size(); ++i) {
    const Column& column = schema_->columns[i];
    ColumnFacts& facts = columns_[i];
    facts.column = &column;
    facts.label = json_string(column.name) + ':';
    facts.taken = config::takes_column(shared.settings, column.name);
    facts.type = column.type;
    facts.writable = facts.taken && !column.generated;
    facts.optional = !column.generated && is_optional(column, shared.partial());
    facts.required = !column.nullable && !column.generated && !facts.optional;
    has_optional_columns = has_optional_columns || facts.optional;
    by_key_.emplace(std::string_view(facts.label).substr(0, facts.label.size() - 1), i);
  }
}

void OpenTable::make(const SchemaChange& change, SchemaRef after) {
  if (const auto* rename = std::get_if<RenameColumn>(&change)) given_up_.insert(to_lower(rename->from));
  if (const auto* drop = std::get_if<DropColumn>(&change)) given_up_.insert(to_lower(drop->name));
  set_schema(std::move(after));
  outgrown_.clear();
}

bool OpenTable::follow(const TableSchema& stored) {
  TableSchema followed = *schema_;
  for (const Column& found : stored.columns) {
    // Our own changes may not have run yet, so a name that we gave up says nothing of its present column.
    if (given_up_.contains(to_lower(found.name))) continue;
    const auto is_former_self = [&](const Column& column) {
      return !stored.find(column.name) && equals_ignoring_case(shared.successor(column.name).value_or(""), found.name);
    };
    if (const auto index = followed.find(found.name)) {
      Column& column = followed.columns[*index];
      if (found.type.holds(column.type)) column.type = found.type;
      column.nullable = column.nullable || found.nullable;
    } else if (std::ranges::none_of(schema_->columns, is_former_self)) {
      followed.columns.push_back(found);
    }
  }
  if (followed.columns == schema_->columns) return false;
  outgrown_.push_back(schema_);
  set_schema(std::make_shared<const TableSchema>(std::move(followed)));
  return true;
}

void OpenTable::refuse(std::string_view why) const {
  throw Error(ErrorKind::kBadData, "table " + printable(shared.name.text()) + ": " + std::string(why));
}

std::optional<size_t> OpenTable::column_of(std::string_view key, bool& verbatim) const {
  if (const auto exact = by_key_.find(key); exact != by_key_.end() && columns_[exact->second].taken) {
    return exact->second;
  }
  verbatim = false;
  std::string name;
  if (!append_unescaped(name, key)) return std::nullopt;
  return config::takes_column(shared.settings, name) ? schema_->find(name) : kDropped;
}

}  // namespace starsink::sink
