#pragma once

#include "change/change.h"
#include "change/shadow_names.h"
#include "config/listed_tables.h"

namespace starsink::sources {

/// Whether the table seems to exist only during an online schema change, so that `check` demands no target for it.
inline bool is_passing_table(const SourceTable& table, const ChangeTraits& traits, const config::Settings& settings) {
  return traits.parse_alter != nullptr && may_be_given_by_tool(table.name) && !config::lists_table(settings, table.id);
}

}  // namespace starsink::sources
