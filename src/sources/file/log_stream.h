#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.h"
#include "starsink/admin.h"

namespace starsink::sources::file {

/// The stored state of the stream that all inputs are parts of, in a format with `Format::log_positions`.
struct LogStream {
  std::string partition;
  uint64_t follower = 0;             ///< This run's `LogNote::follower`.
  std::optional<Position> position;  ///< As read at the start. Every table has had the transactions up to here.
  bool was_followed = false;
  bool mixed = false;  ///< See `LogNote::mixed`.

  /// `first` is the input's first position, if that is known. Throws kConfig if `--input` would disturb a job that
  /// follows another file.
  static LogStream find(const config::Settings& settings, const std::vector<PartitionProgress>& stored,
                        std::optional<uint64_t> first);
};

}  // namespace starsink::sources::file
