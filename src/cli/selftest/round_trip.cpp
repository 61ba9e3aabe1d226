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

std::string row_json(const std::vector<TestColumn>& columns, size_t id) {
  std::string row = fmt::format(R"({{"id":{})", id);
  for (const auto& column : columns) row += fmt::format(",{}:{}", json_string(column.name), column.values[id]);
  return row + '}';
}

}  // namespace

std::string hex_digits(std::string_view bytes) {
  std::string digits;
  append_hex(digits, bytes);
  return digits;
}

void round_trip(Trial& trial, std::vector<TestColumn> columns, void (*afterwards)(const TestTable&)) {
  std::vector<std::string> definitions;
  std::vector<std::string> selected;
  size_t row_count = 0;
  for (const auto& column : columns) {
    const std::string name = starrocks::quoted_name(column.name);
    const bool in_hex = column.comparison == Comparison::kText || column.comparison == Comparison::kBinary;
    definitions.push_back(fmt::format("{} {} NULL", name, column.type));
    selected.push_back(in_hex ? fmt::format("hex({})", name) : name);
    row_count = std::max(row_count, column.values.size() + 1);
  }
  for (auto& column : columns) column.values.resize(row_count, "null");
  std::vector<std::string> rows;
  for (size_t id = 0; id < row_count; ++id) rows.push_back(row_json(columns, id));

  const TestTable target = trial.open(trial.create_table(join(definitions, ", ")));
  target.store(rows);
  if (afterwards != nullptr) afterwards(target);

  const SqlRows stored = trial.select(target.name, join(selected, ", "));
  expect_equal("the number of rows", std::to_string(row_count), std::to_string(stored.size()));
  for (size_t id = 0; id < row_count; ++id) {
    for (size_t index = 0; index < columns.size(); ++index) {
      const TestColumn& column = columns[index];
      const auto& found = stored[id].at(index);
      expect_equal(fmt::format("{} in row {}", column.type, id), expected_value(column.comparison, column.values[id]),
                   found ? canonical_value(column.comparison, *found) : "NULL");
    }
  }
}

}  // namespace starsink::cli::selftest
