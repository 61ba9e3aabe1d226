#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "config/settings.h"
#include "starsink/error.h"
#include "starsink/schema.h"

namespace starsink::cli {

/// What the start of a pipeline's files shows, with no server.
struct Survey {
  std::vector<std::string> paths;  ///< The files that can be read. Pipes are left alone, since reading uses them up.
  uint64_t records = 0;
  std::set<std::string> source_tables;  ///< Those that are selected.
  std::set<std::string> left_out;       ///< Those that are not.
  std::vector<TableName> targets;       ///< In the order met.
  std::vector<Error> problems;
};

/// Decodes up to `max_records` records. A file is read no further than its first problem.
Survey survey_input(const config::Settings& settings, uint64_t max_records);

}  // namespace starsink::cli
