#include "base/time_zone.h"

#include <algorithm>
#include <string>

#include "base/text.h"

namespace starsink {

std::optional<int> parse_utc_offset(std::string_view text) {
  constexpr int kMaxOffset = 18 * 3600;
  if (text.size() < 2 || (text[0] != '+' && text[0] != '-')) return std::nullopt;
  const int sign = text[0] == '-' ? -1 : 1;
  text.remove_prefix(1);
  int seconds = 0;
  for (int unit = 3600; unit >= 1 && !text.empty(); unit /= 60) {
    const bool hours = unit == 3600;
    if (!hours && text[0] == ':') text.remove_prefix(1);
    const size_t digits = hours && (text.size() == 1 || text[1] == ':') ? 1 : 2;
    const auto number = text.size() < digits ? std::nullopt : parse_number<uint8_t>(text.substr(0, digits));
    if (!number || *number > 59) return std::nullopt;
    seconds += *number * unit;
    text.remove_prefix(digits);
  }
  if (!text.empty() || seconds > kMaxOffset) return std::nullopt;
  return sign * seconds;
}

std::optional<cctz::time_zone> load_time_zone(std::string_view name) {
  std::string_view offset = name;
  if (name.starts_with("GMT") || name.starts_with("UTC")) offset.remove_prefix(3);
  if (!name.empty() && (offset.empty() || name == "Z")) return cctz::utc_time_zone();
  if (const auto seconds = parse_utc_offset(offset)) return cctz::fixed_time_zone(cctz::seconds(*seconds));

  // cctz would also open "localtime" and any path. IANA names start with a capital and hold no dot.
  const bool iana = !name.empty() && name[0] >= 'A' && name[0] <= 'Z' &&
                    std::none_of(name.begin(), name.end(), [](char c) { return c == '.' || c == '\0'; });
  cctz::time_zone zone;
  if (!iana || !cctz::load_time_zone(std::string(name), &zone)) return std::nullopt;
  return zone;
}

}  // namespace starsink
