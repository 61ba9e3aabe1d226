#pragma once

#include <string_view>

#include "starsink/schema.h"

// The comments that starsink gives the columns which it creates. They tell later runs what a type does not.

namespace starsink::values {

/// Starts the comment of a column whose type was inferred, so that later runs know that no user chose it.
inline constexpr std::string_view kInferredMark = "inferred by starsink";
inline constexpr std::string_view kInferredFromCommasMark = "inferred by starsink from numbers with decimal commas";
inline constexpr std::string_view kInferredFromInstantsMark = "inferred by starsink from values with a time zone";
inline constexpr std::string_view kInferredFromLocalTimesMark = "inferred by starsink from values without a time zone";
/// The comment of a text column that was created for a binary one.
inline constexpr std::string_view kHexMark = "starsink/1 binary as hex";

inline bool is_inferred(const Column& column) { return column.comment.starts_with(kInferredMark); }
inline bool holds_hex(const Column& column) { return column.comment == kHexMark; }

}  // namespace starsink::values
