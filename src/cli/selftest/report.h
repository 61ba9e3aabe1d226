#pragma once

#include <string>
#include <vector>

namespace starsink::cli::selftest {

enum class Status { kOk, kFailed, kSkipped };

inline constexpr const char* kPerTableMode = "per-table";
inline constexpr const char* kMultiTableMode = "multi-table";

/// One line of the output.
struct CheckResult {
  std::string name;
  std::string mode;  ///< Empty if the check does not depend on it.
  Status status = Status::kOk;
  std::string detail;  ///< What was expected and found, or why it was skipped.
};

/// Everything that the self-test prints. Its texts must already be masked.
struct Report {
  std::string server_version;
  std::string assumed_version;  ///< `sink.assume-server-version`.
  std::string pipeline_mode;
  std::string warning;  ///< Empty unless the pipeline's mode cannot run on the server.
  double seconds = 0;
  bool complete = true;  ///< False if it stopped early.
  std::vector<CheckResult> results;

  [[nodiscard]] size_t count(Status status) const;
  [[nodiscard]] bool passed() const { return complete && count(Status::kFailed) == 0; }
};

std::string result_line(const CheckResult& result);
/// The summary that follows the result lines.
std::string report_text(const Report& report);
std::string report_json(const Report& report);

}  // namespace starsink::cli::selftest
