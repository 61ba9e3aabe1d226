#pragma once

#include <cstdint>
#include <string_view>

namespace starsink {

/// FNV-1a of a short text and its end, continuing from `seed`. Tables store the results, so it must never change.
constexpr uint64_t stable_hash(std::string_view text, uint64_t seed = 0) {
  constexpr uint64_t kOffset = 0xcbf29ce484222325;
  constexpr uint64_t kPrime = 0x100000001b3;
  uint64_t hash = seed ^ kOffset;
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * kPrime;
  return (hash ^ 0xff) * kPrime;
}

}  // namespace starsink
