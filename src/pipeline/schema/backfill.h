#pragma once

#include <optional>
#include <string>

#include "change/change.h"
#include "pipeline/values/encoder.h"
#include "starsink/schema.h"

namespace starsink::pipeline {

/// Gives a column that is being added the DEFAULT that makes stored rows show the source's value. Returns the reason,
/// for a message, if no DEFAULT does that.
std::optional<std::string> set_backfill(const SourceColumn& source, values::EncoderState state, Column& target);

/// Corrects the backfill of a new column by `before`, the old image of the first change that has the column. A value
/// there is what the source gave a stored row, whatever the column's default has become since.
SourceColumn checked_against_old_row(SourceColumn column, const Image& before);

}  // namespace starsink::pipeline
