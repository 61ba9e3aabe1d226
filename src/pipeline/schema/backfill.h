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

}  // namespace starsink::pipeline
