#include "sandbox/load/row_builder.h"

#include <fmt/format.h>

#include <algorithm>

#include "sandbox/deviations.h"
#include "sandbox/sql/translator.h"
#include "sandbox/text.h"
#include "sandbox/time_zone.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

constexpr std::size_t kMaxKeyBytes = 128;
constexpr std::size_t kMaxCsvTextBytes = 1 << 20;

/// The value that a partial update gives a new row in a NOT NULL column without a default.
Value zero_value(const Type& type) {
  if (type.is_temporal()) return convert("1970-01-01", type);
  if (type.kind == Type::Kind::kArray) return "[]";
  if (type.is_nested()) return convert("{}", type);
  return type.kind < Type::Kind::kDate ? convert("0", type) : Value("");
}

/// Returns a field as the mappings in `columns` see it.
Value field_as_text(const Field& field) {
  if (field.kind == Field::Kind::kBoolean) return field.raw == "true" ? "1" : "0";
  const bool too_long = field.kind == Field::Kind::kCsv && field.raw.size() > kMaxCsvTextBytes;
  return field.kind == Field::Kind::kNull || too_long ? Value() : Value(field.text());
}

std::string default_zone(const Options& options, const std::string& zone) {
  return deviates(options, "default-timestamp-in-utc-plus-3") ? "+03:00" : zone;
}

bool is_too_long(const Value& value, const Type& type) {
  return type.between(Type::Kind::kChar, Type::Kind::kVarbinary) &&
         std::ssize(printed(value).value_or("")) > type.length;
}

}  // namespace

RowBuilder::RowBuilder(Store& store, TablePtr table, const Headers& headers, RowFormat format)
    : store_(store),
      batch_{std::move(table)},
      table_(*batch_.table),
      strict_(equal_ignoring_case(header_value(headers, "strict_mode"), "true") &&
              !deviates(store.options(), "strict-mode-ignored")),
      time_zone_(header_value(headers, "timezone", store.options().time_zone)),
      plan_(ColumnPlan::make(store, table_, headers, format)) {
  check_time_zone(time_zone_);
  if (table_.partitioning.partitions && table_.partitioning.partitions->empty()) {
    throw Error(
        fmt::format("data cannot be inserted into table with empty partition. Use `SHOW PARTITIONS FROM {}` to see the "
                    "currently partitions of this table.",
                    table_.name));
  }
  if (!plan_.expressions.empty()) expressions_.emplace(store_.sqlite(), "SELECT " + join(plan_.expressions, ","));
  const bool wipes = plan_.partial && deviates(store.options(), "partial-update-wipes");
  for (const Column& column : table_.columns) {
    const bool listed = plan_.inputs[defaults_.size()].listed();
    if (plan_.partial && !wipes) batch_.updated.push_back(listed);
    if (listed || (wipes && column.nullable)) {
      defaults_.emplace_back();
    } else if (column.nullable || column.default_text) {
      defaults_.push_back(column.default_value(default_zone(store.options(), store.options().time_zone)));
    } else {
      defaults_.push_back(zero_value(column.type));
    }
  }
  batch_.condition = plan_.condition;
  plan_filter(header_value(headers, "where"));
}

void RowBuilder::plan_filter(const std::string& where) {
  if (where.empty()) return;
  std::vector<Expression> columns;
  for (const auto& column : table_.columns)
    columns.push_back({fmt::format("?{}", columns.size() + 1), column.type, column.name});
  Tokens tokens(where);
  filter_.emplace(store_.sqlite(), "SELECT 1 WHERE " + Translator(tokens, {}, std::move(columns)).expression().sql);
}

std::optional<std::string> RowBuilder::add(const std::vector<Field>& fields) {
  const Values computed = compute(fields);
  RowBatch::Row row{.deleted = is_delete(fields, computed)};
  if (auto reason = fill(row.values, fields, computed)) return reason;
  if (filter_ && filter_->run(row.values).empty()) return std::nullopt;
  if (!table_.has_partition_for(row.values)) return "The row is out of partition ranges. Please add a new partition";
  if (row.deleted && batch_.condition) throw Error("memtable of tablet: delete with condition column is not supported");
  if (table_.model == Table::Model::kPrimary) check_key_size(row.values);
  batch_.rows.push_back(std::move(row));
  return std::nullopt;
}

Values RowBuilder::compute(const std::vector<Field>& fields) {
  if (!expressions_) return {};
  Values texts;
  for (const Field& field : fields) texts.push_back(field_as_text(field));
  return expressions_->run(texts).at(0);
}

std::optional<std::string> RowBuilder::fill(Values& row, const std::vector<Field>& fields, const Values& computed) {
  row.reserve(plan_.inputs.size());
  for (std::size_t i = 0; i < plan_.inputs.size(); ++i) {
    const ColumnPlan::Input& input = plan_.inputs[i];
    const Column& column = table_.columns[i];
    if (!input.listed()) {
      row.push_back(unlisted_value(i));
      continue;
    }
    // Strict mode does not apply to a mapped column. But a mapped string that is too long filters the row in any mode.
    std::optional<Value> value;
    if (!input.computed) {
      value = coerced(fields[*input.field], column.type);
    } else if (const Value& result = computed[*input.computed]; is_too_long(result, column.type)) {
      return fmt::format("String is too long. The type of '{}' is {}", column.name,
                         to_upper(column.type.declaration()));
    } else {
      value = convert(result, column.type);
    }
    if (!value && strict_) {
      return fmt::format("Value '{}' is out of range or of another type. The type of '{}' is {}",
                         fields[*input.field].text().substr(0, 200), column.name, to_upper(column.type.declaration()));
    }
    if (!column.nullable && (!value || is_null(*value))) {
      if (column.auto_increment) throw Error(fmt::format("NULL value in auto increment column '{}'", column.name));
      return fmt::format("NULL value in non-nullable column '{}'", column.name);
    }
    row.push_back(value ? std::move(*value) : Value());
  }
  return std::nullopt;
}

std::optional<Value> RowBuilder::coerced(const Field& field, const Type& type) const {
  auto value = coerce(field, type);
  if (!value || is_null(*value)) return value;
  if (type.kind == Type::Kind::kDecimal && deviates(store_.options(), "decimal-through-double")) {
    return convert(convert(*value, {Type::Kind::kDouble}), type);
  }
  if (type.kind == Type::Kind::kDateTime && deviates(store_.options(), "datetime-drops-fraction")) {
    return std::get<std::string>(*value).substr(0, date_unit_characters("second"));
  }
  return value;
}

Value RowBuilder::unlisted_value(std::size_t position) {
  const Column& column = table_.columns[position];
  if (column.auto_increment) return store_.next_auto_increment(table_, position);
  return column.default_varies() ? column.default_value(default_zone(store_.options(), time_zone_))
                                 : defaults_[position];
}

bool RowBuilder::is_delete(const std::vector<Field>& fields, const Values& computed) const {
  const ColumnPlan::Input& input = plan_.operation;
  if (!input.computed) return input.field && fields[*input.field].text() == "1";
  const auto operation = printed(computed[*input.computed]);
  return operation == "1" || operation == "delete";
}

// The limit applies to the encoded key. There, each string but the last column gains two terminating zero bytes, and
// one more byte for each zero byte that it contains.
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
