#include "sink/protocol/empty_tables.h"

#include <algorithm>

#include "sink/protocol/table_identity.h"

namespace starsink::sink {

Task<bool> EmptyTables::examine(TableName table, uint64_t table_id) {
  if (!store_.known_in(table.database) || examined_id(table) == table_id) co_return true;
  PositionStore::Change change;
  change.deleted = co_await store_.read_table(table, table_id);
  std::erase_if(change.deleted, [&](const PositionRecord& record) {
    return record.kind != PositionRecord::Kind::kTable ||
           (record.table_id == 0 && inherited_records_.contains(record.id));
  });
  std::optional<bool> empty = false;
  if (!change.deleted.empty()) empty = co_await is_empty(session_, table);
  if (!empty && std::ranges::any_of(change.deleted, [&](const auto& record) { return store_.is_own(record); }))
    co_return false;
  // Another subtask of this sink sends rows only after it has examined the table. To settle its label would roll it
  // back.
  const auto is_being_sent_here = [&](const PositionRecord& record) {
    if (!record.sent || !is_same_table(record.table_id, table_id)) return false;
    const auto label = NumberedLabel::parse(record.sent->transaction.label, session_.context.config.label_prefix);
    return label && session_.context.has_writer(label->writer);
  };
  if (std::ranges::any_of(change.deleted, is_being_sent_here)) empty = false;
  for (const PositionRecord& record : change.deleted) {
    if (!record.sent || !empty.value_or(false)) continue;
    // A commit that was on its way may have brought the table's first rows.
    co_await fates_.settle(*record.sent);
    empty = co_await is_empty(session_, table);
  }
  if (empty.value_or(false)) {
    co_await spare_emptied(change.deleted);
    co_await store_.write(table.database, change);
    for (const PositionRecord& record : change.deleted) {
      if (session_.context.config.dry_run) void_records_.insert(record.id);
    }
  }
  examined_[table.text()] = table_id;
  co_return true;
}

/// Takes out of an empty table's records those at whose position the input had left it empty.
Task<> EmptyTables::spare_emptied(PositionStore::Records& records) {
  bool last_batch_emptied = false;
  for (PositionRecord& record : records) {
    if (!record.sent || !(record.sent->may_empty || record.progress.emptied)) continue;
    const CommitProtocol::FinalState fate = co_await fates_.settle(*record.sent);
    if (fate != CommitProtocol::FinalState::kVisible) continue;
    record.progress.emptied = record.sent->may_empty;
    last_batch_emptied = last_batch_emptied || (record.progress.emptied && store_.is_own(record));
  }
  for (const PositionRecord& record : records) {
    if (last_batch_emptied && store_.is_own(record)) emptied_records_.insert(record.id);
  }
  std::erase_if(records, [&](const PositionRecord& record) {
    return record.progress.emptied || emptied_records_.contains(record.id);
  });
}

std::optional<uint64_t> EmptyTables::examined_id(const TableName& table) const {
  const auto found = examined_.find(table.text());
  return found == examined_.end() ? std::nullopt : std::optional(found->second);
}

Task<> EmptyTables::pass_on(TableName table, std::set<std::string> partitions) {
  examined_.erase(table.text());
  if (!store_.known_in(table.database)) co_return;
  const PositionStore::Records records = co_await store_.read_table(table, 0);
  PositionStore::Change change;
  for (const PositionRecord& record : records) {
    inherited_records_.erase(record.id);
    if (record.kind != PositionRecord::Kind::kTable || !store_.is_own(record) || !partitions.contains(record.partition))
      continue;
    inherited_records_.insert(record.id);
    change.stored.push_back(record);
    change.stored.back().table_id = 0;
    change.stored.back().sent.reset();
  }
  co_await store_.write(table.database, change);
}

}  // namespace starsink::sink
