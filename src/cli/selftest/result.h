#pragma once

#include <string>

namespace starsink::cli::selftest {

enum class Status { kOk, kFailed, kSkipped };

inline constexpr const char* kPerTableMode = "per-table";
inline constexpr const char* kMultiTableMode = "multi-table";

/// One line of the output.
struct Result {
  std::string name;
  std::string mode;  ///< Empty if the check does not depend on it.
  Status status = Status::kOk;
  std::string detail;  ///< What was expected and found, or why it was skipped.
};

}  // namespace starsink::cli::selftest
