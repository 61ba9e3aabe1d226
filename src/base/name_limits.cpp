#include "base/name_limits.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace starsink {
namespace {

constexpr size_t kShownNameBytes = 60;

}  // namespace

void check_name(const NameLimit& limit, std::string_view name, ErrorKind kind) {
  if (name.size() <= limit.characters) return;
  const auto starts_character = [](unsigned char byte) { return (byte & 0xC0) != 0x80; };
  const auto characters = static_cast<size_t>(std::ranges::count_if(name, starts_character));
  if (characters <= limit.characters) return;
  throw Error(kind, fmt::format("{} '{}' has {} characters, and the limit is {}; {}", limit.what,
                                printable(name, kShownNameBytes), characters, limit.characters, limit.remedy));
}

void check_name(const TableName& name, ErrorKind kind) {
  check_name(kDatabaseName, name.database, kind);
  check_name(kTableName, name.table, kind);
}

void check_record_name(std::string_view what, std::string_view name) {
  if (name.size() <= kMaxRecordNameBytes) return;
  throw Error(ErrorKind::kBadData,
              fmt::format("{} name '{}' has {} bytes, and the limit is {}; shorten it in the source", what,
                          printable(name, kShownNameBytes), name.size(), kMaxRecordNameBytes));
}

}  // namespace starsink
