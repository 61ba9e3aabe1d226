#include "sandbox/load/row_builder.h"

#include <fmt/core.h>

#include <algorithm>

#include "sandbox/sql/translator.h"
#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

constexpr std::size_t kMaxKeyBytes = 128;
constexpr std::string_view kOperationField = "__op";

/// What a partial update stores in a new row's NOT NULL column that has no default.
Value zero_value(const Type& type) {
  if (type.is_temporal()) return convert("1970-01-01", type);
  if (type.kind == Type::Kind::kArray) return "[]";
  return type.kind < Type::Kind::kDate ? convert("0", type) : Value("");
}

Expression parameter(std::size_t index, const std::string& name, const Type& type) {
  return {fmt::format("?{}", index + 1), type, name};
}

}  // namespace

RowBuilder::RowBuilder(Store& store, TablePtr table, const Headers& headers, bool json)
    : store_(store),
      batch_{std::move(table)},
      table_(*batch_.table),
      strict_(equal_ignoring_case(header_value(headers, "strict_mode"), "true")),
      origins_(table_.columns.size()) {
  if (const std::string listed = header_value(headers, "columns"); !listed.empty()) {
    read_columns(listed);
  } else {
    for (const auto& column : table_.columns) {
      if (!column.auto_increment && column.generated_as.empty()) add_field(column.name);
    }
  }
  if (json && table_.model == Table::Model::kPrimary && !operation_.listed()) add_field(std::string(kOperationField));
  plan_updates(headers);
  plan_filter(header_value(headers, "where"));
}

// Expressions may name fields that are listed after them, so they are read in a second pass.
void RowBuilder::read_columns(const std::string& header) {
  Tokens tokens(header);
  std::vector<std::pair<std::string, std::size_t>> assignments;
  tokens.list([&] {
    const std::string name = tokens.name();
    if (!tokens.accept("=")) return add_field(name);
    assignments.emplace_back(name, tokens.position());
    while (!tokens.at_end() && !tokens.is(",")) tokens.skip();
  });
  if (!tokens.at_end()) tokens.fail();
  if (assignments.empty()) return;

  std::vector<Expression> fields;
  for (const auto& name : field_names_) fields.push_back(parameter(fields.size(), name, {Type::Kind::kVarchar}));
  Translator translator(tokens);
  translator.add_columns(std::move(fields));
  std::vector<std::string> items;
  for (const auto& [name, position] : assignments) {
    Origin* origin = origin_of(name);
    if (origin == nullptr) throw Error("Mapping column is not in table. column: " + name);
    origin->computed = items.size();
    tokens.seek(position);
    items.push_back(translator.expression().sql);
  }
  expressions_.emplace(store_.sqlite(), "SELECT " + join(items, ","));
}

// A name that is not a column is a field that nothing stores.
void RowBuilder::add_field(const std::string& name) {
  if (Origin* origin = origin_of(name)) {
    if (origin->field) throw Error("Duplicate column: " + name);
    origin->field = field_names_.size();
  }
  field_names_.push_back(name);
}

RowBuilder::Origin* RowBuilder::origin_of(const std::string& name) {
  if (name == kOperationField && table_.model == Table::Model::kPrimary) return &operation_;
  const auto position = table_.find(name);
  if (!position) return nullptr;
  if (!table_.columns[*position].generated_as.empty())
    throw Error("generated column " + name + " can not be specified");
  return &origins_[*position];
}

void RowBuilder::plan_updates(const Headers& headers) {
  const bool primary = table_.model == Table::Model::kPrimary;
  const bool partial = header_value(headers, "partial_update") == "true";
  if (partial && !primary) throw Error("Only primary key table support partial update");
  for (std::size_t i = 0; i < origins_.size(); ++i) {
    const Column& column = table_.columns[i];
    if (partial) batch_.updated.push_back(origins_[i].listed());
    if (origins_[i].listed() || column.auto_increment || !column.generated_as.empty()) continue;
    if (partial && i < table_.key_count) throw Error("key column " + column.name + " not in partial update columns");
    if (!partial && !column.nullable && !column.default_text)
      throw Error("Column has no default value. column: " + column.name);
  }
  const std::string condition = header_value(headers, "merge_condition");
  if (condition.empty()) return;
  const auto position = table_.find(condition);
  if (!primary || !position || *position < table_.key_count || !origins_[*position].listed() ||
      table_.columns[*position].type.kind > Type::Kind::kDateTime) {
    throw Error("Merge condition column " + condition +
                " must be a loaded value column of a primary key table, and not a string or JSON");
  }
  batch_.condition = position;
}

