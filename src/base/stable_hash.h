#pragma once

#include <xxhash.h>

#include <cstdint>
#include <string_view>

namespace starsink {

/// The hash of a text, continuing from `seed`. Tables store the results, so it must never change.
inline uint64_t stable_hash(std::string_view text, uint64_t seed = 0) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

}  // namespace starsink
