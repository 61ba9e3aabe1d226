#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "pipeline/pipeline.h"

namespace starsink::cli {

/// Returns why the job is not ready, as one line for each reason. None has row data. `stats` are the pipeline's.
std::vector<std::string> reasons_not_ready(const pipeline::Pipeline& pipeline, const Stats& stats);

/// How a running job is doing. The job serves it at /status, and `starsink status` reads it there.
struct Health {
  struct Parked {
    std::string table;
    std::string since;
    std::string reason;  ///< Empty if it is withheld.
  };

  /// `pipeline` is null before and after the run. The reason for parking a table may quote a row's value, so it is left
  /// out unless `with_reasons` is set.
  static Health of(const pipeline::Pipeline* pipeline, bool with_reasons);
  /// Reads an object that has the members of `json_members`. Throws kBadData if it is malformed.
  static Health parse(std::string_view json);

  /// The members of a JSON object, without its braces.
  [[nodiscard]] std::string json_members() const;

  std::vector<std::string> problems;  ///< Why /readyz fails. Empty if the job is ready.
  std::string last_commit;            ///< Empty before this run's first commit.
  double oldest_row_age_seconds = 0;
  std::optional<double> lag_seconds;
  std::vector<Parked> parked;
};

/// Tells a job's process from those of other jobs, and from a dry run or a run on the sandbox. It is a hash of the
/// name, or else the pipeline file's path, and of the server and database, so other edits of the file leave it as it
/// is.
std::string job_identity(const config::Settings& settings);

/// Such as "2024-07-01T09:15:00Z".
std::string utc_text(std::chrono::sys_seconds time);

}  // namespace starsink::cli
