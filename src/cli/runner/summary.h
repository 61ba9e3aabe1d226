#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/pipeline.h"
#include "starsink/error.h"

namespace starsink::cli {

/// What a run has done so far.
struct Summary {
  Stats stats;
  pipeline::Counters counters;
  std::chrono::duration<double> elapsed{};
  bool dry_run = false;
  bool interrupted = false;
  std::vector<std::string> ddl;  ///< The statements that a dry run would have sent.

  [[nodiscard]] uint64_t rows() const;
  [[nodiscard]] double rows_per_second() const;
};

std::string progress_line(const Summary& summary);
std::string summary_text(const Summary& summary);
/// `error` is what ended the run, if anything did. Its message must already be masked.
std::string summary_json(const Summary& summary, const std::optional<Error>& error);

/// Joins statements into a script that a SQL client can run.
std::string sql_script(const std::vector<std::string>& statements);

}  // namespace starsink::cli
