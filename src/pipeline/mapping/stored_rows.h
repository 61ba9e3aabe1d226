#pragma once

#include <optional>
#include <string_view>

#include "pipeline/state/subtask.h"

namespace starsink::pipeline {

/// Which of a row's values a stored row must have.
enum class Likeness {
  kKey,
  kComparable,  ///< All that SQL can compare exactly.
  kWhole,
};

/// Whether the target has a row like this JSON object, which is in the target's terms. It does not see queued rows.
/// Returns nullopt if the values cannot be compared, or the account may not read the table.
std::optional<bool> is_stored(const TableMapping& mapping, std::string_view row, Likeness likeness);

}  // namespace starsink::pipeline
