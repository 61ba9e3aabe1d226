#pragma once

#include <stdexcept>
#include <string>

#include "starsink/export.h"

namespace starsink {

/// What went wrong, sorted by remedy. Each value is the matching exit code of sysexits.h.
enum class ErrorKind {
  kUsage = 64,        ///< The call is wrong; fix the program.
  kBadData = 65,      ///< The same rows would fail again; fix the input.
  kUnavailable = 69,  ///< The server stayed out of reach. Rows not yet acknowledged may or may not be stored.
  kIo = 74,           ///< A local file failed, such as a spill file on a full disk.
  kTakenOver = 75,    ///< Another writer now owns the partition or the job.
  kDenied = 77,       ///< The server refused the credentials or a privilege.
  kConfig = 78,       ///< The settings are wrong, or this server or table cannot serve them.
};

/// Everything starsink throws, std::bad_alloc aside. The message names the place, the cause and the remedy.
class STARSINK_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }
  [[nodiscard]] int exit_code() const noexcept { return static_cast<int>(kind_); }

 private:
  ErrorKind kind_;
};

}  // namespace starsink
