#include "starrocks/sql_text.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/name_limits.h"
#include "base/text.h"
#include "starsink/error.h"

namespace starsink::starrocks {
namespace {

Error unusable_name(std::string_view name) {
  return {ErrorKind::kConfig,
          fmt::format("the name '{}' cannot be sent to StarRocks: it is empty, or has a backtick, a control "
                      "character or outer space; route the table to another name, or exclude the column",
                      printable(name))};
}

}  // namespace

std::string quoted_name(std::string_view name) {
  const auto is_unsafe = [](unsigned char c) { return c == '`' || c < 0x20 || c == 0x7F; };
  if (name.empty() || std::ranges::any_of(name, is_unsafe)) throw unusable_name(name);
  return fmt::format("`{}`", name);
}

std::string quoted_name(const TableName& name) {
  check_name(name, ErrorKind::kConfig);
  if (trim(name.database) != name.database || trim(name.table) != name.table) throw unusable_name(name.text());
  return quoted_name(name.database) + '.' + quoted_name(name.table);
}

std::string quoted_literal(std::string_view text) {
  constexpr std::string_view kSpecial("\\'\"\n\r\0", 6);
  constexpr std::string_view kEscaped = "\\'\"nr0";
  std::string quoted = "'";
  for (const char c : text) {
    const size_t special = kSpecial.find(c);
    if (special != std::string_view::npos) quoted += '\\';
    quoted += special == std::string_view::npos ? c : kEscaped[special];
  }
  return quoted + '\'';
}

}  // namespace starsink::starrocks
