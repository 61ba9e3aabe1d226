#include "sink/open_table.h"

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
