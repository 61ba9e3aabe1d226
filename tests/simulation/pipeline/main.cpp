// simulate_pipeline FIRST_SEED COUNT [BINARY]   runs seeds, and lists those that end with a wrong result
// simulate_pipeline SEED                        runs one, printing its input and each process's output

#include <fmt/format.h>

#include <cstdio>
#include <exception>

#include "base/text.h"
#include "simulation/pipeline/scenario.h"
#include "support/process.h"

int main(int argc, char** argv) try {
  const auto first = starsink::parse_number<uint64_t>(argc > 1 ? argv[1] : "");
  const auto count = starsink::parse_number<uint64_t>(argc > 2 ? argv[2] : "1");
  if (!first || !count) {
    fmt::print(stderr, "usage: simulate_pipeline FIRST_SEED [COUNT [BINARY]]\n");
    return 64;
  }
  const starsink::simulation::PipelineRun run{argc > 3 ? argv[3] : starsink::test::starsink_binary(), argc == 2};
  uint64_t wrong = 0;
  for (uint64_t seed = *first; seed < *first + *count; ++seed) {
    const std::string difference = starsink::simulation::run_pipeline_scenario(seed, run);
    if (difference.empty()) continue;
    ++wrong;
    fmt::print("seed {}: {}\n", seed, difference);
    std::fflush(stdout);
  }
  fmt::print("{} of {} seeds ended as the model did\n", *count - wrong, *count);
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 70;
}
