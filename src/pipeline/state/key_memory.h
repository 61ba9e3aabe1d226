#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "pipeline/state/key_spelling.h"

// What a subtask remembers in order to tell source rows apart. The code that uses it is in pipeline/mapping.

namespace starsink::pipeline {

class ScratchMap;

/// The rows that a subtask has written recently.
struct KeyMemory {
  std::shared_ptr<ScratchMap> rows;
  uint64_t clock = 0;       ///< Rises at the start of each source transaction that has rows.
  uint64_t aborted_at = 0;  ///< Rows that were recorded up to this time may not have been stored.
  bool has_owners = false;  ///< Some rows are remembered to find collisions, so they are kept for longer.
};

/// What a subtask knows about the keys of one target.
struct TargetKeys {
  uint64_t epoch = 0;                ///< Its rows in KeyMemory start with this number. Unique, or 0 while it has none.
  uint64_t generation = 0;           ///< The `Target::generation` of `columns`.
  std::vector<std::string> columns;  ///< The names that the remembered rows' column indexes stand for.
  uint64_t unrecorded_at = 0;        ///< The last time at which a row was written and not remembered.
  bool held_source_key = false;      ///< Records have stated a key that the target's key includes.
  /// The ways in which stored keys may be spelt. Each has one entry for every key column.
  std::vector<std::vector<KeySpelling>> spellings;
};

}  // namespace starsink::pipeline
