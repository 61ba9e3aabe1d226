#include "cli/selftest/workspace.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "base/exceptions.h"
#include "base/text.h"
#include "sink/protocol/session.h"
#include "starrocks/sql_text.h"

namespace starsink::cli::selftest {
namespace {

std::string random_prefix() {
  std::random_device random;
  return fmt::format("starsink_selftest_{:08x}{:04x}", random(), random() & 0xffff);
}

Config selftest_config(Config config, const std::string& prefix) {
  using std::chrono::seconds;
  const Config defaults;
  config.multi_table = false;
  config.semantic = Semantic::kAtLeastOnce;
  config.job_name.clear();
  config.database.clear();
  config.tables.clear();
  config.parallelism = 1;
  config.validate_rows = true;
  config.dry_run = false;
  config.label_prefix = prefix;
  config.time_zone = defaults.time_zone;
  // With these two, a batch is sealed only when a check flushes.
  config.buffer_size = size_t{16} << 20;
  config.flush_interval = std::chrono::hours(1);

  config.request_timeout = std::min<Config::Duration>(config.request_timeout, seconds(60));
  config.retry_timeout = std::min<Config::Duration>(config.retry_timeout, seconds(15));
  config.transaction_timeout = seconds(60);
  config.schema_change_timeout = seconds(180);

  std::erase_if(config.load_properties,
                [](const auto& property) { return property.first != "warehouse" && property.first != "compression"; });
  std::erase_if(config.create_properties, [](const auto& property) {
    return property.first != "replication_num" && property.first != "storage_volume";
  });
  // The server's default of three replicas would fail on a cluster with fewer BEs.
  config.create_properties.try_emplace("replication_num", "1");
  config.create_buckets = 1;
  return config;
}

/// FORCE skips the recycle bin, and does not wait for a commit to be published.
std::string forced_drop(const TableName& name) {
  return fmt::format("DROP TABLE IF EXISTS {} FORCE", starrocks::quoted_name(name));
}

bool name_is_taken(const transport::SqlReply& reply) {
  const std::string error = to_lower(reply.error);
  return contains(error, "already exists") || contains(error, "database exists");
}

}  // namespace

Workspace::Workspace(const Config& pipeline, Hooks sink_hooks)
    : prefix(random_prefix()), hooks(std::move(sink_hooks)), config(selftest_config(pipeline, prefix)) {}

void Workspace::raise(Stop level) {
  const std::scoped_lock lock(mutex_);
  stop_ = std::max(stop(), level);
}

/// An unanswered statement may have created the object. So the object is listed before the statement is sent, and
/// unlisted only if the server refused it.
void Workspace::create(BlockingClient& connection, const std::string& statement, const std::string& name,
                       const std::string& undo) {
  std::unique_lock lock(mutex_);
  drops_[name] = undo;
  lock.unlock();
  bool may_exist = false;
  for (int tried = 1;; ++tried) {
    const transport::SqlReply reply = connection.try_once({statement});
    // The name is this run's alone, so only an earlier try can have taken it.
    if (reply.ok() || (tried > 1 && name_is_taken(reply))) return;
    may_exist = may_exist || reply.reach == transport::Reach::kUnanswered;
    if (sink::is_transient(reply) && connection.pause_for_retry(tried)) continue;
    lock.lock();
    if (!may_exist) drops_.erase(name);
    throw statement_error(reply, statement);
  }
}

void Workspace::create_database(BlockingClient& connection) {
  const std::string quoted = starrocks::quoted_name(prefix);
  create(connection, "CREATE DATABASE " + quoted, prefix, fmt::format("DROP DATABASE IF EXISTS {} FORCE", quoted));
}

void Workspace::create_table(BlockingClient& connection, const TableName& name, const std::string& definition) {
  std::vector<std::string> properties;
  for (const auto& [key, value] : config.create_properties)
    properties.push_back(starrocks::quoted_literal(key) + " = " + starrocks::quoted_literal(value));
  create(connection,
         fmt::format("CREATE TABLE {} {} BUCKETS 1 PROPERTIES ({})", starrocks::quoted_name(name), definition,
                     join(properties, ", ")),
         name.table, forced_drop(name));
}

void Workspace::expect_table(const TableName& name) {
  const std::scoped_lock lock(mutex_);
  drops_[name.table] = forced_drop(name);
}

void Workspace::opened(const starrocks::LoadTransaction& transaction) {
  const std::scoped_lock lock(mutex_);
  open_[transaction.label] = transaction;
}

void Workspace::ended(const starrocks::LoadTransaction& transaction) {
  const std::scoped_lock lock(mutex_);
  open_.erase(transaction.label);
}

void Workspace::remove(BlockingClient& connection, const std::string& stem) {
  std::unique_lock lock(mutex_);
  const auto open = open_;
  const auto drops = drops_;
  lock.unlock();

  std::vector<Error> problems;
  for (const auto& entry : open) {
    if (!entry.first.starts_with(stem)) continue;
    // The server ends a transaction at its deadline anyway, so a rollback gets one try.
    ended(entry.second);
    passes(problems,
           [&] { connection.call([&](starrocks::Client& client) { return client.rollback(entry.second); }); });
  }
  for (auto drop = drops.rbegin(); drop != drops.rend(); ++drop) {
    if (!drop->first.starts_with(stem)) continue;
    if (passes(problems, [&] { connection.execute({drop->second}); })) {
      const std::scoped_lock erasing(mutex_);
      drops_.erase(drop->first);
    } else if (problems.back().kind() == ErrorKind::kUnavailable) {
      throw Error(problems.back());
    }
  }
  if (!problems.empty()) throw Error(problems.front());
}

std::string Workspace::remove_all() {
  Config impatient = config;
  impatient.request_timeout = std::min<Config::Duration>(config.request_timeout, std::chrono::seconds(15));
  BlockingClient connection(impatient, [this] { return stop() == Stop::kAtOnce; });
  std::string cause;
  try {
    remove(connection, prefix);
  } catch (const Error& error) {
    cause = error.what();
  } catch (const Interrupted&) {
    cause = "a second signal came";
  }
  return leftovers().empty() ? "" : cause;
}

std::vector<std::string> Workspace::leftovers() const {
  const std::scoped_lock lock(mutex_);
  std::vector<std::string> statements;
  for (auto drop = drops_.rbegin(); drop != drops_.rend(); ++drop) statements.push_back(drop->second);
  return statements;
}

}  // namespace starsink::cli::selftest
