#pragma once

#include <cctz/time_zone.h>

#include <optional>
#include <string>
#include <string_view>

#include "starsink/schema.h"

namespace starsink::sink {

struct ConvertedTimes {
  std::string json;
  bool is_ambiguous = false;  ///< A time falls in an hour that the zone repeats.
};

/// Converts the times with a zone in a column's JSON value, at any depth, to the wall clock of `zone`. The server would
/// only drop their zones. Returns nullopt if there are none, or if the value is not valid JSON.
std::optional<ConvertedTimes> convert_zoned_times(const ColumnType& type, std::string_view json,
                                                  const cctz::time_zone& zone);

}  // namespace starsink::sink
