#pragma once

#include <cstdint>

namespace starsink::pipeline {

/// Totals since the start, beside the sink's own.
struct Counters {
  uint64_t records = 0;
  uint64_t record_bytes = 0;
  uint64_t skipped_changes = 0;  ///< Stored by an earlier run, under exactly-once.
  uint64_t ignored_deletes = 0;
  uint64_t dead_letters = 0;  ///< Source transactions.
  uint64_t zero_dates = 0;
  uint64_t infinite_dates = 0;
};

}  // namespace starsink::pipeline
