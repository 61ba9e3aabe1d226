#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "sink/protocol/position_store.h"
#include "starsink/sink.h"

namespace starsink::sink {

/// A mark which says that a parked table lacks a partition's changes, from the transaction that ends at `offset` on.
struct ParkedNote {
  ParkedTable parked;
  uint64_t offset = 0;
  bool is_gone = false;  ///< Somebody has dropped the table, and the source does not give its earlier rows again.

  /// Returns nullopt if the record is no such mark. Throws kConfig if a newer release has written it.
  static std::optional<ParkedNote> of(const PositionRecord& record);

  [[nodiscard]] std::string key() const;
  [[nodiscard]] Position value() const;
};

}  // namespace starsink::sink
