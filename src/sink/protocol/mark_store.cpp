#include "sink/protocol/mark_store.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/text.h"
#include "sink/protocol/stored_rows.h"

namespace starsink::sink {

PositionRecord MarkStore::record(const std::string& database, const std::string& partition, const std::string& key,
                                 const std::optional<Position>& value) {
  return {.kind = PositionRecord::Kind::kMark,
          .id = "mark-" + stored_key(key),
          .partition = partition,
          .table = {database, key},
          .progress = {.position = value}};
}

void MarkStore::adopt(const std::string& partition, const PositionStore::Records& records) {
  Stored& stored = partitions_[partition] = {};
  for (const PositionRecord& record : records) {
    if (record.kind != PositionRecord::Kind::kMark) continue;
    stored.database = record.table.database;
    stored.marks[record.table.table] = record.progress.position.value_or(Position());
  }
}

void MarkStore::release(const std::string& partition) {
  partitions_.erase(partition);
  waiting_.erase(partition);
}

Task<Marks> MarkStore::read(std::string partition) {
  if (!partitions_.contains(partition)) {
    co_await store_.discover();
    const std::vector<std::string> alone(1, partition);
    const PositionStore::Records records = co_await store_.read_everywhere(alone);
    adopt(partition, records);
  }
  co_return partitions_.at(partition).marks;
}

void MarkStore::set(const std::string& partition, const std::string& key, Position value, MarkStorage storage) {
  partitions_[partition].marks[key] = value;
  if (!refused_ && !session_.context.config.dry_run) waiting_[partition][key] = {std::move(value), storage};
}

void MarkStore::erase(const std::string& partition, const std::string& key) {
  partitions_[partition].marks.erase(key);
  if (!refused_ && !session_.context.config.dry_run)
    waiting_[partition][key] = {std::nullopt, MarkStorage::kWithPositions};
}

std::string MarkStore::database_for(const std::string& partition, MarkStorage storage) {
  std::string& database = partitions_.at(partition).database;
  if (!database.empty() || !session_.context.knows_database()) return database;
  const std::string named = session_.context.stored_name(session_.context.database());
  const bool is_wanted = storage != MarkStorage::kWithPositions || has_positions_(partition);
  const bool may_create = storage == MarkStorage::kIfAllowed && session_.context.config.send_ddl;
  if (is_wanted && (may_create || store_.known_in(named))) database = named;
  return database;
}

Task<> MarkStore::save() {
  std::map<std::string, PositionStore::Change> changes;
  std::erase_if(waiting_, [&](const auto& entry) {
    const auto& [partition, marks] = entry;
    MarkStorage storage = MarkStorage::kWithPositions;
    for (const auto& mark : marks) storage = std::max(storage, mark.second.storage);
    const std::string database = database_for(partition, storage);
    if (database.empty()) return false;
    for (const auto& mark : marks) {
      PositionStore::Change& change = changes[database];
      (mark.second.value ? change.stored : change.deleted)
          .push_back(record(database, partition, mark.first, mark.second.value));
    }
    return true;
  });
  try {
    for (const auto& change : changes) {
      co_await store_.create(change.first, "it is kept");
      if (store_.known_in(change.first)) co_await store_.write(change.first, change.second);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConfig && error.kind() != ErrorKind::kDenied) throw;
    refused_ = true;
    waiting_.clear();
    session_.context.log(LogLevel::kInfo, fmt::format("going on without a record of what was read: {}", error.what()));
  }
}

Task<size_t> MarkStore::add_target(TableName table) {
  const std::vector<std::string> whole_job;
  PositionStore::Records records = co_await store_.read_everywhere(whole_job);
  const std::string line = table.text() + '\n';
  std::map<std::string, PositionStore::Change> changes;
  size_t count = 0;
  for (PositionRecord& record : records) {
    auto& value = record.progress.position;
    if (record.kind != PositionRecord::Kind::kMark || !record.table.table.starts_with(kTargetsMark) || !value ||
        contains('\n' + value->note, '\n' + line))
      continue;
    value->note += line;
    changes[record.table.database].stored.push_back(record);
    ++count;
  }
  for (const auto& change : changes) co_await store_.write(change.first, change.second);
  co_return count;
}

}  // namespace starsink::sink
