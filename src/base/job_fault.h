#pragma once

#include "starsink/error.h"

namespace starsink {

/// The server, the account or the job's settings are at fault, and not the input at hand, whatever the kind says. The
/// same input may be stored once that is mended. A copy that is a plain `Error` no longer says so.
struct JobFault : Error {
  explicit JobFault(const Error& error) : Error(error) {}
};

inline bool is_job_fault(const Error& error) { return dynamic_cast<const JobFault*>(&error) != nullptr; }

}  // namespace starsink
