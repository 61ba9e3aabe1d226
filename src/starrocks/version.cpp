#include "starrocks/version.h"

#include "base/text.h"

namespace starsink::starrocks {

std::optional<Version> Version::parse(std::string_view text) {
  text = trim(text);
  const auto parts = split(text.substr(0, text.find_first_not_of("0123456789.")), '.');
  if (parts.size() < 3) return std::nullopt;
  const auto major = parse_number<int>(parts[0]);
  const auto minor = parse_number<int>(parts[1]);
  const auto patch = parse_number<int>(parts[2]);
  if (!major || !minor || !patch) return std::nullopt;
  return Version{*major, *minor, *patch};
}

}  // namespace starsink::starrocks
