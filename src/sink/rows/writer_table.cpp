#include "sink/rows/writer_table.h"

#include <algorithm>

#include "base/json_cursor.h"
#include "base/text.h"
#include "config/table_settings.h"
#include "starsink/error.h"

namespace starsink::sink {

void WriterTable::set_schema(SchemaRef schema) {
  schema_ = std::move(schema);
  keys.emplace(*schema_);
  condition_column = schema_->find(shared.settings.merge_condition);
  has_optional_columns = false;
  includes_all_columns =
      !schema_->columns.empty() && shared.settings.include_columns.empty() && shared.settings.exclude_columns.empty();
  layouts.clear();
  upsert_layout.reset();
  remove_layout.reset();
  first_template_id += expected_templates.size();
  expected_templates.clear();
  by_quoted_name_.clear();
  by_any_case_.reset();

  columns_.assign(schema_->columns.size(), {});
  for (size_t i = 0; i < columns_.size(); ++i) {
    const Column& column = schema_->columns[i];
    ColumnFacts& facts = columns_[i];
    facts.column = &column;
    facts.json_prefix = json_string(column.name) + ':';
    facts.included = config::takes_column(shared.settings, column.name);
    facts.type = column.type;
    facts.writable = facts.included && !column.generated;
    facts.optional = !column.generated && is_optional(column, shared.partial());
    facts.required = !column.nullable && !column.generated && !facts.optional;
    has_optional_columns = has_optional_columns || facts.optional;
    by_quoted_name_.emplace(std::string_view(facts.json_prefix).substr(0, facts.json_prefix.size() - 1), i);
  }
}

void WriterTable::apply(const SchemaChange& change, SchemaRef after) {
  if (const auto* rename = std::get_if<RenameColumn>(&change)) removed_names_.insert(to_lower(rename->from));
  if (const auto* drop = std::get_if<DropColumn>(&change)) removed_names_.insert(to_lower(drop->name));
  set_schema(std::move(after));
  replaced_schemas_.clear();
}

void WriterTable::undo(const SchemaChange& change, SchemaRef before) {
  if (const auto* rename = std::get_if<RenameColumn>(&change)) removed_names_.erase(to_lower(rename->from));
  if (const auto* drop = std::get_if<DropColumn>(&change)) removed_names_.erase(to_lower(drop->name));
  set_schema(std::move(before));
}

bool WriterTable::follow(const TableSchema& stored) {
  TableSchema followed = *schema_;
  const ColumnIndex known(*schema_);
  const ColumnIndex still_stored(stored);
  for (const Column& found : stored.columns) {
    // This writer's DROP or RENAME may not have run yet, so the server can still show the old name.
    if (removed_names_.contains(to_lower(found.name))) continue;
    const auto was_renamed_to_it = [&](const Column& column) {
      return !still_stored.find(column.name) &&
             equals_ignoring_case(shared.successor(column.name).value_or(""), found.name);
    };
    if (const auto index = known.find(found.name)) {
      Column& column = followed.columns[*index];
      if (found.type.holds(column.type)) column.type = found.type;
      column.nullable = column.nullable || found.nullable;
    } else if (std::ranges::none_of(schema_->columns, was_renamed_to_it)) {
      followed.columns.push_back(found);
    }
  }
  if (followed.columns == schema_->columns) return false;
  replaced_schemas_.push_back(schema_);
  set_schema(std::make_shared<const TableSchema>(std::move(followed)));
  return true;
}

void WriterTable::refuse(std::string_view why) const {
  throw Error(ErrorKind::kBadData, "table " + printable(shared.name.text()) + ": " + std::string(why));
}

std::optional<size_t> WriterTable::column_of(std::string_view quoted_name, bool& verbatim) const {
  if (const auto exact = by_quoted_name_.find(quoted_name);
      exact != by_quoted_name_.end() && columns_[exact->second].included) {
    return exact->second;
  }
  verbatim = false;
  std::string name;
  if (!append_unescaped(name, quoted_name)) return std::nullopt;
  if (!config::takes_column(shared.settings, name)) return kExcluded;
  if (!by_any_case_) by_any_case_.emplace(*schema_);
  return by_any_case_->find(name);
}

}  // namespace starsink::sink