void RowBuilder::plan_filter(const std::string& where) {
  if (where.empty()) return;
  std::vector<Expression> columns;
  for (const auto& column : table_.columns) columns.push_back(parameter(columns.size(), column.name, column.type));
  Tokens tokens(where);
  Translator translator(tokens);
  translator.add_columns(std::move(columns));
  filter_.emplace(store_.sqlite(), "SELECT 1 WHERE " + translator.expression().sql);
}

std::optional<std::string> RowBuilder::add(const std::vector<Field>& fields) {
  const Values computed = compute(fields);
  RowBatch::Row row{.deleted = is_delete(fields, computed)};
  if (auto reason = fill(row.values, fields, computed)) return reason;
  if (filter_ && filter_->run(row.values).empty()) {
    ++unselected_rows_;
    return std::nullopt;
  }
  if (row.deleted && batch_.condition) throw Error("memtable of tablet: delete with condition column is not supported");
  if (table_.model == Table::Model::kPrimary) check_key_size(row.values);
  batch_.rows.push_back(std::move(row));
  return std::nullopt;
}

Values RowBuilder::compute(const std::vector<Field>& fields) {
  if (!expressions_) return {};
  Values texts;
  for (const Field& field : fields) texts.push_back(field.kind == Field::Kind::kNull ? Value() : Value(field.text()));
  return expressions_->run(texts).at(0);
}

std::optional<std::string> RowBuilder::fill(Values& row, const std::vector<Field>& fields, const Values& computed) {
  row.reserve(origins_.size());
  for (std::size_t i = 0; i < origins_.size(); ++i) {
    const Origin& origin = origins_[i];
    const Column& column = table_.columns[i];
    if (!origin.listed()) {
      row.push_back(unlisted_value(i));
      continue;
    }
    auto value =
        origin.computed ? convert(computed[*origin.computed], column.type) : coerce(fields[*origin.field], column.type);
    if (!value && strict_) {
      return fmt::format("Value '{}' is out of range or of another type. The type of '{}' is {}",
                         fields[*origin.field].text().substr(0, 200), column.name, to_upper(column.type.declaration()));
    }
    if (!column.nullable && (!value || is_null(*value))) {
      if (column.auto_increment) throw Error(fmt::format("NULL value in auto increment column '{}'", column.name));
      return fmt::format("NULL value in non-nullable column '{}'", column.name);
    }
    row.push_back(value ? std::move(*value) : Value());
  }
  return std::nullopt;
}

Value RowBuilder::unlisted_value(std::size_t position) {
  const Column& column = table_.columns[position];
  if (column.auto_increment) return store_.next_auto_increment(table_, position);
  return column.nullable || column.default_text ? column.default_value(store_.options().time_zone)
                                                : zero_value(column.type);
}

bool RowBuilder::is_delete(const std::vector<Field>& fields, const Values& computed) const {
  if (!operation_.computed) return operation_.field && fields[*operation_.field].text() == "1";
  const auto operation = printed(computed[*operation_.computed]);
  return operation == "1" || operation == "delete";
}

// In a composite key, a string that is not last ends in two zero bytes, and its own zero bytes are escaped.
void RowBuilder::check_key_size(const Values& row) const {
  std::size_t bytes = 0;
  for (std::size_t i = 0; i < table_.key_count; ++i) {
    bytes += table_.columns[i].type.fixed_bytes();
    if (!table_.columns[i].type.is_string()) continue;
    const auto& text = std::get<std::string>(row[i]);
    bytes += text.size() + (i + 1 < table_.key_count ? 2 + std::count(text.begin(), text.end(), '\0') : 0);
  }
  if (bytes > kMaxKeyBytes) throw Error("primary key size exceed the limit.");
}

}  // namespace starsink::sandbox
