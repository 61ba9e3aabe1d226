#pragma once

#include <unistd.h>

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "cli/standard_streams.h"
#include "config/settings.h"
#include "starsink/hooks.h"

namespace spdlog {
class logger;
}

namespace starsink::cli {

/// Writes the program's output: results to stdout, and logs and the progress line to stderr. It masks the pipeline
/// file's secrets in logs. It is thread-safe, except for `configure` and `never_give_up`.
class Console {
 public:
  Console();

  /// Applies the pipeline file's log format, log level and secrets, and logs the loader's notices.
  void configure(const config::Settings& settings);

  void set_level(LogLevel level);
  /// Masks these secrets too, besides the earlier ones.
  void hide(const std::vector<std::string>& secrets);
  /// See `OutputStream::never_give_up`.
  void never_give_up();

  /// A line that cannot be written is lost, and stops nothing.
  void log(LogLevel level, std::string_view message);
  /// Returns hooks whose `log` writes to this console.
  Hooks hooks();
  /// Writes to stdout, or throws kIo.
  void print(std::string_view text);
  [[nodiscard]] std::string masked(std::string_view text) const;

  /// Whether stderr is a terminal and the log is plain text.
  [[nodiscard]] bool shows_progress() const;
  /// Replaces the progress line; empty text removes it.
  void show_progress(std::string_view text);

 private:
  void clear_progress();

  std::mutex mutex_;  ///< For stderr.
  OutputStream err_{STDERR_FILENO};
  std::shared_ptr<spdlog::logger> logger_;
  std::mutex out_mutex_;
  OutputStream out_{STDOUT_FILENO};
  mutable std::mutex secrets_mutex_;
  std::vector<std::string> secrets_;  ///< The latest is last.
  bool json_ = false;
  bool progress_shown_ = false;
};

using TextRows = std::vector<std::vector<std::string>>;

/// Formats the rows as a table with aligned columns.
std::string aligned(const TextRows& rows);
/// Formats a count with its noun, as in "1 row" and "2 rows".
std::string counted(uint64_t count, std::string_view noun);

}  // namespace starsink::cli
