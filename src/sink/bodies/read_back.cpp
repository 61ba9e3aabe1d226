#include "sink/bodies/read_back.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_cursor.h"
#include "base/text.h"
#include "sink/protocol/row_probe.h"
#include "sink/protocol/stored_rows.h"
#include "sink/rows/value_check.h"
#include "starrocks/sql_text.h"

namespace starsink::sink {
namespace {

constexpr size_t kLongestShortValue = 256;
constexpr size_t kNumberBytes = 40;
constexpr size_t kLargestJsonBytes = size_t{16} << 20;
/// A longer sum may be nested too deeply for the server.
constexpr size_t kMostSummedLengths = 64;
/// How many rows with nested values are read before anything is known of their size.
constexpr size_t kFirstNestedRows = 4;
/// The most that are read at a time. Short values in some rows say nothing of the next rows.
constexpr size_t kMostNestedRows = 8;

std::string readable_form(const Column& column) {
  const std::string name = starrocks::quoted_name(column.name);
  return column.type.kind == TypeKind::kVarbinary ? "hex(" + name + ')' : name;
}

/// The most bytes that a value of a type which is not nested takes in `readable_form`.
size_t longest_readable(const ColumnType& type) {
  if (type.kind == TypeKind::kJson) return kLargestJsonBytes;
  if (type.kind != TypeKind::kVarbinary && !is_character(type.kind)) return kNumberBytes;
  const auto length = static_cast<size_t>(type.length > 0 ? type.length : ColumnType::kMaxVarcharBytes);
  return type.kind == TypeKind::kVarbinary ? 2 * length : length;
}

}  // namespace

void ReadBack::ask_for(const Values& key) {
  std::vector<std::string> terms;
  for (const size_t i : keys_.columns()) {
    const Column& column = plan_.schema->columns[i];
    if (key[i].empty() || key[i] == kNull) {
      terms.push_back(starrocks::quoted_name(column.name) + " IS NULL");
      continue;
    }
    std::string text = text_of(key[i]);
    if (column.type.kind == TypeKind::kDateTime) std::ranges::replace(text, 'T', ' ');
    // Numbers were validated when the row was written. They stay unquoted, or the server would compare them as doubles.
    terms.push_back(fmt::format("{} = {}", starrocks::quoted_name(column.name),
                                is_numeric(column.type.kind) || column.type.kind == TypeKind::kBoolean
                                    ? text
                                    : starrocks::quoted_literal(text)));
  }
  requests_.back().push_back({keys_.make(key), '(' + join(terms, " AND ") + ')'});
}

void ReadBack::clear() {
  wanted_.assign(wanted_.size(), false);
  requests_.clear();
  rows_.clear();
  held_end_ = 0;
  is_measured_ = false;
}

const ReadBack::Row* ReadBack::held(const Key& key) const {
  const auto found = std::ranges::find(rows_, key, [](const auto& row) { return row.first; });
  return found == rows_.end() ? nullptr : &found->second;
}

std::span<std::vector<ReadBack::WantedKey>> ReadBack::between(size_t first, size_t end) {
  return std::span(requests_).subspan(first, end - first);
}

size_t ReadBack::count_keys(size_t first, size_t end) {
  size_t count = 0;
  for (const auto& request : between(first, end)) count += request.size();
  return count;
}

ReadBack::Columns ReadBack::classify() const {
  Columns columns{.short_bytes = wanted_.size() * sizeof(std::string)};
  for (size_t i = 0; i < wanted_.size(); ++i) {
    const Column& column = plan_.schema->columns[i];
    if (!wanted_[i] || column.key) continue;
    columns.read.push_back(i);
    const size_t longest = longest_readable(column.type);
    if (column.type.array_depth > 0 || column.type.kind == TypeKind::kOther) {
      columns.nested.push_back(i);
    } else if (longest <= kLongestShortValue) {
      columns.short_bytes += longest;
    } else {
      const std::string form = readable_form(column);
      columns.lengths.push_back(fmt::format(
          "coalesce(length({}), 0)", column.type.kind == TypeKind::kJson ? "CAST(" + form + " AS VARCHAR)" : form));
      columns.long_bytes += longest;
    }
  }
  return columns;
}

size_t ReadBack::end_of_fitting(size_t first, const Columns& columns, size_t budget) const {
  const size_t nested = columns.nested.empty() ? 0 : nested_bytes_.value_or(budget / kFirstNestedRows);
  const size_t least = columns.nested.empty() ? 0 : budget / kMostNestedRows;
  size_t bytes = 0;
  for (size_t end = first; end < requests_.size(); ++end) {
    for (const WantedKey& wanted : requests_[end])
      bytes += std::max(columns.short_bytes + nested + wanted.measured_bytes, least);
    if (bytes > budget && end > first) return end;
  }
  return requests_.size();
}

Task<> ReadBack::hold(size_t request) {
  if (request < held_end_ || requests_[request].empty() || plan_.table_is_empty) co_return;
  const Columns columns = classify();
  const std::string no_filter;
  const bool may_be_long = count_keys(request, requests_.size()) * columns.long_bytes > budget_ / 2;
  if (may_be_long && !is_measured_ && !has_met_long_rows_ && columns.lengths.size() <= kMostSummedLengths) {
    const size_t end = end_of_fitting(request, columns, budget_ / 2);
    const std::string only_short =
        fmt::format("{} <= {}", join(columns.lengths, " + "), budget_ / 2 / count_keys(request, end));
    co_await read(request, end, columns, only_short);
    const auto lacks_row_of = [&](size_t least_bytes) {
      const auto lacks = [&](const WantedKey& key) { return key.measured_bytes >= least_bytes && !held(key.key); };
      return std::ranges::any_of(between(request, end),
                                 [&](const auto& keys) { return std::ranges::any_of(keys, lacks); });
    };
    if (!lacks_row_of(0)) co_return;
    co_await measure(request, columns);
    if (!lacks_row_of(1)) co_return;
    has_met_long_rows_ = true;
  }
  if (may_be_long && !is_measured_) co_await measure(request, columns);
  co_await read(request, end_of_fitting(request, columns, budget_), columns, no_filter);
}

Task<transport::SqlReply> ReadBack::select(size_t first, size_t end, const std::vector<std::string>& terms,
                                           std::string filter) {
  std::vector<std::string> selected;
  for (const size_t i : keys_.columns()) selected.push_back(readable_form(plan_.schema->columns[i]));
  selected.insert(selected.end(), terms.begin(), terms.end());
  std::vector<std::string> conditions;
  for (const auto& request : between(first, end)) {
    for (const WantedKey& wanted : request) conditions.push_back(wanted.condition);
  }
  std::string where = join(conditions, " OR ");
  if (!filter.empty()) where = fmt::format("({}) AND {}", where, filter);
  return session_.read(
      fmt::format("SELECT {} FROM {} WHERE {}", join(selected, ", "), starrocks::quoted_name(plan_.table.name), where));
}

ReadBack::Row ReadBack::key_in(const transport::SqlRow& found) const {
  Row row(wanted_.size());
  size_t field = 0;
  for (const size_t i : keys_.columns()) row[i] = json_of_stored(plan_.schema->columns[i].type, found.at(field++));
  return row;
}

Task<> ReadBack::read(size_t first, size_t end, const Columns& columns, std::string filter) {
  rows_.clear();
  std::vector<std::string> terms;
  for (const size_t i : columns.read) terms.push_back(readable_form(plan_.schema->columns[i]));
  transport::SqlReply reply = co_await select(first, end, terms, std::move(filter));
  if (!reply.rows.empty() && !columns.nested.empty()) nested_bytes_ = 0;
  for (transport::SqlRow& found : reply.rows) {
    Row row = key_in(found);
    const Key key = keys_.make(Values(row.begin(), row.end()));
    size_t field = keys_.columns().size();
    for (const size_t i : columns.read) row[i] = json_of_stored(plan_.schema->columns[i].type, found.at(field++));
    found.clear();
    size_t nested = 0;
    for (const size_t i : columns.nested) nested += row[i].size();
    if (nested > 0) nested_bytes_ = std::max(nested_bytes_.value_or(0), nested);
    rows_.emplace_back(key, std::move(row));
  }
  held_end_ = end;
}

Task<> ReadBack::measure(size_t first, const Columns& columns) {
  const transport::SqlReply reply = co_await select(first, requests_.size(), columns.lengths, std::string());
  for (const transport::SqlRow& found : reply.rows) {
    const Row row = key_in(found);
    const Key key = keys_.make(Values(row.begin(), row.end()));
    size_t bytes = 1;  // This tells a row that is empty from one that is missing.
    for (const auto& length : std::span(found).subspan(keys_.columns().size())) bytes += stored_number(length);
    for (auto& request : between(first, requests_.size())) {
      for (WantedKey& wanted : request) {
        if (wanted.key == key) wanted.measured_bytes = bytes;
      }
    }
  }
  is_measured_ = true;
}

}  // namespace starsink::sink
