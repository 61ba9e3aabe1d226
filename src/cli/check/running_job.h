#pragma once

#include <optional>
#include <string>

#include "cli/monitor/health.h"
#include "config/settings.h"
#include "transport/io.h"

namespace starsink::cli {

/// Gets a page from a listen address of the pipeline file, and waits two seconds at most. It sends no secret.
transport::HttpReply fetch_page(const std::string& url);

/// What `status` and `check` can learn about the job's process. Stored state cannot show whether one runs.
struct RunningJob {
  /// Who has answered.
  enum class Holder { kNobody, kThisJob, kOtherJob, kOtherProgram };

  /// Asks the address at which the pipeline file has the job serve /status.
  static RunningJob ask(const config::Settings& settings);
  /// `origin` is such as "http://127.0.0.1:9464".
  static RunningJob ask_at(const std::string& origin, const config::Settings& settings);

  /// Whole lines.
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::string json() const;

  std::string state;   ///< "running", "not-listening" or "unknown".
  std::string detail;  ///< How that is known, or why it is not.
  Holder holder = Holder::kNobody;
  std::optional<Health> health;  ///< Set if it is running.
};

}  // namespace starsink::cli
