#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "growth/trial.h"

namespace starsink::bench {

/// One way in which an input can grow. docs/performance.md describes each.
struct GrowthCase {
  std::string_view name;
  uint64_t size;  ///< The smaller of its two sizes.
  void (*run)(Trial& trial, uint64_t size);
};

std::span<const GrowthCase> growth_cases();

}  // namespace starsink::bench
