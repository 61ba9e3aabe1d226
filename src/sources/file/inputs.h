#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "formats/format.h"
#include "sources/file/input_file.h"

// Which inputs the settings name, and in what order they are read.

namespace starsink::sources::file {

struct Input {
  std::string path;
  /// The name of its stored position: the file's name, after any directories that a wildcard matched. It therefore
  /// stays the same when the whole input moves to another directory.
  std::string name;
  bool from_glob = false;
  std::optional<FileStatus> status;  ///< Unset for stdin, and for a path or glob that matches nothing.

  [[nodiscard]] bool missing() const { return !status && path != kStdinPath; }
  [[nodiscard]] bool is_pipe() const { return status ? !status->regular : path == kStdinPath; }
};

/// Lists each input once, in the order given, and a glob's matches in natural order. A glob never matches the
/// pipeline's own dead-letter file. Throws kConfig on a directory.
std::vector<Input> list_inputs(const config::Settings& settings);

/// Sorts files by their first log position. Once a later transaction is stored, earlier ones would be skipped.
void sort_by_log_position(const formats::LogPositions& log, std::vector<Input>& inputs,
                          const formats::FramerOptions& framing, Waiter& waiter);
std::optional<uint64_t> first_log_position(const formats::LogPositions& log, InputFile& file,
                                           const formats::FramerOptions& framing);

/// Returns the rotated copies of `path`, such as "log.1" and "log-20260131.gz" for "log", oldest first.
std::vector<Input> rotated_copies(const std::string& path);

/// Whether a stored partition is that of the input, or one of the source partitions inside the input.
bool belongs_to(std::string_view partition, std::string_view input_name);

/// The deepest directory that holds everything `pattern` can match.
std::string fixed_directory(const std::string& pattern);

}  // namespace starsink::sources::file
