#include "sink/rows/zoned_times.h"

#include <algorithm>
#include <utility>

#include "base/date_time.h"
#include "base/json_cursor.h"
#include "base/time_zone.h"

namespace starsink::sink {
namespace {

/// Returns nullopt unless the value is a time with a zone and no digits past the microsecond.
std::optional<UtcTime> read_zoned_time(std::string_view json) {
  const auto fields = is_string(json) ? DateTimeFields::parse(json.substr(1, json.size() - 2)) : std::nullopt;
  const auto time = fields && fields->utc_offset && !fields->truncated ? fields->local_time() : std::nullopt;
  return time ? std::optional(instant_of(*time, *fields->utc_offset)) : std::nullopt;
}

/// A cheap test that spares most times without a zone from being parsed.
bool may_have_zone(std::string_view json) {
  // A date has two hyphens. A zone has a third one, a plus sign, or a letter other than T.
  int hyphens = 0;
  for (const char c : json) {
    if (c == '"') hyphens = 0;
    if (c == '+' || (c == '-' && ++hyphens > 2) || (c >= 'A' && c != 'T' && c != '[' && c != ']')) return true;
  }
  return false;
}

bool can_hold_times(const ColumnType& type) {
  return is_temporal(type.kind) || std::ranges::any_of(type.members, can_hold_times);
}

class ZoneConverter {
 public:
  ZoneConverter(std::string_view json, const cctz::time_zone& zone) : json_(json), zone_(zone) {}

  std::optional<ConvertedTimes> convert(const ColumnType& type) && {
    copy_value(type);
    return converted_ ? std::optional(std::move(result_)) : std::nullopt;
  }

 private:
  void copy_value(const ColumnType& type) {
    const char first = json_.peek();
    if (first != '[' && (first != '{' || type.members.empty())) return copy_token(type, json_.value());
    result_.json += first;
    if (first == '[') {
      json_.array([&] {
        separate();
        copy_value(type);
      });
    } else {
      json_.raw_object([&](std::string_view key) { copy_member(type, key); });
    }
    result_.json += first == '[' ? ']' : '}';
  }

  void copy_member(const ColumnType& type, std::string_view key) {
    separate();
    copy_token(type.is_map() ? type.members[0] : other_, key);
    result_.json += ':';
    const auto field = std::ranges::find(type.field_names, text_of(key));
    const size_t index = type.is_map() ? 1 : static_cast<size_t>(field - type.field_names.begin());
    copy_value(index < type.members.size() ? type.members[index] : other_);
  }

  void copy_token(const ColumnType& type, std::string_view token) {
    const auto instant = is_temporal(type.kind) ? read_zoned_time(token) : std::nullopt;
    if (instant && append_json_time(result_.json, wall_clock(*instant, zone_), true)) {
      converted_ = true;
      result_.is_ambiguous = result_.is_ambiguous || repeats_wall_clock(*instant, zone_);
    } else {
      result_.json += token;
    }
  }

  void separate() {
    if (result_.json.back() != '[' && result_.json.back() != '{') result_.json += ',';
  }

  JsonCursor json_;
  const cctz::time_zone& zone_;
  const ColumnType other_;  ///< Stands for whatever is no time.
  ConvertedTimes result_;
  bool converted_ = false;
};

}  // namespace

std::optional<ConvertedTimes> convert_zoned_times(const ColumnType& type, std::string_view json,
                                                  const cctz::time_zone& zone) {
  if (!can_hold_times(type) || !may_have_zone(json) || !is_json(json)) return std::nullopt;
  return ZoneConverter(json, zone).convert(type);
}

}  // namespace starsink::sink
