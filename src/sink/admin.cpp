#include "starsink/admin.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/exceptions.h"
#include "base/parking_marks.h"
#include "base/text.h"
#include "sink/commit/batch_splitter.h"
#include "sink/protocol/parked_note.h"
#include "sink/protocol/startup.h"
#include "sink/protocol/stored_rows.h"
#include "sink/protocol/table_checks.h"
#include "sink/worker.h"
#include "starrocks/addresses.h"

namespace starsink {
namespace {

using sink::Committer;
using sink::PositionRecord;
using sink::PositionStore;
using sink::ProgressStore;
using sink::Task;

/// Somebody is waiting for these calls at a terminal, so they report an outage after ten seconds.
Config with_short_retries(Config config) {
  config.retry_timeout = std::min(config.retry_timeout, Config::Duration(10'000));
  return config;
}

void run_on_new_worker(const Config& config, const Hooks& hooks, const std::function<Task<>(Committer&)>& work) {
  sink::Context context(with_short_retries(config), hooks);
  sink::Worker(context).run(work);
}

/// Returns settings for reading a job's stored state, whichever semantic has stored it, on a server of any version.
Config for_stored_state(Config config) {
  if (!config.multi_table) config.database.clear();
  config.multi_table = false;
  config.semantic = Semantic::kAtLeastOnce;
  config.dry_run = false;
  sink::require_valid(config);
  return config;
}

Task<> probe_front_end(sink::Session& session, std::string url) {
  const starrocks::LoadReply reply = co_await session.client.health(url);
  if (reply.ok()) co_return;
  const sink::Failure failure = starrocks::classify(reply, "load-url " + url);
  throw Error(failure.cause == sink::Cause::kPermanent ? failure.kind : ErrorKind::kUnavailable, failure.message);
}

/// Warns if the pipeline has more tables than the cluster can have open. Some sources cannot name their tables before
/// they run; then `tables` is 0, and the limit is logged for the user to judge.
Task<> report_capacity(sink::Session& session, size_t tables) {
  const sink::TableCapacity capacity = co_await sink::read_capacity(session);
  const std::string advice = sink::open_tables_advice(capacity, session.context.config);
  if (tables == 0) session.context.log(LogLevel::kInfo, advice);
  if (tables <= capacity.max_open) co_return;
  session.context.log(
      LogLevel::kWarning,
      fmt::format("the pipeline has {} tables, so a batch may take several labels: {}", tables, advice));
}

Task<> check_table(Committer& committer, TableName name, std::vector<Error>& problems) {
  sink::Context& context = committer.session().context;
  const auto table = context.table(name);
  context.settle_database(table->name);
  const auto info = co_await committer.admin().describe(table->name);
  if (!info) co_return;
  for (auto& problem : sink::load_problems(*table, *info, context)) problems.push_back(std::move(problem));
  for (auto& problem : sink::growth_problems(*info, context)) problems.push_back(std::move(problem));
  const bool is_refused = co_await committer.session().client.refuses_loads(table->name);
  if (!is_refused) co_return;
  problems.emplace_back(ErrorKind::kDenied,
                        fmt::format("table {0}: the server refuses account '{1}' a load into it; run GRANT INSERT ON "
                                    "TABLE {0} TO USER {1}",
                                    printable(table->name.text()), printable(context.config.username)));
}

/// By database and partition.
using ProgressMap = std::map<std::pair<std::string, std::string>, PartitionProgress>;

PartitionProgress& entry_of(ProgressMap& found, const std::string& database, const std::string& partition) {
  return found.try_emplace({database, partition}, PartitionProgress{database, partition}).first->second;
}

Task<> collect_claimed(sink::Session& session, ProgressMap& found) {
  const Config& config = session.context.config;
  if (config.job_name.empty()) co_return;
  const std::vector<std::string> databases = co_await sink::databases_with_table(
      session, ProgressStore::kWriters, session.context.stored_name(config.database));
  for (const std::string& database : databases) {
    ProgressStore store(session, database);
    const ProgressStore::Partitions whole_job;
    auto claims = co_await store.claims(whole_job);
    auto stored = co_await store.progress(whole_job);
    for (const auto& [partition, partition_claims] : claims) stored.try_emplace(partition);
    for (const auto& [partition, progress] : stored) {
      const sink::Claim owner = claims[partition].empty() ? sink::Claim() : claims[partition].back();
      PartitionProgress& entry = entry_of(found, database, partition);
      entry = {database, partition, progress.position, owner.writer, owner.epoch, progress.retired_at};
      const auto offset_of = [](const sink::PartialCommit& partial) { return partial.position.offset; };
      if (!progress.partial_commits.empty())
        entry.ahead = std::ranges::max(progress.partial_commits, {}, offset_of).position;
    }
  }
}

/// The job's records in the positions tables, in the order of their progress.
Task<PositionStore::Records> read_records(Committer& committer) {
  PositionStore& store = committer.positions().store;
  co_await store.discover();
  const std::vector<std::string> whole_job;
  PositionStore::Records records = co_await store.read_everywhere(whole_job);
  const sink::Context& context = committer.session().context;
  const std::string only = context.stored_name(context.config.database);
  std::erase_if(records, [&](const PositionRecord& record) { return !only.empty() && record.table.database != only; });
  std::ranges::stable_sort(records, [](const PositionRecord& record, const PositionRecord& other) {
    return record.progress.is_before(other.progress);
  });
  co_return records;
}

void add_record(const PositionRecord& record, ProgressMap& found) {
  if (record.kind == PositionRecord::Kind::kMark && record.table.table == kHeldMark)
    entry_of(found, record.table.database, record.partition).held = record.progress.position;
  if (record.kind != PositionRecord::Kind::kPartition && record.kind != PositionRecord::Kind::kTable) return;
  PartitionProgress& entry = entry_of(found, record.table.database, record.partition);
  const std::optional<Position>& position = record.progress.position;
  if (record.kind == PositionRecord::Kind::kPartition) {
    // A job that has changed its semantic has a position from each.
    const bool is_further = position && (!entry.position || entry.position->offset < position->offset);
    if (entry.owner.empty() || is_further) entry.position = position;
    return;
  }
  if (position) {
    std::erase_if(entry.tables, [&](const TablePosition& earlier) {
      return earlier.table == record.table &&
             (earlier.label_in_doubt.empty() || earlier.position.offset <= position->offset);
    });
    entry.tables.push_back({record.table, *position});
  }
  if (record.sent && record.sent->reaches.position)
    entry.tables.push_back({record.table, *record.sent->reaches.position, record.sent->transaction.label});
}

Task<> collect_progress(Committer& committer, ProgressMap& found) {
  co_await sink::connect_to_server(committer.session());
  co_await collect_claimed(committer.session(), found);
  const PositionStore::Records records = co_await read_records(committer);
  for (const PositionRecord& record : records) add_record(record, found);
  if (!committer.session().context.config.job_name.empty()) co_return;
  std::map<std::string, Marks> targets;
  for (const PositionRecord& record : records) {
    if (record.kind == PositionRecord::Kind::kMark && record.table.table.starts_with(kTargetsMark))
      targets[record.partition][record.table.table] = record.progress.position.value_or(Position());
  }
  for (auto& entry : found) entry.second.targets = targets[entry.second.partition];
}

/// Deletes the job's records that `selects` picks, and returns for how many partitions it has.
Task<size_t> delete_records(Committer& committer, std::function<bool(const PositionRecord&)> selects) {
  const PositionStore::Records records = co_await read_records(committer);
  std::map<std::string, PositionStore::Change> changes;
  std::set<std::string> partitions;
  for (const PositionRecord& record : records) {
    if (!selects(record)) continue;
    changes[record.table.database].deleted.push_back(record);
    partitions.insert(record.partition);
  }
  for (const auto& change : changes) co_await committer.positions().store.write(change.first, change.second);
  co_return partitions.size();
}

/// Marks the partitions whose own position was held or lags, so that a file source may pass over a file that is gone.
Task<> give_up_held_changes(PositionStore& store, const ProgressMap& found, TableName table) {
  std::map<std::string, uint64_t> furthest;
  for (const auto& entry : found) {
    uint64_t& offset = furthest[entry.second.partition];
    for (const TablePosition& own : entry.second.tables) offset = std::max(offset, own.position.offset);
  }
  std::map<std::string, PositionStore::Change> changes;
  for (const auto& entry : found) {
    const PartitionProgress& stored = entry.second;
    const uint64_t offset = std::max(furthest.at(stored.partition), stored.held ? stored.held->offset : 0);
    const bool lags = stored.owner.empty() && stored.position && stored.position->offset < offset;
    if (!stored.held && !lags) continue;
    const Position value{offset, std::string(kGivenUpVersion)};
    changes[stored.database].stored.push_back(
        sink::MarkStore::record(stored.database, stored.partition, std::string(kGivenUpMark) + table.text(), value));
  }
  for (const auto& change : changes) {
    if (store.known_in(change.first)) co_await store.write(change.first, change.second);
  }
}

Task<size_t> vouch_for_table(Committer& committer, TableName table, TableHolds holds, std::string label) {
  ProgressMap found;
  co_await collect_progress(committer, found);
  const sink::Context& context = committer.session().context;
  table = context.stored_table_name(table);
  sink::Positions& positions = committer.positions();
  size_t marked = 0;
  if (holds == TableHolds::kAll && label.empty()) {
    marked = co_await positions.marks.add_target(table);
    co_await give_up_held_changes(positions.store, found, table);
  }
  const std::function<bool(const PositionRecord&)> notes_parking = [&](const PositionRecord& record) {
    const auto note = sink::ParkedNote::of(record);
    return label.empty() && note && note->parked.table == table;
  };
  const size_t noted = co_await delete_records(committer, notes_parking);
  if (!positions.store.known_in(table.database)) co_return std::max(marked, noted);
  if (holds == TableHolds::kNothing) {
    const std::function<bool(const PositionRecord&)> of_table = [&](const PositionRecord& record) {
      return record.kind == PositionRecord::Kind::kTable && record.table == table;
    };
    const size_t deleted = co_await delete_records(committer, of_table);
    co_return std::max(deleted, noted);
  }
  const size_t kept = co_await positions.keeper.vouch_for(table, holds == TableHolds::kAll, label);
  if (!label.empty()) co_return kept;
  std::set<std::string> resumable;
  for (const auto& entry : found) {
    if (entry.second.position) resumable.insert(entry.second.partition);
  }
  const size_t accepted = co_await positions.targets.accept_any(table, resumable);
  co_return std::max({accepted, kept, noted});
}

}  // namespace

std::vector<Error> check_server(const Config& config, const std::vector<TableName>& tables, const Hooks& hooks) {
  std::vector<Error> problems = check_config(config);
  if (!problems.empty()) return problems;
  passes(problems, [&] {
    sink::Context context(with_short_retries(config), hooks);
    sink::Worker worker(context);
    const bool connected = passes(problems, [&] { worker.connect(); });
    const auto check = [&](const std::function<Task<>(Committer&)>& work) {
      passes(problems, [&] { worker.run(work); });
    };
    for (const auto& url : starrocks::front_ends(config))
      check([&](Committer& committer) { return probe_front_end(committer.session(), url); });
    if (!connected) return;
    if (config.multi_table)
      check([&](Committer& committer) { return report_capacity(committer.session(), tables.size()); });
    for (const TableName& table : tables)
      check([&](Committer& committer) { return check_table(committer, table, problems); });
  });
  return problems;
}

std::vector<PartitionProgress> read_progress(const Config& config, const Hooks& hooks) {
  ProgressMap found;
  run_on_new_worker(for_stored_state(config), hooks,
                    [&](Committer& committer) { return collect_progress(committer, found); });
  std::vector<PartitionProgress> all;
  all.reserve(found.size());
  for (auto& [key, progress] : found) all.push_back(std::move(progress));
  return all;
}

std::vector<ParkedTable> read_parked(const Config& config, const Hooks& hooks) {
  PositionStore::Records records;
  run_on_new_worker(for_stored_state(config), hooks, [&](Committer& committer) -> Task<> {
    co_await sink::connect_to_server(committer.session());
    records = co_await read_records(committer);
  });
  std::vector<ParkedTable> parked;
  for (const PositionRecord& record : records) {
    if (auto note = sink::ParkedNote::of(record)) parked.push_back(std::move(note->parked));
  }
  std::ranges::stable_sort(parked, {}, &ParkedTable::since);
  std::set<std::string> listed;
  std::erase_if(parked, [&](const ParkedTable& each) { return !listed.insert(each.table.text()).second; });
  return parked;
}

size_t reset_progress(const Config& config, const std::optional<std::string>& partition, const Hooks& hooks) {
  std::set<std::string> forgotten;
  std::map<std::string, std::vector<std::string>> claimed_by_database;
  for (const auto& stored : read_progress(config, hooks)) {
    if (partition && stored.partition != *partition) continue;
    forgotten.insert(stored.partition);
    if (!stored.owner.empty() || stored.retired_at || (stored.position && config.semantic == Semantic::kExactlyOnce))
      claimed_by_database[stored.database].push_back(stored.partition);
  }
  for (const auto& group : claimed_by_database) {
    Config there = for_stored_state(config);
    there.multi_table = true;
    there.semantic = Semantic::kExactlyOnce;
    there.database = group.first;
    run_on_new_worker(there, hooks, [&](Committer& committer) -> Task<> {
      co_await sink::connect_to_server(committer.session());
      co_await committer.between_commits(committer.ledger()->forget(group.second));
      co_await committer.between_commits(committer.ledger()->close());
    });
  }
  const std::function<bool(const PositionRecord&)> is_named = [&](const PositionRecord& record) {
    return !partition || record.partition == *partition;
  };
  run_on_new_worker(for_stored_state(config), hooks, [&](Committer& committer) -> Task<> {
    co_await sink::connect_to_server(committer.session());
    co_await delete_records(committer, is_named);
  });
  return forgotten.size();
}

void reset_positions(const Config& config, const std::string& partition, const std::vector<TableName>& tables,
                     const Hooks& hooks) {
  const std::function<bool(const PositionRecord&)> is_named = [&](const PositionRecord& record) {
    return record.partition == partition && record.kind != PositionRecord::Kind::kMark &&
           std::ranges::find(tables, record.table) != tables.end();
  };
  run_on_new_worker(for_stored_state(config), hooks, [&](Committer& committer) -> Task<> {
    co_await sink::connect_to_server(committer.session());
    co_await delete_records(committer, is_named);
  });
}

size_t reset_table(const Config& config, const TableName& table, TableHolds holds, const std::string& label,
                   const Hooks& hooks) {
  if (holds == TableHolds::kNothing && !label.empty())
    throw Error(ErrorKind::kUsage,
                "a label's batch is in the table or is not, so the table holds 'all' or 'confirmed'");
  size_t count = 0;
  run_on_new_worker(for_stored_state(config), hooks, [&](Committer& committer) -> Task<> {
    count = co_await vouch_for_table(committer, table, holds, label);
  });
  return count;
}

}  // namespace starsink
