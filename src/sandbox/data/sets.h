#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace starsink::sandbox {

// The sandbox stores a BITMAP as text: its numbers in ascending order, separated by commas. It stores an HLL in the
// same way, with the hashes of its values as the numbers, so an HLL's count is exact.

/// Returns the stored form of a comma-separated list, or nothing if an item is not a number from 0 to 2^64-1.
std::optional<std::string> set_of(std::string_view list);
std::string set_union(const std::string& a, const std::string& b);
std::int64_t set_size(std::string_view set);
/// This differs from the server's hash. Equal texts get equal hashes on both, but the numbers are not the same.
std::uint64_t member_hash(std::string_view text);

}  // namespace starsink::sandbox
