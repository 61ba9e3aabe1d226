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

/// All that the binary says: results on stdout, logs and the progress line on stderr. The pipeline file's secrets are
/// masked in logs. Safe from any thread.
class Console {
 public:
  Console();

  /// Takes the log's format and level, and the secrets, and logs the file's notices.
  void configure(const config::Settings& settings);

  void log(LogLevel level, std::string_view message);
  /// Hooks that log here.
  Hooks hooks();
  /// Writes to stdout at once.
  void print(std::string_view text);
  [[nodiscard]] std::string masked(std::string_view text) const;

  /// Whether a person is watching stderr.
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

/// Rows as aligned columns, a line each.
std::string aligned(const TextRows& rows);
/// "1 row", "2 rows".
std::string counted(uint64_t count, std::string_view noun);

}  // namespace starsink::cli
