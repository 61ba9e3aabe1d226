#pragma once

#include <vector>

#include "pipeline/mapping/encoding_plan.h"
#include "pipeline/mapping/known_row.h"

// A row may be stored under another spelling of its key: if the source has changed a key from char to varchar, or the
// scale of a decimal one, or if another tool or an earlier release wrote it. Its next change replaces that key.

namespace starsink::pipeline {

/// Notes how the plan spells keys, and returns the other ways in which the target may have them.
std::vector<std::vector<KeySpelling>> note_spellings(const TableMapping& mapping, const EncodingPlan& plan);

/// The image's key in each of those ways, where that is not how the plan spells it.
std::vector<PackedRow> other_keys(const EncodingPlan& plan, const Image& image);

/// Throws kBadData if an integer key comes as text with leading zeros, and also in fewer digits. `007` and `7` may then
/// be two keys of the source, and would be one in the target. Numbers that are all padded to one width cannot merge.
void check_padding(const EncodingPlan& plan, const Image& image);

}  // namespace starsink::pipeline
