#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/runner/runner.h"
#include "starsink/error.h"

// A run's figures, for people and for programs.

namespace starsink::cli {

struct Outcome {
  Summary summary;
  bool dry_run = false;
  bool interrupted = false;
  std::vector<std::string> ddl;  ///< Of a dry run.
  std::optional<Error> error;
};

std::string progress_line(const Summary& summary);
std::string summary_text(const Outcome& outcome);
std::string summary_json(const Outcome& outcome);

/// Statements as a script that a SQL client can run.
std::string sql_script(const std::vector<std::string>& statements);

}  // namespace starsink::cli
