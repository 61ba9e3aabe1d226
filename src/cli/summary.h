#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pipeline/run/runner.h"
#include "starsink/error.h"

// A run's figures, for people and for programs.

namespace starsink::cli {

struct Outcome {
  pipeline::Summary summary;
  bool dry_run = false;
  bool interrupted = false;
  std::vector<std::string> ddl;  ///< Of a dry run.
  std::optional<Error> error;
};

std::string progress_line(const pipeline::Summary& summary);
std::string summary_text(const Outcome& outcome);
std::string summary_json(const Outcome& outcome);

/// Statements as a script that a SQL client can run.
std::string sql_script(const std::vector<std::string>& statements);

}  // namespace starsink::cli
