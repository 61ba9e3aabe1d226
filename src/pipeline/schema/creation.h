#pragma once

#include "change/change.h"
#include "pipeline/state/table_mapping.h"

namespace starsink::pipeline {

/// Creates the feed's missing target for this change, unless it is a delete that shows only a key. Throws kConfig,
/// naming the ways out, if the change and the settings do not say enough.
void create_target(const TableMapping& mapping, const Change& change);
/// Creates the feed's missing target as a CREATE TABLE of the source describes it.
void create_target(const TableMapping& mapping, const Ddl& ddl);

}  // namespace starsink::pipeline
