#include "cli/selftest/round_trip.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_cursor.h"
#include "base/text.h"
#include "starrocks/catalog.h"
#include "starrocks/sql_text.h"

namespace starsink::cli::selftest {
namespace {

std::string without_trailing_zeros(std::string text) {
  if (!contains(text, ".")) return text;
  text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  return text;
}

template <typename Number>
std::string shortest_form(const std::string& text) {
  const auto number = parse_number<Number>(text);
  return number ? fmt::format("{}", *number) : text;
}

std::string canonical_json(JsonCursor& cursor) {
  std::vector<std::string> parts;
  if (cursor.peek() == '[') {
    cursor.array([&] { parts.push_back(canonical_json(cursor)); });
    return '[' + join(parts, ",") + ']';
  }
  if (cursor.peek() == '{') {
    cursor.raw_object(
        [&](std::string_view name) { parts.push_back(json_string(text_of(name)) + ':' + canonical_json(cursor)); });
    std::ranges::sort(parts);
    return '{' + join(parts, ",") + '}';
  }
  const std::string token(cursor.value());
  if (token.starts_with('"')) return json_string(text_of(token));
  return parse_number<int64_t>(token) ? token : shortest_form<double>(token);
}

std::string canonical_json(const std::string& text) {
  const std::string escaped = starrocks::json_of_nested_value(text);
  try {
    JsonCursor cursor(escaped);
    std::string canonical = canonical_json(cursor);
    cursor.expect_end();
    return canonical;
  } catch (const Error&) {
    return text;
  }
}

/// Normalises a value, because the server may print it in several ways.
std::string canonical_value(Comparison comparison, const std::string& text) {
  switch (comparison) {
    case Comparison::kExact:
      return without_trailing_zeros(text);
    case Comparison::kFloat:
      return shortest_form<float>(text);
    case Comparison::kDouble:
      return shortest_form<double>(text);
    case Comparison::kText:
    case Comparison::kBinary:
      return "x'" + to_lower(text) + '\'';
    default:
      return canonical_json(text);
  }
}

std::string expected_value(Comparison comparison, const std::string& json) {
  if (json == "null") return "NULL";
  if (comparison == Comparison::kJson) return canonical_value(comparison, json);
  if (json == "true" || json == "false") return json == "true" ? "1" : "0";
  const std::string text = text_of(json);
  return canonical_value(comparison, comparison == Comparison::kText ? hex_digits(text) : text);
}

}  // namespace

std::string hex_digits(std::string_view bytes) {
  std::string digits;
  append_hex(digits, bytes);
  return digits;
}

RoundTrip::RoundTrip(Trial& trial, std::vector<TestColumn> test_columns)
    : trial_(trial), columns_(std::move(test_columns)) {
  std::vector<std::string> columns;
  for (const auto& test_column : columns_) {
    columns.push_back(fmt::format("{} {} NULL", starrocks::quoted_name(test_column.name), test_column.type));
    row_count_ = std::max(row_count_, test_column.values.size() + 1);
  }
  for (auto& test_column : columns_) test_column.values.resize(row_count_, "null");
  table_ = trial.create_table(join(columns, ", "));
}

std::vector<std::string> RoundTrip::rows() const {
  std::vector<std::string> rows;
  for (size_t id = 0; id < row_count_; ++id) {
    std::string& row = rows.emplace_back(fmt::format(R"({{"id":{})", id));
    for (const auto& test_column : columns_)
      row += fmt::format(",{}:{}", json_string(test_column.name), test_column.values[id]);
    row += '}';
  }
  return rows;
}

void RoundTrip::expect_stored() const {
  std::vector<std::string> columns;
  for (const auto& test_column : columns_) {
    const std::string name = starrocks::quoted_name(test_column.name);
    const bool in_hex = test_column.comparison == Comparison::kText || test_column.comparison == Comparison::kBinary;
    columns.push_back(in_hex ? fmt::format("hex({})", name) : name);
  }
  const SqlRows stored = trial_.select(table_, join(columns, ", "));
  expect_equal("the number of rows", std::to_string(row_count_), std::to_string(stored.size()));
  for (size_t id = 0; id < row_count_; ++id) {
    for (size_t column = 0; column < columns_.size(); ++column) {
      const TestColumn& test_column = columns_[column];
      const auto& found = stored[id].at(column);
      expect_equal(fmt::format("{} in row {}", test_column.type, id),
                   expected_value(test_column.comparison, test_column.values[id]),
                   found ? canonical_value(test_column.comparison, *found) : "NULL");
    }
  }
}

void round_trip(Trial& trial, std::vector<TestColumn> test_columns) {
  const RoundTrip trip(trial, std::move(test_columns));
  trial.open(trip.table()).store(trip.rows());
  trip.expect_stored();
}

}  // namespace starsink::cli::selftest
