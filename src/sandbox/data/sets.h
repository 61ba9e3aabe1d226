#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace starsink::sandbox {

// A BITMAP is held as its numbers in order, between commas. So is an HLL, as hashes, which makes its count exact.

/// The set of the numbers between the commas of `list`, or nothing if one is not from 0 to 2^64-1.
std::optional<std::string> set_of(std::string_view list);
std::string set_union(const std::string& a, const std::string& b);
std::int64_t set_size(std::string_view set);
/// Not the server's hash: only equality carries over.
std::uint64_t member_hash(std::string_view text);

}  // namespace starsink::sandbox
