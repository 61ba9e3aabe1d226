#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/date_time.h"

namespace starsink::formats {

/// Reads when the database made the change in a record, without decoding its rows. Returns nullopt if the record does
/// not say, or is malformed. It passes over the whole text, so it suits a sample of the records and not each of them.
using ReadSourceTime = std::optional<UtcTime> (*)(std::string_view record);

std::optional<UtcTime> debezium_source_time(std::string_view record);
std::optional<UtcTime> canal_source_time(std::string_view record);
std::optional<UtcTime> maxwell_source_time(std::string_view record);
/// Needs the plugin's option include-timestamp.
std::optional<UtcTime> wal2json_source_time(std::string_view record);

/// The time that is so many milliseconds after 1970. Producers write 0 or -1 for none, and that gives nullopt, as does
/// a time that is too far off for the system's clock.
std::optional<UtcTime> time_of_epoch_millis(int64_t millis);

}  // namespace starsink::formats
