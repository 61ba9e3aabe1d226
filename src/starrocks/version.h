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
inline constexpr Version kCaseInsensitiveNamesSince{4, 0, 0};
/// Earlier servers let a second begin join an open transaction, and their rollback stops nothing.
inline constexpr Version kRollbackWorksSince{4, 0, 7};
/// Earlier servers may silently ignore `merge_condition` in a multi-table transaction.
inline constexpr Version kMultiTableMergeConditionSince{4, 1, 0};
/// Earlier servers register a multi-table transaction only when it commits. Until then the transaction can create no
/// partition or bucket, and neither a schema change nor a tablet split waits for it.
inline constexpr Version kRegistersAtFirstLoadSince{4, 1, 6};
inline constexpr Version kRangeDistributionSince{4, 1, 0};

}  // namespace starsink::starrocks
