#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"

namespace starsink::config {

struct LoadOptions {
  /// Makes the `source` block optional, and reads only those of its options that `Config` holds.
  bool for_library = false;
  /// The caller may read no rows, so a file that describes no source, such as a library's, is judged as a library's.
  bool source_optional = false;
  /// Skips the server's addresses and credentials, for a run on the sandbox. Their variables may then be unset.
  bool skip_connection = false;
  /// Throws kConfig if `source.encoding` names no encoding. The binary supplies it, because the library has no ICU.
  std::function<void(const std::string& name)> check_encoding;
};

struct Loaded {
  Settings settings;                  ///< An option with a problem keeps its default.
  std::vector<std::string> problems;  ///< Each starts with the file and, where there is one, the line.
  bool readable = true;               ///< False if the file is missing or is not YAML. `settings` is then all defaults.
  bool source_read = true;  ///< False if an option of the source has a problem, so that its input would be misread.
};

/// Reads a pipeline file and collects every problem. `check_config` makes further checks on `settings.sink`.
Loaded read_settings(const std::string& path, const LoadOptions& options = {});
/// Does the same with a file's content. `path` is used in messages, and to resolve relative paths.
Loaded parse_settings(std::string_view content, const std::string& path, const LoadOptions& options = {});

/// Like `read_settings`, but throws kConfig with a line for each problem.
Settings load_settings(const std::string& path, const LoadOptions& options = {});

}  // namespace starsink::config
