#include "sandbox/data/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <chrono>

#include "sandbox/text.h"
#include "sandbox/time_zone.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

/// Combines the time and a counter, so that no value repeats, even after a restart.
std::string next_uuid(bool numeric) {
  static std::atomic<std::uint32_t> counter;
  const std::uint64_t time = std::chrono::system_clock::now().time_since_epoch().count();
  if (numeric) return fmt::format("{}{:010}", time, ++counter);
  return fmt::format("{:08x}-{:04x}-{:04x}-8000-{:012x}", time >> 32, time >> 16 & 0xFFFF, time & 0xFFFF, ++counter);
}

}  // namespace

bool is_less(const Partition::Key& a, const Partition::Key& b, const std::vector<Type>& types) {
  for (std::size_t i = 0; i < b.size(); ++i) {
    if (i == a.size()) return true;
    if (!a[i] || !b[i]) return a[i].has_value();
    if (is_less(*a[i], *b[i], types[i])) return true;
    if (is_less(*b[i], *a[i], types[i])) return false;
  }
  return false;
}

bool Partition::holds(const Key& key, const std::vector<Type>& types) const {
  if (!list_values.empty()) return std::find(list_values.begin(), list_values.end(), key) != list_values.end();
  return !is_less(key, lower, types) && is_less(key, upper, types);
}

bool Partition::overlaps(const Partition& other, const std::vector<Type>& types) const {
  if (list_values.empty()) return is_less(lower, other.upper, types) && is_less(other.lower, upper, types);
  return std::any_of(list_values.begin(), list_values.end(), [&](const Key& key) { return other.holds(key, types); });
}

Value Column::default_value(const std::string& time_zone) const {
  if (!default_text) return {};
  if (!default_is_function) return convert(*default_text, type);
  if (default_text->starts_with("uuid")) return next_uuid(default_text != "uuid()");
  return current_timestamp(time_zone, default_varies() ? (*default_text)[default_text->size() - 2] - '0' : 0);
}

std::string Column::declaration() const {
  std::string text = fmt::format("`{}` {} ", name, type.declaration());
  if (aggregation != Aggregation::kNone) text += fmt::format("{} ", kAggregationNames[static_cast<int>(aggregation)]);
  text += nullable ? "NULL" : "NOT NULL";
  if (auto_increment) text += " AUTO_INCREMENT";
  if (default_is_function) {
    text += " DEFAULT " + (default_text->starts_with("uuid") ? "(" + *default_text + ")" : *default_text);
  } else if (default_text) {
    text += " DEFAULT " + double_quoted(*default_text);
  }
  if (!generated_as.empty()) text += " AS " + generated_as;
  return text + " COMMENT " + double_quoted(comment);
}

std::optional<std::size_t> Table::find(std::string_view column) const {
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (equal_ignoring_case(columns[i].name, column)) return i;
  }
  return std::nullopt;
}

std::size_t Table::position(std::string_view column) const {
  if (const auto found = find(column)) return *found;
  throw Error(fmt::format("Unknown column '{}' in '{}'", column, name), 1054);
}

std::vector<std::string> Table::key_columns() const {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < key_count; ++i) names.push_back(columns[i].name);
  return names;
}

std::string_view Table::model_name() const {
  constexpr std::string_view kNames[] = {"PRIMARY", "UNIQUE", "DUPLICATE", "AGGREGATE"};
  return kNames[static_cast<int>(model)];
}

std::string Table::keys_type() const {
  constexpr const char* kNames[] = {"PRIMARY_KEYS", "UNIQUE_KEYS", "DUP_KEYS", "AGG_KEYS"};
  return kNames[static_cast<int>(model)];
}

std::vector<Type> Table::partition_types() const {
  std::vector<Type> types;
  for (const auto& column : partitioning.columns) types.push_back(columns[position(column)].type);
  return types;
}

bool Table::has_partition_for(const std::vector<Value>& row) const {
  if (!partitioning.partitions) return true;
  Partition::Key key;
  for (const auto& column : partitioning.columns) key.emplace_back(row[position(column)]);
  const std::vector<Type> types = partition_types();
  return std::any_of(partitioning.partitions->begin(), partitioning.partitions->end(),
                     [&](const Partition& partition) { return partition.holds(key, types); });
}

std::int64_t Table::bucket_size() const {
  return distribution == Distribution::kRandom ? to_integer(find_or(properties, "bucket_size")).value_or(0) : 0;
}

std::string Table::definition() const {
  std::string text =
      fmt::format("CREATE TABLE `{}` (\n  {}\n) ENGINE=OLAP \n", name, join(columns, ",\n  ", &Column::declaration));
  if (key_count > 0) text += fmt::format("{} KEY({})\n", model_name(), name_list(key_columns()));
  if (!comment.empty()) text += "COMMENT " + double_quoted(comment) + "\n";
  if (!partitioning.clause.empty()) text += "PARTITION BY " + partitioning.clause + "\n";
  if (partitioning.partitions) text += "(" + join(*partitioning.partitions, ",\n", &Partition::definition) + ")\n";
  if (distribution != Distribution::kRange) {
    text += "DISTRIBUTED BY " + (hash_columns.empty() ? "RANDOM" : "HASH(" + name_list(hash_columns) + ")");
    text += buckets > 0 ? fmt::format(" BUCKETS {} \n", buckets) : "\n";
  }
  if (!sort_columns.empty()) text += "ORDER BY(" + name_list(sort_columns) + ")\n";
  const auto assignment = [](const auto& entry) {
    return double_quoted(entry.first) + " = " + double_quoted(entry.second);
  };
  return text + "PROPERTIES (\n" + join(properties, ",\n", assignment) + "\n);";
}

std::string double_quoted(std::string_view text) { return join(split(between_quotes(text, '"'), "\n"), "\\n"); }

std::string name_list(const std::vector<std::string>& names) {
  return names.empty() ? "" : "`" + join(names, "`, `") + "`";
}

}  // namespace starsink::sandbox
