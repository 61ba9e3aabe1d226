#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "starsink/hooks.h"

namespace spdlog {
class logger;
}

namespace starsink::cli {

/// Writes the program's output: results to stdout, and logs and the progress line to stderr. It masks the pipeline
/// file's secrets in logs. It is thread-safe, except for `configure`.
class Console {
 public:
  Console();

  /// Applies the pipeline file's log format, log level and secrets, and logs the loader's notices.
  void configure(const config::Settings& settings);

  void log(LogLevel level, std::string_view message);
  /// Returns hooks whose `log` writes to this console.
  Hooks hooks();
  /// Writes to stdout, and flushes it.
  void print(std::string_view text);
  [[nodiscard]] std::string masked(std::string_view text) const;

  /// Whether stderr is a terminal and the log is plain text.
  [[nodiscard]] bool shows_progress() const;
  /// Replaces the progress line; empty text removes it.
  void show_progress(std::string_view text);

 private:
  void clear_progress();

  std::mutex mutex_;
  std::shared_ptr<spdlog::logger> logger_;
  std::vector<std::string> secrets_;
  bool json_ = false;
  bool progress_shown_ = false;
};

using TextRows = std::vector<std::vector<std::string>>;

/// Formats the rows as a table with aligned columns.
std::string aligned(const TextRows& rows);
/// Formats a count with its noun, as in "1 row" and "2 rows".
std::string counted(uint64_t count, std::string_view noun);

}  // namespace starsink::cli
