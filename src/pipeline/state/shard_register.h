#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "change/change.h"
#include "starsink/schema.h"

namespace starsink::pipeline {

/// A source table that writes to a target.
struct Shard {
  SourceTable table;
  std::string server;
  /// The value that all its rows have in the columns that the target's key adds to the source's. It is unset if there
  /// are no such columns, or if the value varies.
  std::optional<std::string> mark;

  /// Whether the two may be one table. A catalog or server that one of them does not state makes no difference.
  [[nodiscard]] bool may_be(const Shard& other) const;
};

/// The latest row of a MySQL server that is known only by its `server_id`.
struct ServerTime {
  /// A server's rows are noted only this many seconds apart.
  static constexpr uint64_t kStep = 10;

  std::string id;
  uint64_t time = 0;                ///< In seconds.
  std::optional<std::string> mark;  ///< The row's; see `Shard::mark`.
};

/// Knows which source tables have written to each target in this run. It is thread-safe.
class ShardRegister {
 public:
  /// Adds the shard, unless its keys could be those of another, which is then returned. Only tables that have the same
  /// id are compared if the target has no key. Clears `shard.mark` if the shard has had another mark.
  std::optional<Shard> add(const TableName& target, bool keyed, Shard& shard);
  /// Returns a shard of the target that is on another server than this one.
  std::optional<Shard> find_on_other_server(const TableName& target, const std::string& server);
  /// Notes a row of a stream, which is any name for rows that come in order. If another server has written a clearly
  /// later row, and this one is not resent, returns that server's id instead.
  std::optional<std::string> add_time(const std::string& stream, ServerTime row);

 private:
  std::mutex mutex_;
  std::map<std::string, std::vector<Shard>> shards_;
  std::map<std::string, std::vector<ServerTime>> times_;  ///< By stream.
};

}  // namespace starsink::pipeline
