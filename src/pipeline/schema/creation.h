#pragma once

#include "pipeline/state/subtask.h"

namespace starsink::pipeline {

/// Creates the missing target from the columns of a row. Does nothing for a delete that shows only a key. Throws
/// kConfig, with the remedies, if the row and the settings do not determine the table.
void create_target(const TableMapping& mapping, const Change& change);
/// Creates the missing target from a CREATE TABLE statement of the source.
void create_target(const TableMapping& mapping, const Ddl& ddl);

}  // namespace starsink::pipeline
