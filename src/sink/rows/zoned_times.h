#pragma once

#include <cctz/time_zone.h>

#include <optional>
#include <string>
#include <string_view>

// A DATETIME column stores a wall-clock time. The server ignores a Z or an offset at the end of a value, so the writer
// converts such a value to the sink's time zone before sending it.

namespace starsink::sink {

struct ConvertedTimes {
  std::string json;
  /// One of the times falls in the hour that the zone repeats, so an earlier instant has the same wall-clock time.
  bool is_ambiguous = false;
};

/// Replaces each time that has a zone, in a JSON string or in arrays of them, with the wall-clock time in `zone`. Other
/// values are copied. Returns nullopt if there is no such time, or if the text is not valid JSON.
std::optional<ConvertedTimes> convert_zoned_times(std::string_view json, const cctz::time_zone& zone);

}  // namespace starsink::sink
