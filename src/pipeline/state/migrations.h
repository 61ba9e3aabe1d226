#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "change/change.h"
#include "pipeline/state/table_record.h"

namespace starsink::pipeline {

/// The online schema changes that this process has heard of. All partitions share them, since a shadow table's
/// statements and rows may come by different ones. See ShadowTables.
struct Migrations {
  struct Known {
    Migration migration;
    bool is_stored = false;  ///< A target's record has it, where another process may have added to it since.
  };

  std::mutex mutex;                     ///< Guards the members below.
  std::map<std::string, Known> tables;  ///< By the source table that is being changed.
  /// The steps that would create and alter the target of a table that may turn out to be a shadow, by that table.
  std::map<std::string, std::vector<Ddl>> held;
};

}  // namespace starsink::pipeline
