#pragma once

#include <string>
#include <vector>

#include "cli/selftest/result.h"

namespace starsink::cli::selftest {

/// All that the self-test prints. Its texts must be masked already.
struct Report {
  std::string server_version;
  std::string assumed_version;  ///< `sink.assume-server-version`.
  std::string pipeline_mode;
  std::string warning;  ///< Empty unless the pipeline's mode cannot run on the server.
  double seconds = 0;
  bool complete = true;  ///< False if it stopped early.
  std::vector<Result> results;

  [[nodiscard]] size_t count(Status status) const;
  [[nodiscard]] bool passed() const { return complete && count(Status::kFailed) == 0; }
};

std::string result_line(const Result& result);
/// What follows the lines.
std::string report_text(const Report& report);
std::string report_json(const Report& report);

}  // namespace starsink::cli::selftest
