#include "sink/rows/context.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/exceptions.h"
#include "base/resources.h"
#include "base/text.h"
#include "sink/rows/load_options.h"
#include "starrocks/client.h"
#include "starrocks/sql_text.h"

namespace starsink::sink {
namespace {

/// Shortens the durations that mean "no limit", so that they can be added to the time without overflow.
Config with_bounded_durations(Config config) {
  for (auto* duration :
       {&config.flush_interval, &config.connect_timeout, &config.request_timeout, &config.retry_timeout,
        &config.schema_change_timeout, &config.tombstone_retention, &config.stall_threshold})
    *duration = transport::bounded(*duration);
  config.transaction_timeout = std::min(config.transaction_timeout, starrocks::kLongestTransaction);
  return config;
}

Config within_descriptor_limit(Config config) {
  config.max_requests_in_flight =
      descriptor_budget(config.parallelism, config.max_requests_in_flight).requests_in_flight;
  return config;
}

Hooks guarded_hooks(Hooks hooks) {
  return {.log = guard_callback("Hooks::log", std::move(hooks.log)),
          .on_commit = guard_callback("Hooks::on_commit", std::move(hooks.on_commit)),
          .on_ddl = guard_callback("Hooks::on_ddl", std::move(hooks.on_ddl)),
          .on_rejected = guard_callback("Hooks::on_rejected", std::move(hooks.on_rejected)),
          .describe_place = guard_callback("Hooks::describe_place", std::move(hooks.describe_place)),
          .rejects_rows_alone = guard_callback("Hooks::rejects_rows_alone", std::move(hooks.rejects_rows_alone)),
          .on_table_write = guard_callback("Hooks::on_table_write", std::move(hooks.on_table_write)),
          .log_stall = guard_callback("Hooks::log_stall", std::move(hooks.log_stall)),
          .may_park = guard_callback("Hooks::may_park", std::move(hooks.may_park)),
          .rejects_for_tables = hooks.rejects_for_tables};
}

}  // namespace

Context::Context(Config settings, Hooks host_hooks)
    : config(within_descriptor_limit(with_bounded_durations(with_properties_applied(std::move(settings))))),
      hooks(guarded_hooks(std::move(host_hooks))),
      credentials(config),
      database_(config.database) {}

void Context::refuse_second_database(const TableName& name) const {
  if (!config.multi_table || database_.empty() || name.database == database_) return;
  throw Error(
      ErrorKind::kConfig,
      fmt::format("{0}.{1} is in database {0}, but sink.transaction.multi-table.enabled allows one database, and that "
                  "is {2}; turn it off, or add this route: {{source-table: '{0}.\\.*', sink-table: '{2}.<>', "
                  "replace-symbol: '<>'}}",
                  printable(name.database), printable(name.table), printable(database_)));
}

void Context::set_lowercases_names() {
  lowercases_names_ = true;
  database_ = to_lower(database_);
}

std::string Context::stored_name(std::string_view name) const {
  return lowercases_names_ ? to_lower(name) : std::string(name);
}

std::shared_ptr<SharedTable> Context::table(const TableName& given) {
  const TableName name = stored_table_name(given);
  starrocks::quoted_name(name);  // Refuses a name that no statement or header could carry.
  if (config.multi_table && !is_ascii(name.text())) {
    throw Error(ErrorKind::kConfig,
                fmt::format("table {}: a multi-table transaction can name only tables whose names are ASCII; route it "
                            "to such a name, or turn sink.transaction.multi-table.enabled off",
                            printable(name.text())));
  }
  const std::lock_guard lock(mutex_);
  refuse_second_database(name);
  last_named_database_ = name.database;
  const std::pair key(name.database, name.table);
  if (const auto known = tables_.find(key); known != tables_.end()) return known->second;
  // Drop the entries that no writer uses, such as those of missing tables, so that the map cannot grow without bound.
  if (tables_.size() >= sweep_at_) {
    std::erase_if(tables_, [](const auto& entry) { return entry.second.use_count() == 1; });
    sweep_at_ = 2 * tables_.size();
  }
  return tables_[key] = std::make_shared<SharedTable>(name, entries_.settings_of(name, lowercases_names_));
}

void Context::outdate(SharedTable& table, const Error& reason) {
  if (!hooks.rejects_for_tables) return;
  const std::lock_guard lock(mutex_);
  if (!table.set_outdated(reason)) return;
  tables_.erase({table.name.database, table.name.table});
  ++outdated_tables;
}

void Context::settle_database(const TableName& name) {
  const std::lock_guard lock(mutex_);
  refuse_second_database(name);
  database_ = name.database;
}

std::string Context::database() {
  const std::lock_guard lock(mutex_);
  if (database_.empty()) database_ = last_named_database_;
  if (database_.empty()) {
    throw Error(
        ErrorKind::kConfig,
        "exactly-once keeps its progress in the target database, which is not known yet; name it in sink.database");
  }
  return database_;
}

bool Context::knows_database() const {
  const std::lock_guard lock(mutex_);
  return !database_.empty() || !last_named_database_.empty();
}

void Context::add_writer(std::string id) {
  const std::lock_guard lock(mutex_);
  writers_.insert(std::move(id));
}

bool Context::has_writer(std::string_view id) const {
  const std::lock_guard lock(mutex_);
  return writers_.contains(id);
}

void Context::log(LogLevel level, std::string_view message) const {
  if (hooks.log) hooks.log(level, message);
}

std::string Context::describe(std::string_view partition, uint64_t place) const {
  if (hooks.describe_place) return hooks.describe_place(partition, place);
  return fmt::format("partition {}{}", printable(partition), place == 0 ? "" : fmt::format(", place {}", place));
}

void Context::count(const std::function<void(Stats&)>& change) {
  const std::lock_guard lock(mutex_);
  change(stats_);
}

Stats Context::stats() const {
  const std::lock_guard lock(mutex_);
  Stats stats = stats_;
  stats.retrying = retries_in_progress > 0;
  stats.parked = parked.list();
  return stats;
}

}  // namespace starsink::sink
