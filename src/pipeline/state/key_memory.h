#pragma once

#include <cstddef>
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

/// How many characters the values of an integer key column were written with.
struct KeyWidths {
  size_t shortest = SIZE_MAX;
  size_t longest_padded = 0;  ///< Of those with a leading zero.
};

/// What a subtask knows about the keys of one target.
struct TargetKeys {
  uint64_t epoch = 0;                ///< Its rows in KeyMemory start with this number. Unique, or 0 while it has none.
  uint64_t generation = 0;           ///< The `Target::generation` of `columns`.
  std::vector<std::string> columns;  ///< The names that the remembered rows' column indexes stand for.
  uint64_t unrecorded_at = 0;        ///< The last time at which a row was written and not remembered.
  uint64_t removed_at = 0;           ///< Likewise for a delete.
  uint64_t plain_rows = 0;           ///< How many rows have been written that took no key from another.
  size_t free_key_queries = 0;       ///< How many queries in a row have found that a row had moved to a free key.
  size_t resume_queries = 0;         ///< Likewise, that the row under an old key was the change's own.
  std::vector<KeyWidths> widths;     ///< By key column; see `check_padding`.
  bool is_padded = false;            ///< An integer key has been written with a leading zero.
  bool held_source_key = false;      ///< Records have stated a key that the target's key includes.
  /// The ways in which stored keys may be spelt. Each has one entry for every key column.
  std::vector<std::vector<KeySpelling>> spellings;
};

}  // namespace starsink::pipeline
