#pragma once

#include "starsink/schema.h"

// HLL and BITMAP columns hold sets in a form of the server's own, which only a load expression can make.

namespace starsink {

/// Both types are of kind kOther, which has no size, so these values of `ColumnType::length` tell them apart.
inline constexpr int kHllLength = 1;
inline constexpr int kBitmapLength = 2;

inline bool is_sketch(const ColumnType& type) { return type.kind == TypeKind::kOther && type.length != 0; }
inline bool is_hll(const ColumnType& type) { return is_sketch(type) && type.length == kHllLength; }

}  // namespace starsink
