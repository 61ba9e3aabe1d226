#pragma once

#include <span>

#include "change/change.h"

namespace starsink::pipeline {

struct TableMapping;

/// Throws kConfig if a `tables` entry that keeps one of these columns out was meant for the target, and misses it.
/// `whole` says that the source table has no other columns.
void check_missed_entries(const TableMapping& mapping, std::span<const SourceColumn> columns, bool whole);

}  // namespace starsink::pipeline
