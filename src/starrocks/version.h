#pragma once

#include <compare>
#include <optional>
#include <string_view>

namespace starsink::starrocks {

struct Version {
  int major = 0;
  int minor = 0;
  int patch = 0;

  /// Reads a leading "major.minor.patch", and ignores what follows.
  static std::optional<Version> parse(std::string_view text);
  auto operator<=>(const Version&) const = default;
};

inline constexpr Version kMultiTableSince{4, 0, 0};
/// Earlier servers let a second begin join an open transaction, and their rollback stops nothing.
inline constexpr Version kRollbackWorksSince{4, 0, 7};
/// Earlier servers may silently ignore `merge_condition` in a multi-table transaction.
inline constexpr Version kMultiTableMergeConditionSince{4, 1, 0};
inline constexpr Version kMultiTableCreatesPartitionsSince{4, 1, 6};

}  // namespace starsink::starrocks
