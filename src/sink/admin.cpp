#include "starsink/admin.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/exceptions.h"
#include "sink/commit/batch_splitter.h"
#include "sink/protocol/startup.h"
#include "sink/protocol/table_checks.h"
#include "sink/worker.h"
#include "starrocks/addresses.h"
#include "starrocks/sql_text.h"

namespace starsink {
namespace {

using sink::Committer;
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

/// Returns settings for reading a job's stored state, even if the job no longer runs under exactly-once.
Config for_stored_state(Config config) {
  config.multi_table = true;
  config.semantic = Semantic::kExactlyOnce;
  config.dry_run = false;
  if (config.job_name.empty()) throw Error(ErrorKind::kConfig, "positions are stored by job; name it in pipeline.name");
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
}

Task<> collect_progress(sink::Session& session, std::vector<PartitionProgress>& found) {
  co_await sink::connect_to_server(session);
  const std::string named = session.context.stored_name(session.context.config.database);
  const std::string query = fmt::format("SELECT TABLE_SCHEMA FROM information_schema.tables WHERE TABLE_NAME = '{}'{}",
                                        ProgressStore::kWriters,
                                        named.empty() ? "" : " AND TABLE_SCHEMA = " + starrocks::quoted_literal(named));
  const transport::SqlReply databases = co_await session.read(query);
  for (const auto& row : databases.rows) {
    ProgressStore store(session, row.at(0).value_or(""));
    const ProgressStore::Partitions whole_job;
    auto claims = co_await store.claims(whole_job);
    auto stored = co_await store.progress(whole_job);
    for (const auto& [partition, partition_claims] : claims) stored.try_emplace(partition);
    for (const auto& [partition, progress] : stored) {
      const sink::Claim owner = claims[partition].empty() ? sink::Claim() : claims[partition].back();
      found.push_back({store.database(), partition, progress.position, owner.writer, owner.epoch, progress.retired_at});
      const auto offset_of = [](const sink::PartialCommit& partial) { return partial.position.offset; };
      if (!progress.partial_commits.empty())
        found.back().ahead = std::ranges::max(progress.partial_commits, {}, offset_of).position;
    }
  }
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
  std::vector<PartitionProgress> found;
  run_on_new_worker(for_stored_state(config), hooks,
                    [&](Committer& committer) { return collect_progress(committer.session(), found); });
  return found;
}

size_t reset_progress(const Config& config, const std::optional<std::string>& partition, const Hooks& hooks) {
  std::map<std::string, std::vector<std::string>> by_database;
  for (const auto& stored : read_progress(config, hooks)) {
    if (!partition || stored.partition == *partition) by_database[stored.database].push_back(stored.partition);
  }
  size_t count = 0;
  for (const auto& group : by_database) {
    Config there = for_stored_state(config);
    there.database = group.first;
    run_on_new_worker(there, hooks, [&](Committer& committer) -> Task<> {
      co_await sink::connect_to_server(committer.session());
      co_await committer.between_commits(committer.ledger()->forget(group.second));
      co_await committer.between_commits(committer.ledger()->close());
    });
    count += group.second.size();
  }
  return count;
}

}  // namespace starsink
