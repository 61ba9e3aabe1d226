#pragma once

#include <string>
#include <utility>
#include <vector>

#include "pipeline/state/subtask.h"

namespace starsink::pipeline {

/// Finds the existing targets that the tables of a source database may have, each with its source table. DROP DATABASE
/// does not name them. The caller must check that the routes lead there.
std::vector<std::pair<SourceTable, TableName>> likely_targets_of(Subtask& subtask, const std::string& database);

}  // namespace starsink::pipeline
