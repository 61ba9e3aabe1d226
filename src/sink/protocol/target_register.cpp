#include "sink/protocol/target_register.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/text.h"
#include "sink/protocol/stored_rows.h"
#include "sink/rows/table_fault.h"

namespace starsink::sink {
namespace {

PositionRecord target_record(const std::string& partition, const TableName& table, uint64_t table_id,
                             bool tentative = false) {
  return {.kind = PositionRecord::Kind::kTarget,
          .id = "target-" + stored_key(table.table),
          .partition = partition,
          .table = table,
          .table_id = table_id,
          .progress = {.emptied = tentative}};
}

Error lacks_earlier_rows(const std::string& partition, const TableName& table, std::string_view cause) {
  return {ErrorKind::kConfig,
          fmt::format("table {0} {1}, so it lacks the rows before the stored position of {2}. To load them, empty the "
                      "job's keyless tables and run 'starsink reset PIPELINE'; for Kafka, also set "
                      "source.startup-mode: earliest. To go on without them, or if they have "
                      "been copied in, run 'starsink reset PIPELINE --table {0} --holds all'",
                      printable(table.text()), cause, printable(partition))};
}

constexpr std::string_view kDroppedSince = "has been dropped or replaced since the job wrote to it";
constexpr std::string_view kEmptiedSince = "has been emptied since the job wrote to it, and not by the source";
constexpr const char* kWhyTargetsAreKept = "to notice a target that is dropped or emptied, starsink records its id";

}  // namespace

Task<> TargetRegister::watch(std::map<std::string, bool> has_position, PositionStore::Records records,
                             bool whole_files) {
  for (const auto& partition : has_position)
    partitions_[partition.first] = {.had_position = partition.second, .is_whole_file = whole_files};
  std::map<std::string, PositionStore::Change> stale;
  for (const PositionRecord& record : records) {
    if (record.kind != PositionRecord::Kind::kTarget) continue;
    if (has_position.at(record.partition)) {
      partitions_[record.partition].tables[record.table.text()] = {record.table_id, record.progress.emptied};
      partitions_[record.partition].had_records = true;
    } else {
      stale[record.table.database].deleted.push_back(record);
    }
  }
  for (const auto& change : stale) co_await store_.write(change.first, change.second);
  // A dry run stores no record, but must report the table without which a real one stops.
  Context& context = session_.context;
  if (!context.config.dry_run || context.config.semantic != Semantic::kExactlyOnce || whole_files) co_return;
  const std::string database = context.stored_name(context.database());
  co_await store_.create(database, kWhyTargetsAreKept);
}

std::optional<TargetRegister::Target> TargetRegister::recorded(const std::string& partition,
                                                               const TableName& table) const {
  const auto& tables = partitions_.at(partition).tables;
  const auto found = tables.find(table.text());
  return found == tables.end() ? std::nullopt : std::optional(found->second);
}

Task<> TargetRegister::examine(TableName table, uint64_t table_id) {
  const std::vector<std::string> bereft = co_await filled_.examine(table, table_id);
  for (const std::string& partition : bereft) {
    if (watches(partition)) partitions_.at(partition).tables[table.text()] = {FilledTables::kEmptied};
  }
}

Task<> TargetRegister::check(Uses uses) {
  std::vector<const SharedTable*> tables;
  for (const auto& use : uses) tables.push_back(use.first);
  co_await ids_.look_up(tables);
  for (const auto& use : uses) {
    const TableName& table = use.first->name;
    const uint64_t id = ids_.of(*use.first);
    if (const std::optional<Error> doubt = doubt_about(table)) throw TableFault(*doubt, table.table);
    co_await examine(table, id);
    for (const std::string& partition : use.second) {
      const std::optional<Target> known = recorded(partition, table);
      if (known && known->id == FilledTables::kEmptied)
        throw TableFault(lacks_earlier_rows(partition, table, kEmptiedSince), table.table);
      if (!known || known->tentative || is_same_table(known->id, id)) continue;
      // The source may have dropped the table through another subtask or process.
      const std::vector<std::string> alone(1, partition);
      const PositionStore::Records records = co_await store_.read(table.database, alone);
      const auto names_another = [&](const PositionRecord& stored) {
        return stored.kind == PositionRecord::Kind::kTarget && stored.table == table && !stored.progress.emptied &&
               !is_same_table(stored.table_id, id);
      };
      if (std::ranges::any_of(records, names_another))
        throw TableFault(lacks_earlier_rows(partition, table, kDroppedSince), table.table);
    }
  }
}

Task<> TargetRegister::announce(Uses uses) {
  PositionStore::Records records = std::exchange(unannounced_, {});
  std::erase_if(records, [&](const PositionRecord& passed) {
    const auto is_used = [&](const auto& use) {
      return use.first->name == passed.table && use.second.contains(passed.partition);
    };
    return !watches(passed.partition) || recorded(passed.partition, passed.table) || std::ranges::any_of(uses, is_used);
  });
  for (const auto& [table, partitions] : uses) {
    for (const std::string& partition : partitions) {
      const std::optional<Target> known = recorded(partition, table->name);
      if (!known || (known->tentative && known->id != ids_.of(*table)))
        records.push_back(target_record(partition, table->name, ids_.of(*table), /*tentative=*/true));
    }
  }
  return store(std::move(records), /*insists=*/true);
}

Task<> TargetRegister::record(Uses uses) {
  PositionStore::Records records;
  std::vector<const SharedTable*> tables;
  for (const auto& [table, partitions] : uses) {
    tables.push_back(table);
    for (const std::string& partition : partitions) {
      if (recorded(partition, table->name) != Target{ids_.of(*table)})
        records.push_back(target_record(partition, table->name, ids_.of(*table)));
    }
  }
  co_await store(std::move(records), /*insists=*/false);
  co_await filled_.after_rows(std::move(tables));
}

Task<> TargetRegister::store(PositionStore::Records records, bool insists) {
  if (session_.context.config.dry_run) co_return;
  const bool may_go_without = std::ranges::all_of(records, [&](const PositionRecord& each) {
    return !watches(each.partition) || partitions_.at(each.partition).is_whole_file;
  });
  if (refusal_ && !may_go_without) throw Error(*refusal_);
  if (refusal_) co_return;
  std::map<std::string, PositionStore::Change> changes;
  for (const PositionRecord& each : records) changes[each.table.database].stored.push_back(each);
  try {
    for (const auto& change : changes) {
      co_await store_.create(change.first, kWhyTargetsAreKept);
      const MaybeFailure failure = co_await store_.try_write(change.first, change.second);
      if (failure && failure->cause == Cause::kPermanent) throw Error(failure->kind, failure->message);
      if (failure && !insists) continue;
      if (failure) co_await store_.write(change.first, change.second);
      for (const PositionRecord& written : change.second.stored) {
        if (!watches(written.partition)) continue;
        partitions_.at(written.partition).tables[written.table.text()] = {written.table_id, written.progress.emptied};
      }
    }
  } catch (const Error& error) {
    if (!may_go_without || (error.kind() != ErrorKind::kConfig && error.kind() != ErrorKind::kDenied)) throw;
    refusal_ = error;
    session_.context.log(LogLevel::kInfo, fmt::format("going on without a record of the targets: {}", error.what()));
  }
}

Task<> TargetRegister::doubt_if_empty(std::string partition, TableName table, bool exists) {
  std::optional<bool> empty = true;
  if (exists) empty = co_await is_empty(session_, table);
  if (!empty.value_or(false) || doubt_about(table)) co_return;
  const std::string reason = fmt::format(
      "table {} has no rows, although {} has some for it before its stored position. To load them, empty the job's "
      "keyless tables and run 'starsink reset PIPELINE'. To go on with the table as it is, let starsink note that",
      printable(table.text()), printable(partition));
  try {
    co_await store_.create(table.database, reason);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConfig && error.kind() != ErrorKind::kDenied) throw;
    doubts_.emplace_back(table, error);
  }
}

