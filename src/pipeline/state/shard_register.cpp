#include "pipeline/state/shard_register.h"

#include <algorithm>
#include <utility>

#include "change/server_name.h"

namespace starsink::pipeline {
namespace {

bool same_or_unstated(const std::string& a, const std::string& b) { return a == b || a.empty() || b.empty(); }

}  // namespace

bool Shard::may_be(const Shard& other) const {
  return table.name == other.table.name && same_or_unstated(table.database, other.table.database) &&
         same_or_unstated(table.catalog, other.table.catalog) && !are_two_servers(server, other.server);
}

std::optional<Shard> ShardRegister::add(const TableName& target, bool keyed, Shard& shard) {
  const std::lock_guard lock(mutex_);
  std::vector<Shard>& known = shards_[target.text()];
  const auto is_same = [&](const Shard& other) { return other.table == shard.table && other.server == shard.server; };
  const auto own = std::ranges::find_if(known, is_same);
  if (own != known.end() && own->mark == shard.mark) return std::nullopt;
  if (own != known.end()) shard.mark.reset();
  for (const Shard& other : known) {
    const bool other_database =
        other.table.id == shard.table.id && !same_or_unstated(other.table.catalog, shard.table.catalog);
    const bool told_apart = shard.mark && other.mark && shard.mark != other.mark;
    if (keyed ? !other.may_be(shard) && !told_apart : other_database) return other;
  }
  if (own != known.end()) {
    own->mark.reset();
  } else if (keyed || !shard.table.catalog.empty()) {
    known.push_back(shard);
  }
  return std::nullopt;
}

std::optional<Shard> ShardRegister::find_on_other_server(const TableName& target, const std::string& server) {
  const std::lock_guard lock(mutex_);
  for (const Shard& other : shards_[target.text()]) {
    if (are_two_servers(other.server, server)) return other;
  }
  return std::nullopt;
}

std::optional<std::string> ShardRegister::add_time(const std::string& stream, ServerTime row) {
  constexpr uint64_t kMostClockSkew = 60;
  constexpr size_t kMostServers = 16;
  const std::lock_guard lock(mutex_);
  std::vector<ServerTime>& known = times_[stream];
  const auto own = std::ranges::find(known, row.id, &ServerTime::id);
  if (own != known.end() && row.time < own->time + ServerTime::kStep) return std::nullopt;
  for (const ServerTime& other : known) {
    const bool told_apart = row.mark && other.mark && row.mark != other.mark;
    if (other.time > row.time + kMostClockSkew && !told_apart) return other.id;
  }
  if (own != known.end()) {
    *own = std::move(row);
  } else if (known.size() < kMostServers) {
    known.push_back(std::move(row));
  } else {
    *std::ranges::min_element(known, {}, &ServerTime::time) = std::move(row);
  }
  return std::nullopt;
}

}  // namespace starsink::pipeline
