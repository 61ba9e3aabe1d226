#pragma once

#include <cstdint>
#include <string>

namespace starsink::simulation {

struct PipelineRun {
  std::string binary;    ///< The `starsink` to try.
  bool tracing = false;  ///< Prints the pipeline file, the input, and each process's output.
};

/// Lets model databases log a random history, and has the binary load it in stages, while it is killed and the server
/// has faults. After each stage it compares the targets and the dead-letter file with the model. Returns the first
/// difference, or an empty string. The seed decides the settings, the history and the faults, but not the threads'
/// timing.
std::string run_pipeline_scenario(uint64_t seed, const PipelineRun& run);

}  // namespace starsink::simulation
