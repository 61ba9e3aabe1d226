#pragma once

#include <cstdint>
#include <string>

namespace starsink::simulation {

struct Result {
  std::string violation;  ///< Empty if all held.
  uint64_t commits = 0;
  uint64_t fingerprint = 0;  ///< The same for the same seed.
};

/// Runs the production commit code in several processes that crash, stall and take each other's partitions, against a
/// server with faults. After every commit it checks for lost rows, doubled rows, order by key and whole source
/// transactions.
Result run_scenario(uint64_t seed, bool tracing);

}  // namespace starsink::simulation
