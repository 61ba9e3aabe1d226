#include "formats/postgres_defaults.h"

#include <optional>
#include <string>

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

}  // namespace

Backfill postgres_backfill(std::string_view expression, const SourceType& type) {
  if (expression == "NULL" || expression.starts_with("NULL::")) return {};
  auto text = postgres_constant(expression);
  if (!text) return {.unknown = true};
  if (type.kind == SourceKind::kBinary && !type.array && text->starts_with("\\x")) text->erase(0, 2);
  if (type.padded && !type.array && is_ascii(*text) && text->size() < static_cast<size_t>(type.length))
    text->resize(static_cast<size_t>(type.length), ' ');
  return {.json = json_string(*text)};
}

}  // namespace starsink::formats
