#include "pipeline/schema/history.h"

#include "base/text.h"
#include "pipeline/values/type_mapping.h"

namespace starsink::pipeline {

SchemaDrift SchemaHistory::compare(const Shape& shape, bool all_columns, bool repeats) const {
  SchemaDrift drift;
  std::set<std::string> present;
  for (const SourceColumn& column : shape.columns) {
    const auto known = columns_.find(*present.insert(to_lower(column.name)).first);
    if (known == columns_.end()) continue;
    const SourceType& was = known->second.type;
    if (was.declared() && column.type.declared() &&
        values::target_type(was, false) != values::target_type(column.type, false)) {
      drift.retyped.push_back({column, was});
    }
  }
  if (!all_columns) return drift;
  for (const auto& [name, column] : columns_) {
    if (!present.contains(name) && !(repeats && added_later_.contains(name))) drift.dropped.push_back(column.name);
  }
  return drift;
}

void SchemaHistory::record(const Shape& shape, bool all_columns, bool skipped) {
  auto columns = all_columns ? decltype(columns_){} : columns_;
  for (const SourceColumn& column : shape.columns) {
    const std::string name = to_lower(column.name);
    if (!columns_.empty() && !columns_.contains(name)) added_later_.insert(name);
    columns[name] = column;
  }
  const bool complete = !skipped && (complete_ || all_columns);
  if (columns == columns_ && complete == complete_) return;
  columns_ = std::move(columns);
  complete_ = complete;
  ++version_;
}

void SchemaHistory::record(const Ddl& ddl) {
  if (ddl.kind == Ddl::Kind::kCreateTable || ddl.kind == Ddl::Kind::kDropTable) {
    columns_.clear();
    declared_.clear();
  }
  declared_.erase(to_lower(ddl.name));
  if (!ddl.new_name.empty()) declared_.insert(to_lower(ddl.new_name));
  columns_.erase(to_lower(ddl.name));
  for (const SourceColumn& column : ddl.columns) {
    columns_.erase(*declared_.insert(to_lower(column.name)).first);
  }
  complete_ = false;
  ++version_;
}

bool SchemaHistory::has(std::string_view column) const {
  return columns_.contains(to_lower(column)) || declared_.contains(to_lower(column));
}

}  // namespace starsink::pipeline
