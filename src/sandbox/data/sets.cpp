#include "sandbox/data/sets.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "sandbox/text.h"

namespace starsink::sandbox {

std::optional<std::string> set_of(std::string_view list) {
  std::set<std::uint64_t> members;
  for (const auto part : split(list, ",")) {
    const auto digits = trim(part);
    if (digits.empty()) continue;
    const auto member = to_number<std::uint64_t>(digits);
    if (!member) return std::nullopt;
    members.insert(*member);
  }
  return fmt::to_string(fmt::join(members, ","));
}

std::string set_union(const std::string& a, const std::string& b) { return set_of(a + "," + b).value_or(""); }

std::int64_t set_size(std::string_view set) { return set.empty() ? 0 : std::count(set.begin(), set.end(), ',') + 1; }

// The 64-bit FNV-1a hash.
std::uint64_t member_hash(std::string_view text) {
  std::uint64_t hash = 0xCBF29CE484222325;
  for (const unsigned char byte : text) hash = (hash ^ byte) * 0x100000001B3;
  return hash;
}

}  // namespace starsink::sandbox
