#pragma once

#include <cstdint>

#include "starsink/sandbox.h"

namespace starsink::sandbox {

/// The ways in which the sandbox can be made to differ from StarRocks. docs/sandbox.md describes each.
enum class Deviation : std::uint8_t {
  kTablesVisibleOneByOne,
  kVisibleBeforeCommit,
  kRollbackKeepsRows,
  kLabelStateUnknown,
  kLabelReuse,
  kLoneLargeRowDoubled,
  kDeletesIgnored,
  kPartialUpdateWipes,
  kMergeConditionIgnored,
  kToBinaryKeepsText,
  kDecimalThroughDouble,
  kDatetimeDropsFraction,
  kDefaultTimestampInUtcPlus3,
  kStrictModeIgnored,
  kAddColumnIgnored,
  kModifyColumnLosesRows,
  kRenameColumnLosesValues,
  kDropColumnIgnored,
  kTruncateIgnored,
  kLoadsViewEmpty,
  kExplicitLimitIgnored,
};

bool deviates(const Options& options, Deviation deviation);
/// Throws Error, listing the valid names, if the options name an unknown deviation.
void check_deviations(const Options& options);

}  // namespace starsink::sandbox
