#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "starsink/writer.h"

namespace starsink::sink {

/// Records that some tables have a partition's rows up to a later position than the partition's own. That happens when
/// a batch of independent records is committed a few tables at a time.
struct PartialCommit {
  uint64_t last_rank = 0;  ///< The position applies to the tables whose `SharedTable::rank` is at most this.
  Position position;
};

/// What is stored for one partition.
struct Progress {
  std::optional<Position> position;
  std::optional<std::chrono::sys_seconds> retired_at;
  std::vector<PartialCommit> partial_commits;

  /// Records that the tables up to `last_rank`, or with UINT64_MAX all tables, have the rows up to `reached`.
  void advance(uint64_t last_rank, Position reached);
  /// If partial commits have stored the transaction that ends at `offset` in some tables, returns the highest rank of
  /// those tables.
  [[nodiscard]] std::optional<uint64_t> last_committed_rank(uint64_t offset) const;
};

/// Returns the start of a stored note in format version 2: "RANK:OFFSET:BYTES:NOTE" for each partial commit, then ";".
std::string partial_commits_as_text(const std::vector<PartialCommit>& partial_commits);
/// Parses that text and removes it from the start of `note`. Returns nullopt if it is malformed.
std::optional<std::vector<PartialCommit>> take_partial_commits(std::string_view& note);

}  // namespace starsink::sink
