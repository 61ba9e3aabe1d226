#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "starsink/writer.h"

namespace starsink::sink {

/// Says that some tables have a partition's rows up to a later position than the partition's own. That happens while a
/// batch of per-row transactions is committed some tables at a time.
struct Lead {
  uint64_t last_rank = 0;  ///< It holds for the tables up to this `SharedTable::rank`.
  Position position;
};

/// What is stored for one partition.
struct Progress {
  std::optional<Position> position;
  std::optional<std::chrono::sys_seconds> retired_at;
  std::vector<Lead> leads;

  /// Records that the tables up to `last_rank`, or with UINT64_MAX all tables, have the rows up to `reached`.
  void advance(uint64_t last_rank, Position reached);
  /// The rank up to which tables have the rows of the transaction that ends at `offset`, by a lead.
  [[nodiscard]] std::optional<uint64_t> led_ranks(uint64_t offset) const;
};

/// How a note starts in format version 2: "RANK:OFFSET:BYTES:NOTE" for each lead, and then ";".
std::string leads_as_text(const std::vector<Lead>& leads);
/// Takes that off the start of `note`; nullopt if it is malformed.
std::optional<std::vector<Lead>> take_leads(std::string_view& note);

}  // namespace starsink::sink
