#pragma once

#include <string_view>

namespace starsink {

// The keys of marks that the library stores and the file source reads. Each is followed by a table's name.

/// The table lacks the partition's changes from the mark's offset on.
inline constexpr std::string_view kParkedMark = "parked ";
/// The user lets the table go without the partition's changes up to the mark's offset, if the source has lost them.
inline constexpr std::string_view kGivenUpMark = "given up ";
/// The note of that mark. A mark with another note gives nothing up.
inline constexpr std::string_view kGivenUpVersion = "1";

}  // namespace starsink
