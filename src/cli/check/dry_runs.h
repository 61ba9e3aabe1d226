#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "cli/check/findings.h"
#include "config/settings.h"
#include "sources/inspection.h"

namespace starsink::cli {

/// How many of the records that a run would load `check` reads.
inline constexpr uint64_t kRecordsChecked = 10'000;

/// Runs the pipeline as `run` would, from its stored positions, but claims, fences and writes nothing. If that fails,
/// it runs it again past the bad records and tables, to find the other problems. Returns what the runs have read.
sources::Inspection::Coverage run_dry(config::Settings settings, Console& console, Findings& findings);

/// Notes where the reading started in each input, how far it got, and which inputs and records it left.
/// `files` are all the files of the input.
void note_coverage(const sources::Inspection::Coverage& coverage, const std::vector<std::string>& files,
                   Findings& findings);

}  // namespace starsink::cli
