#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "sources/file/log_history.h"
#include "starsink/admin.h"

namespace starsink::sources::file {

/// The stored state of the stream that all inputs are parts of, in a format with `Format::log_positions`.
struct LogStream {
  std::string partition;
  uint64_t follower = 0;             ///< This run's `LogNote::follower`.
  std::optional<Position> position;  ///< As read at the start. Every table has had the transactions up to here.
  bool was_followed = false;
  bool mixed = false;     ///< See `LogNote::mixed`.
  uint64_t furthest = 0;  ///< The highest position that is stored for it, or for any table.
  LogRange range;         ///< Narrower than the whole log only for a late part; see LogParts.
  std::vector<LogStream> late_parts;
  uint64_t last_input_start = 0;  ///< The highest position at which one of this run's inputs begins.

  /// A late part that has nothing stored.
  [[nodiscard]] LogStream late_part(LogRange gap) const;

  /// `first` is the input's first position, if that is known. Throws kConfig if `--input` would disturb a job that
  /// follows another file.
  static LogStream find(const config::Settings& settings, const std::vector<PartitionProgress>& stored,
                        std::optional<uint64_t> first);
};

/// For the partition of a late part, returns that of its log. Returns any other as it is.
std::string_view without_late_part(std::string_view partition);

}  // namespace starsink::sources::file
