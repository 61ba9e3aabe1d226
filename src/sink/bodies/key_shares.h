#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>

#include "sink/buffer/batch.h"

namespace starsink::sink {

/// What choosing a key's row needs to know of an entry. It spares reading the entry again from a spill file.
struct KeyedRow {
  KeyedRow() = default;
  KeyedRow(const Entry& row, size_t row_index)
      : key(row.key),
        entry(&row),
        index(static_cast<uint32_t>(row_index)),
        layout(row.layout),
        kind(row.kind),
        moved(row.moved) {}

  Key key;
  const Entry* entry = nullptr;
  uint32_t index = 0;  ///< Among the table's rows.
  uint32_t layout = 0;
  EntryKind kind = EntryKind::kUpsert;
  bool moved = false;
};

struct ShareVisitor {
  std::function<void()> begin_share;
  std::function<void(std::span<const KeyedRow>)> take;
};

/// Divides the rows into `share_count` shares by the hashes of their keys, and visits one share after the other, each
/// in the rows' order. It reads the rows twice, calling `trim` at intervals, and sorts them in an unnamed file if there
/// is more than one share. Throws kIo if the disk fails.
void visit_by_share(std::span<const EntryRun> runs, size_t share_count, const std::string& directory,
                    const std::function<void()>& trim, const ShareVisitor& visitor);

}  // namespace starsink::sink