std::optional<Error> TargetRegister::doubt_about(const std::optional<TableName>& table) const {
  for (const auto& [doubted, error] : doubts_) {
    if ((!table || doubted == *table) && !session_.context.table(doubted)->may_be_empty) return error;
  }
  return std::nullopt;
}

Task<> TargetRegister::demand_stored(std::string partition, TableName table, bool may_be_empty) {
  if (!watches(partition)) co_return;
  std::atomic<bool>& is_excused = session_.context.table(table)->may_be_empty;
  if (may_be_empty) is_excused = true;
  std::optional<uint64_t> id = co_await ids_.remembered(table);
  if (id) co_await examine(table, *id);
  const std::optional<Target> known = recorded(partition, table);
  if (known && known->id == FilledTables::kEmptied) throw lacks_earlier_rows(partition, table, kEmptiedSince);
  if (known && (known->id == 0 || (known->tentative && may_be_empty))) co_return;
  if (known) {
    if (id != known->id) id = co_await ids_.read(table);
    if (!id || !is_same_table(*id, known->id)) throw lacks_earlier_rows(partition, table, kDroppedSince);
    co_return;
  }
  if (partitions_.at(partition).had_records) {
    id = co_await ids_.read(table);
    if (id && may_be_empty) co_return;
    std::optional<bool> empty = true;
    if (id) empty = co_await is_empty(session_, table);
    if (empty.value_or(false)) throw lacks_earlier_rows(partition, table, "was not a target of the job's earlier runs");
  } else if (partitions_.at(partition).had_position && !is_excused && !store_.known_in(table.database)) {
    id = co_await ids_.read(table);
    co_await doubt_if_empty(partition, table, id.has_value());
  }
  // Release 1.0 or the user has stored the rows. The table must still pass once the source has emptied it.
  const auto is_listed = [&](const PositionRecord& other) {
    return other.partition == partition && other.table == table;
  };
  if (std::ranges::none_of(unannounced_, is_listed))
    unannounced_.push_back(target_record(partition, table, id.value_or(0), /*tentative=*/true));
}

Task<size_t> TargetRegister::accept_any(TableName table, std::set<std::string> partitions) {
  const Uses no_uses;
  co_await announce(no_uses);
  if (!store_.known_in(table.database)) co_return 0;
  const PositionStore::Records records = co_await store_.read_table(table, 0);
  for (const PositionRecord& stored : records) {
    if (stored.kind == PositionRecord::Kind::kTarget && store_.is_own(stored)) partitions.insert(stored.partition);
  }
  PositionStore::Change change;
  change.deleted.push_back(FilledTables::filled_record(table));
  for (const std::string& partition : partitions) {
    change.stored.push_back(target_record(partition, table, 0));
    if (watches(partition)) partitions_.at(partition).tables[table.text()] = {};
  }
  co_await store_.write(table.database, change);
  co_return partitions.size();
}

}  // namespace starsink::sink
