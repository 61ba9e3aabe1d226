#pragma once

#include <optional>
#include <string>

#include "change/source_type.h"

namespace starsink::pipeline {

/// If the source's change of a column's type may have given its stored rows other values, which no stream sends,
/// returns the words that complete "source table T ... column 'c'". `stated` says that MySQL's DDL gave the new type.
std::optional<std::string> rewriting_change(const SourceType& was, const SourceType& now, bool stated);

}  // namespace starsink::pipeline
