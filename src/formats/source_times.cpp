#include "formats/source_times.h"

#include "base/json_cursor.h"
#include "base/text.h"
#include "formats/decoder.h"
#include "starsink/error.h"

namespace starsink::formats {
namespace {

/// Returns nothing if `object` has no such member, or is no JSON object. A record's decoder reports what is wrong.
std::string_view member_or_nothing(std::string_view object, std::string_view name) {
  if (object.empty()) return {};
  try {
    std::string_view value;
    JsonCursor(strip_confluent_framing(object)).read_object({{name, &value}});
    return value;
  } catch (const Error&) {
    return {};
  }
}

int64_t number_in_member(std::string_view object, std::string_view name) {
  return parse_number<int64_t>(member_or_nothing(object, name)).value_or(0);
}

}  // namespace

std::optional<UtcTime> time_of_epoch_millis(int64_t millis) {
  constexpr std::chrono::milliseconds kLatest = std::chrono::years(200);
  if (millis <= 0 || millis > kLatest.count()) return std::nullopt;
  return UtcTime(std::chrono::milliseconds(millis));
}

std::optional<UtcTime> debezium_source_time(std::string_view record) {
  std::string_view source = member_or_nothing(record, "source");
  if (source.empty()) source = member_or_nothing(member_or_nothing(record, "payload"), "source");
  return time_of_epoch_millis(number_in_member(source, "ts_ms"));
}

std::optional<UtcTime> canal_source_time(std::string_view record) {
  return time_of_epoch_millis(number_in_member(record, "es"));
}

std::optional<UtcTime> maxwell_source_time(std::string_view record) {
  // A statement's time is in milliseconds, and a row's in seconds.
  constexpr int64_t kFirstMillis = 100'000'000'000;
  const int64_t stamp = number_in_member(record, "ts");
  return time_of_epoch_millis(stamp > 0 && stamp < kFirstMillis ? stamp * 1000 : stamp);
}

std::optional<UtcTime> wal2json_source_time(std::string_view record) {
  const std::string_view stamp = member_or_nothing(record, "timestamp");
  if (!is_string(stamp)) return std::nullopt;
  const auto fields = DateTimeFields::parse(stamp.substr(1, stamp.size() - 2));
  const auto local = fields ? fields->local_time() : std::nullopt;
  if (!local || !fields->utc_offset) return std::nullopt;
  const UtcTime time = instant_of(*local, *fields->utc_offset);
  return time_of_epoch_millis(std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count());
}

}  // namespace starsink::formats
