#include "formats/load_op.h"

#include <fmt/format.h>

#include <string>

#include "base/json_cursor.h"
#include "base/text.h"
#include "formats/record.h"

namespace starsink::formats {

Op load_op(std::string_view token) {
  if (!is_set(token)) return Op::kUpsert;
  const std::string op = to_lower(trim(text_of(token)));
  if (op == "1" || op == "delete" || op == "d") return Op::kDelete;
  if (op == "0" || op == "upsert" || op == "c" || op == "r" || op == "u") return Op::kUpsert;
  refuse(fmt::format("{} is {}; it must be 0 for an upsert, or 1 for a delete", kLoadOpColumn, printable(token, 40)));
}

}  // namespace starsink::formats
