#pragma once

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

/// Knows which source tables have written to each target in this run. It is thread-safe.
class ShardRegister {
 public:
  /// Adds the shard, unless its keys could be those of another, which is then returned. Only tables that have the same
  /// id are compared if the target has no key. Clears `shard.mark` if the shard has had another mark.
  std::optional<Shard> add(const TableName& target, bool keyed, Shard& shard);

 private:
  std::mutex mutex_;
  std::map<std::string, std::vector<Shard>> shards_;
};

}  // namespace starsink::pipeline
