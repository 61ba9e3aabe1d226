#include "formats/postgres_defaults.h"

#include <optional>
#include <string>

#include "base/json_cursor.h"
#include "base/text.h"

namespace starsink::formats {
namespace {

/// Whether the text is nothing, or one cast such as "::character varying" or "::numeric(5,2)".
bool is_at_most_a_cast(std::string_view text) {
  return text.empty() || (text.starts_with("::") && text.find_first_of(":'|+-*/<>=", 2) == std::string_view::npos);
}

/// Returns nullopt for anything but a constant.
std::optional<std::string> postgres_constant(std::string_view expression) {
  if (take_char(expression, '\'')) {
    std::string text;
    while (!expression.empty() && !(take_char(expression, '\'') && !expression.starts_with('\''))) {
      text += expression.front();
      expression.remove_prefix(1);
    }
    return is_at_most_a_cast(expression) ? std::optional(text) : std::nullopt;
  }
  std::string_view value = expression.substr(0, expression.find("::"));
  if (!is_at_most_a_cast(expression.substr(value.size()))) return std::nullopt;
  if (value.starts_with('(') && value.ends_with(')')) value = value.substr(1, value.size() - 2);
  const bool is_constant = value == "true" || value == "false" || parse_number<double>(value);
  return is_constant ? std::optional(std::string(value)) : std::nullopt;
}

Backfill backfill_of_expression(std::string_view expression, const SourceType& type) {
  if (expression == "NULL" || expression.starts_with("NULL::")) return {};
  auto text = postgres_constant(expression);
  if (!text) return {.unknown = true};
  if (type.kind == SourceKind::kBinary && !type.array && text->starts_with("\\x")) text->erase(0, 2);
  if (type.padded && !type.array && is_ascii(*text) && text->size() < static_cast<size_t>(type.length))
    text->resize(static_cast<size_t>(type.length), ' ');
  return {.json = json_string(*text)};
}

/// Whether the text is what wal2json writes after a default, which is the last member of a column.
bool ends_wal_column(std::string_view text) {
  return text.starts_with(R"("},{"name":")") || text.starts_with(R"("}],"identity":[)") ||
         text.starts_with(R"("}],"pk":[)") || text == R"("}]})";
}

}  // namespace

std::string_view unescaped_default(std::string_view rest) {
  // A quote that is written twice inside a literal or a name reads as the end of one and the start of another.
  for (size_t at = rest.find_first_of("'\"", 1); at != std::string_view::npos; at = rest.find_first_of("'\"", at + 1)) {
    if (ends_wal_column(rest.substr(at))) return rest.substr(0, at + 1);
    const std::string_view next = trim(rest.substr(at + 1));
    if (rest[at] == '"' && (next.starts_with(',') || next.starts_with('}'))) break;  // JSON that another tool rewrote.
    at = rest.find(rest[at], at + 1);
    if (at == std::string_view::npos) break;
  }
  return {};
}

Backfill postgres_backfill(std::string_view quoted, const SourceType& type) {
  if (!is_string(quoted)) return backfill_of_expression(quoted, type);
  Backfill as_written = backfill_of_expression(quoted.substr(1, quoted.size() - 2), type);
  if (is_json(quoted) && backfill_of_expression(text_of(quoted), type) != as_written) return {.unknown = true};
  return as_written;
}

}  // namespace starsink::formats
