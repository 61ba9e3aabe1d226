// simulate FIRST_SEED COUNT   runs seeds until one breaks a promise
// simulate FIRST_SEED COUNT "HARM|HARM"   until one does harm that starts with such words
// simulate SEED               replays one, printing every request

#include <fmt/format.h>

#include <algorithm>
#include <exception>

#include "base/text.h"
#include "simulation/scenario.h"

int main(int argc, char** argv) try {
  using starsink::simulation::run_scenario;
  const auto first = starsink::parse_number<uint64_t>(argc > 1 ? argv[1] : "");
  const auto count = starsink::parse_number<uint64_t>(argc > 2 ? argv[2] : "1");
  if (!first || !count) {
    fmt::print(stderr, "usage: simulate FIRST_SEED [COUNT [HARM|HARM...]]\n");
    return 64;
  }
  // A broken protocol may do other harm first, so a search for one harm passes over the rest.
  const auto harms = starsink::split(argc > 3 ? argv[3] : "", '|');
  uint64_t commits = 0;
  for (uint64_t seed = *first; seed < *first + *count; ++seed) {
    auto result = run_scenario(seed, argc == 2);
    if (result.violation.empty() && seed % 100 == 2 && run_scenario(seed, false).fingerprint != result.fingerprint) {
      result.violation = "it does not replay";
    }
    const auto is_shown = [&](const std::string& harm) { return result.violation.starts_with(harm); };
    if (harms.empty() ? !result.violation.empty() : std::ranges::any_of(harms, is_shown)) {
      fmt::print("seed {}: {}\n", seed, result.violation);
      return 1;
    }
    commits += result.commits;
  }
  fmt::print("{} seeds and {} commits kept every promise\n", *count, commits);
  return 0;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return 70;
}
