#include <fmt/core.h>

#include "sandbox/sql/ddl.h"
#include "sandbox/sql/engine.h"
#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

constexpr std::size_t kKeptSchemaJobs = 10'000;

void check_replicas(const Table& table, int available) {
  const auto replicas = to_integer(table.properties.at("replication_num"));
  if (!replicas || *replicas < 1) throw Error("Replication num should larger than 0");
  if (available > 0 && *replicas > available) {
    throw Error(fmt::format(
        "Table replication num should be less than or equal to the number of available backends. You can change "
        "this default by setting the replication_num table properties. Current alive backend count is {}.",
        available));
  }
}

}  // namespace

void SqlEngine::run_ddl(const SqlSession& session, Tokens& tokens) {
  if (!tokens.is("CREATE") && !tokens.is("DROP") && !tokens.is("ALTER") && !tokens.is("TRUNCATE") &&
      !tokens.is("CANCEL"))
    tokens.fail();
  if (!session.privileged && !world_.options.allow_ddl) {
    throw Error(fmt::format("Access denied; you need (at least one of) the {} privilege(s) for this operation",
                            to_upper(tokens.peek().text)),
                5203);
  }
  if (tokens.accept("CREATE DATABASE")) return create_database(tokens);
  if (tokens.accept("DROP DATABASE")) return drop_database(tokens);
  if (tokens.accept("CREATE TABLE")) return create_table(session, tokens);
  if (tokens.accept("DROP TABLE")) return drop_table(session, tokens);
  if (tokens.accept("ALTER TABLE")) return alter_table(session, tokens);
  if (tokens.accept("TRUNCATE TABLE")) {
    const TablePtr table = idle_table(session, tokens);
    expect_statement_end(tokens);
    return world_.store.truncate_table(*table);
  }
  tokens.expect("CANCEL ALTER TABLE COLUMN FROM");
  SchemaJob* job = running_job(*world_.store.table(TableName::read(tokens, session.database)));
  if (job == nullptr) throw Error("The table is not under SCHEMA_CHANGE.");
  job->state = "CANCELLED";
  job->message = "user cancelled";
}

void SqlEngine::create_database(Tokens& tokens) {
  const bool may_exist = tokens.accept("IF NOT EXISTS");
  const std::string name = tokens.name();
  expect_statement_end(tokens);
  check_database_name(name);
  if (!world_.store.databases().contains(name) && name != Store::kInformationSchema)
    return world_.store.create_database(name);
  if (!may_exist) throw Error(fmt::format("Can't create database '{}'; database exists", name), 1007);
}

void SqlEngine::drop_database(Tokens& tokens) {
  const bool may_be_missing = tokens.accept("IF EXISTS");
  const std::string name = tokens.name();
  tokens.accept("FORCE");
  expect_statement_end(tokens);
  if (!may_be_missing || world_.store.databases().contains(name)) world_.store.drop_database(name);
}

void SqlEngine::create_table(const SqlSession& session, Tokens& tokens) {
  const bool may_exist = tokens.accept("IF NOT EXISTS");
  const TableName name = TableName::read(tokens, session.database);
  Table table = read_table(tokens, name);
  expect_statement_end(tokens);
  if (world_.store.tables(name.database).contains(name.table)) {
    if (may_exist) return;
    throw Error(fmt::format("Table '{}' already exists", name.table), 1050);
  }
  check_replicas(table, world_.options.max_replicas);
  world_.store.create_table(std::move(table));
}

void SqlEngine::drop_table(const SqlSession& session, Tokens& tokens) {
  const bool may_be_missing = tokens.accept("IF EXISTS");
  const TableName name = TableName::read(tokens, session.database);
  const bool force = tokens.accept("FORCE");
  expect_statement_end(tokens);
  if (may_be_missing && !world_.store.find(name)) return;
  const TablePtr table = world_.store.table(name);
  if (!force && world_.transactions.has_unpublished(*table)) {
    throw Error("There are still some transactions in the COMMITTED state waiting to be completed. The table [" +
                name.table + "] cannot be dropped.");
  }
  world_.store.drop_table(*table);
}

SqlEngine::SchemaJob* SqlEngine::running_job(const Table& table) {
  for (const auto& job : jobs_) {
    if (job->table->id == table.id && job->is_running()) return job.get();
  }
  return nullptr;
}

/// Reads the name of a table that no schema change is running on.
TablePtr SqlEngine::idle_table(const SqlSession& session, Tokens& tokens) {
  TablePtr table = world_.store.table(TableName::read(tokens, session.database));
  if (running_job(*table) == nullptr) return table;
  throw Error("A schema change operation is in progress on the table " + table->name +
                  ". Please wait until the current operation completes.",
              tokens.is("RENAME") ? 5513 : 1064);
}

void SqlEngine::alter_table(const SqlSession& session, Tokens& tokens) {
  const TablePtr table = idle_table(session, tokens);
  const bool rename = tokens.accept("RENAME COLUMN");
  Table changed = rename ? read_column_rename(tokens, *table) : read_column_changes(tokens, *table);
  expect_statement_end(tokens);
  if (rename) return world_.store.alter_table(changed);
  if (changed.definition() != table->definition() || changed.last_column_id != table->last_column_id)
    start_job(std::move(changed));
}

void SqlEngine::start_job(Table changed) {
  stored_columns(changed);  // Throws now if a generated column has lost what it is made from.
  const auto job = std::make_shared<SchemaJob>(
      SchemaJob{++last_job_id_, std::make_shared<const Table>(std::move(changed)), current_timestamp()});
  jobs_.push_back(job);
  if (jobs_.size() > kKeptSchemaJobs && !jobs_.front()->is_running()) jobs_.pop_front();
  world_.transactions.after_writers(*job->table, [this, job] {
    if (job->is_running()) job->state = "RUNNING";
    world_.clock.after(world_.options.schema_change_delay, [this, job] { finish_job(*job); });
  });
}

void SqlEngine::finish_job(SchemaJob& job) {
  if (!job.is_running()) return;
  job.finished = current_timestamp();
  try {
    world_.store.alter_table(*job.table);
    job.state = "FINISHED";
  } catch (const Error& error) {
    job.state = "CANCELLED";
    job.message = error.what();
  }
}

}  // namespace starsink::sandbox
