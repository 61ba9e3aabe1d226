#include "sandbox/time_zone.h"

#include <cctz/time_zone.h>
#include <fmt/format.h>

#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

std::optional<cctz::time_zone> zone_at_offset(std::string_view text) {
  const auto parts = split(text.substr(1), ":");
  const auto hours = to_integer(parts[0]);
  const auto minutes = parts.size() == 2 ? to_integer(parts[1]) : std::nullopt;
  if (!hours || !minutes || *hours < 0 || *hours > 14 || *minutes < 0 || *minutes > 59) return std::nullopt;
  return cctz::fixed_time_zone(std::chrono::minutes((text[0] == '-' ? -1 : 1) * (*hours * 60 + *minutes)));
}

std::optional<cctz::time_zone> zone_by_name(const std::string& name) {
  // cctz would treat any other name as the path of a file to open.
  if (!is_letter(name[0]) || name.find_first_of(".:") != std::string::npos) return std::nullopt;
  cctz::time_zone zone;
  if (!cctz::load_time_zone(name == "CST" || name == "PRC" ? "Asia/Shanghai" : name, &zone)) return std::nullopt;
  return zone;
}

cctz::time_zone zone_of(const std::string& text) {
  const auto zone = text.starts_with('+') || text.starts_with('-') ? zone_at_offset(text) : zone_by_name(text);
  if (!zone) throw Error(fmt::format("Unknown or incorrect time zone: '{}'", text), 1298);
  return *zone;
}

}  // namespace

void check_time_zone(const std::string& zone) { zone_of(zone); }

std::string current_timestamp(const std::string& zone, int precision) {
  const auto now = std::chrono::system_clock::now();
  const std::string seconds = cctz::format("%Y-%m-%d %H:%M:%S", now, zone_of(zone));
  const std::string fraction = cctz::format("%E6f", now, cctz::utc_time_zone()).substr(0, precision);
  return fraction.find_first_not_of('0') == std::string::npos ? seconds : fmt::format("{}.{:0<6}", seconds, fraction);
}

}  // namespace starsink::sandbox
