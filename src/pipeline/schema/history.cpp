#include "pipeline/schema/history.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"
#include "pipeline/values/type_mapping.h"

namespace starsink::pipeline {
namespace {

constexpr size_t kMaxSuccessors = 8;

bool is_retyped(const SourceType& was, const SourceType& now) {
  return was.declared() && now.declared() &&
         (values::target_type(was, false) != values::target_type(now, false) || was.labels != now.labels);
}

bool has_fixed_size(const SourceType& type) {
  using enum SourceKind;
  constexpr std::array kFixedSize = {kBoolean, kInteger, kFloat, kDouble, kDate, kTime, kDateTime, kInstant};
  return !type.array && std::ranges::count(kFixedSize, type.kind) > 0;
}

std::set<std::string> lower_names_of(const Shape& shape) {
  std::set<std::string> names;
  for (const SourceColumn& column : shape.columns) names.insert(to_lower(column.name));
  return names;
}

std::map<std::string, size_t> places_in(const Shape& shape) {
  std::map<std::string, size_t> places;
  for (size_t i = 0; i < shape.columns.size(); ++i) places[to_lower(shape.columns[i].name)] = i;
  return places;
}

void add_successors(std::vector<std::string>& successors, const std::vector<std::string>& names) {
  for (size_t i = 0; i < names.size() && successors.size() < kMaxSuccessors; ++i) successors.push_back(names[i]);
}

}  // namespace

std::vector<std::string> SchemaHistory::new_names(const Shape& shape) const {
  std::vector<std::string> names;
  for (const SourceColumn& column : shape.columns) {
    if (!columns_.empty() && !has(column.name)) names.push_back(column.name);
  }
  return names;
}

std::vector<std::string> SchemaHistory::moved_names(const Shape& shape) const {
  std::vector<std::string> names;
  if (places_in(shape) == former_places_) return names;  // The row is one that was sent again.
  size_t latest = 0;
  for (const SourceColumn& column : shape.columns) {
    const auto place = places_.find(to_lower(column.name));
    if (place == places_.end()) continue;
    if (place->second < latest) names.push_back(column.name);
    latest = std::max(latest, place->second);
  }
  return names;
}

SchemaDrift SchemaHistory::compare(const Shape& shape, bool all_columns, const ChangeTraits& traits) const {
  const bool repeats = traits.repeats;
  SchemaDrift drift{.is_first = columns_.empty()};
  for (const SourceColumn& column : shape.columns) {
    const auto known = columns_.find(to_lower(column.name));
    if (known == columns_.end()) {
      if (!drift.is_first && !has(column.name)) drift.added.push_back(column);
    } else if (is_retyped(known->second.type, column.type)) {
      const auto former = former_types_.find(known->first);
      drift.retyped.push_back(
          {column, known->second.type, repeats && former != former_types_.end() && former->second == column.type});
    }
  }
  const std::set<std::string> present = lower_names_of(shape);
  const std::vector<std::string> newcomers = new_names(shape);
  std::vector<const SourceColumn*> lacked;
  for (const auto& [name, column] : columns_) {
    if (!present.contains(name)) lacked.push_back(&column);
  }
  const auto is_small = [](const SourceColumn* column) { return has_fixed_size(column->type); };
  drift.all_columns = all_columns || (traits.omits_only_large_values && !repeats && !lacked.empty() &&
                                      std::ranges::all_of(lacked, is_small));
  for (const SourceColumn* column : lacked) {
    const std::string name = to_lower(column->name);
    SchemaDrift::Missing missing{.name = column->name};
    if (const auto earlier = successors_.find(name); earlier != successors_.end()) missing.successors = earlier->second;
    add_successors(missing.successors, newcomers);
    missing.gone = drift.all_columns && !(repeats && added_later_.contains(name) && missing.successors.empty());
    if (missing.gone || !missing.successors.empty()) drift.missing.push_back(std::move(missing));
  }
  // PostgreSQL cannot reorder columns, and adds a new one last.
  if (all_columns && traits.omits_only_large_values && !repeats) {
    for (const std::string& name : moved_names(shape)) drift.missing.push_back({.name = name, .moved = true});
  }
  return drift;
}

void SchemaHistory::record(const Shape& shape, bool all_columns, bool skipped) {
  const std::set<std::string> present = lower_names_of(shape);
  const std::vector<std::string> newcomers = new_names(shape);
  for (const auto& [name, column] : columns_) {
    if (all_columns || present.contains(name)) {
      successors_.erase(name);
    } else if (!newcomers.empty()) {
      add_successors(successors_[name], newcomers);
    }
  }

  // A row that shows a drop may be an update, which can have its large values out of order.
  const auto is_gone = [&](const auto& place) { return !present.contains(place.first); };
  if (all_columns && std::erase_if(places_, is_gone) == 0 && places_in(shape) != places_)
    former_places_ = std::exchange(places_, places_in(shape));

  auto columns = all_columns ? decltype(columns_){} : columns_;
  for (const SourceColumn& column : shape.columns) {
    const std::string name = to_lower(column.name);
    const auto known = columns_.find(name);
    if (known == columns_.end() && !columns_.empty()) added_later_.insert(name);
    if (known != columns_.end() && known->second.type != column.type) former_types_[name] = known->second.type;
    columns[name] = column;
  }
  const bool complete = !skipped && (complete_ || all_columns);
  if (columns == columns_ && complete == complete_) return;
  columns_ = std::move(columns);
  complete_ = complete;
  ++version_;
}

void SchemaHistory::forget(const std::string& column) {
  const std::string name = to_lower(column);
  columns_.erase(name);
  declared_.erase(name);
  successors_.erase(name);
  removed_.insert(name);
}

void SchemaHistory::record(const Ddl& ddl) {
  if (ddl.kind == Ddl::Kind::kCreateTable || ddl.kind == Ddl::Kind::kDropTable) {
    const uint64_t version = version_;
    *this = {};
    version_ = version;
    created_ = !ddl.columns.empty();
  }
  if (ddl.kind == Ddl::Kind::kDropColumn) forget(ddl.name);

  std::map<std::string, SourceColumn> renamed;
  for (const RenameColumn& rename : ddl.renames) {
    if (const auto type = type_of(rename.from)) renamed[to_lower(rename.to)] = {rename.to, *type};
    forget(rename.from);
  }
  for (const RenameColumn& rename : ddl.renames) declared_.insert(to_lower(rename.to));
  columns_.merge(renamed);

  for (const SourceColumn& column : ddl.columns) columns_.erase(*declared_.insert(to_lower(column.name)).first);
  complete_ = false;
  ++version_;
}

bool SchemaHistory::has(std::string_view column) const {
  return columns_.contains(to_lower(column)) || declared_.contains(to_lower(column));
}

bool SchemaHistory::lacks(std::string_view column) const {
  return !has(column) && (created_ || removed_.contains(to_lower(column)));
}

std::optional<SourceType> SchemaHistory::type_of(std::string_view column) const {
  const auto known = columns_.find(to_lower(column));
  return known == columns_.end() ? std::nullopt : std::optional(known->second.type);
}

}  // namespace starsink::pipeline
