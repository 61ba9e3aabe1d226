#pragma once

#include <optional>
#include <string>

#include "cli/monitor/health.h"
#include "config/settings.h"

namespace starsink::cli {

/// What `status` can learn about the job's process. Stored state cannot show whether one runs.
struct RunningJob {
  /// Asks the address at which the pipeline file has the job serve /status, and waits two seconds at most.
  static RunningJob ask(const config::Settings& settings);

  /// Whole lines.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string json() const;

  std::string state;             ///< "running", "not-listening" or "unknown".
  std::string detail;            ///< How that is known, or why it is not.
  std::optional<Health> health;  ///< Set if it is running.
};

}  // namespace starsink::cli
