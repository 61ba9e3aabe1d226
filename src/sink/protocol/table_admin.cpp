#include "sink/protocol/table_admin.h"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "base/assertion.h"
#include "base/text.h"
#include "config/table_settings.h"
#include "sink/protocol/ddl_sender.h"
#include "sink/protocol/table_checks.h"
#include "sink/rows/table_fault.h"
#include "starrocks/sql_text.h"

namespace starsink::sink {
namespace {

constexpr Duration kJobPause{100};
constexpr int kMaxIneffectiveStatements = 3;
constexpr int kMaxCancelledJobs = 10;

/// Whether `text` has the words by themselves, and not inside a name such as `clock_id` or [timeout].
bool has_words(std::string_view text, std::string_view words) {
  const auto is_break = [&](size_t at) { return at >= text.size() || contains(" .,:;", text.substr(at, 1)); };
  for (size_t at = text.find(words); at != std::string_view::npos; at = text.find(words, at + 1)) {
    if (is_break(at - 1) && is_break(at + words.size())) return true;
  }
  return false;
}

bool must_wait(std::string_view refusal) {
  return contains(refusal, "schema change operation is in progress") || contains(refusal, "is not NORMAL") ||
         contains(refusal, "transactions in the COMMITTED state");
}

/// Whether the server refuses a name, or the number of columns. An FE may send these errors without their codes.
bool refuses_names(const transport::SqlReply& reply) {
  constexpr std::string_view kWords[] = {"Incorrect column name", "Incorrect table name", "Incorrect database name",
                                         "is a system reserved name", "The number of columns in a table must be"};
  return std::ranges::any_of(kWords, [&](std::string_view words) { return contains(reply.error, words); });
}

/// DDL has too many permanent errors to list. So errors that point to trouble inside the cluster are retried until the
/// time limit, those that point to the statement not at all, and unknown ones only a few times.
bool is_worth_repeating(const transport::SqlReply& reply, const Backoff& backoff) {
  constexpr int kTriesInDoubt = 3;
  constexpr std::string_view kClusterTrouble[] = {
      "leader", "master",  "forward",     "rpc",       "thrift",    "connection",     "timed out", "timeout",
      "lock",   "journal", "unavailable", "not ready", "not alive", "internal error", "try again", "retry"};
  constexpr std::string_view kRefusals[] = {"can not", "cannot",      "not allowed", "not support",    "not supported",
                                            "invalid", "unsupported", "duplicate",   "replication num"};
  if (reply.reach != transport::Reach::kAnswered) return true;
  const std::string text = to_lower(reply.error);
  const auto is_said = [&](std::string_view words) { return has_words(text, words); };
  return is_transient(reply) && (std::ranges::any_of(kClusterTrouble, is_said) ||
                                 (backoff.failures() < kTriesInDoubt && std::ranges::none_of(kRefusals, is_said)));
}

}  // namespace

Task<> LoadPermit::acquire(transport::Io& io, std::vector<SharedTable*> tables) {
  STARSINK_ASSERT(held_.empty());
  // Take all tables or none, so that two subtasks and their DDL cannot deadlock.
  while (held_.size() < tables.size()) {
    if (tables[held_.size()]->try_start_load()) {
      held_.push_back(tables[held_.size()]);
    } else {
      release();
      co_await transport::sleep(io, kGatePause);
    }
  }
}

void LoadPermit::release() {
  for (SharedTable* table : held_) table->end_load();
  held_.clear();
}

Task<std::optional<starrocks::TableInfo>> TableAdmin::describe(TableName name) {
  if (!tls_checked_) co_await session_.client.check_back_end_tls(name);
  tls_checked_ = true;
  const transport::SqlReply columns = co_await session_.read(starrocks::columns_query(name));
  if (columns.rows.empty()) co_return std::nullopt;
  starrocks::TableInfo info = starrocks::table_from_columns(name, columns.rows);
  // An account that may only insert can be refused this statement, so a refusal is no error.
  const transport::SqlReply shown = co_await session_.try_read("SHOW CREATE TABLE " + starrocks::quoted_name(name));
  if (!shown.rows.empty() && shown.columns.size() > 1)
    starrocks::read_create_statement(shown.rows[0][1].value_or(""), info);
  co_return info;
}

Task<SchemaRef> TableAdmin::open(SharedTable& table) {
  if (auto known = table.schema()) co_return known;
  co_return co_await read_schema(table);
}

Task<> TableAdmin::refresh(SharedTable& table) {
  const SchemaRef schema = co_await read_schema(table);
  if (!schema) give_up(table, table_is_gone(table.name));
}

void TableAdmin::give_up(SharedTable& table, const Error& reason) {
  session_.context.outdate(table, reason);
  throw TableFault(reason, table.name.table);
}

Task<SchemaRef> TableAdmin::read_schema(SharedTable& table) {
  LoadPermit permit;
  std::vector<SharedTable*> tables(1, &table);
  co_await permit.acquire(session_.io, tables);
  const SchemaRef known = table.schema();
  auto info = co_await describe(table.name);
  if (!info) co_return nullptr;
  // If another subtask has read the table in the meantime, its result may be newer than this one.
  if (table.schema() != known || (known && info->fingerprint == table.fingerprint())) co_return table.schema();
  session_.context.settle_database(table.name);
  if (const auto problems = load_problems(table, *info, session_.context); !problems.empty())
    give_up(table, problems.front());
  for (const Error& problem : growth_problems(*info, session_.context))
    session_.context.log(LogLevel::kWarning, problem.what());
  adopt(table, known.get(), std::move(*info));
  co_return table.schema();
}

/// Makes `found` the table's schema. `expected` is the schema that rows were written for, or null if there is none.
void TableAdmin::adopt(SharedTable& table, const TableSchema* expected, starrocks::TableInfo found) {
  if (expected != nullptr) {
    const TableSchema now = with_input_fields(found.schema, table.mappings);
    if (const auto problem = check_external_change(table, *expected, now, session_.context)) give_up(table, *problem);
  }
  table.set_schema(std::move(found.schema), found.fingerprint);
}

Task<SchemaRef> TableAdmin::create(SharedTable& table, TableSchema schema, std::string comment) {
  SchemaRef existing = co_await open(table);
  if (existing) co_return existing;

  const Config& config = session_.context.config;
  schema.name = table.name;
  std::erase_if(schema.columns, [&](const Column& column) {
    return !column.key && !config::takes_column(table.settings, column.name);
  });
  std::ranges::stable_partition(schema.columns, &Column::key);
  for (auto& column : schema.columns)
    column.nullable = column.nullable && !(column.key && schema.model == TableModel::kPrimaryKey);
  const starrocks::TableInfo planned{.schema = schema, .creates_partitions = !table.settings.partition_by.empty()};
  if (const auto problems = load_problems(table, planned, session_.context); !problems.empty())
    throw Error(problems.front());
  if (const auto problems = growth_problems(planned, session_.context); !problems.empty())
    throw Error(problems.front());

  session_.context.settle_database(table.name);
  starrocks::CreateOptions options{table.settings, config.create_buckets, config.create_properties,
                                   !session_.context.loads_are_unregistered(), std::move(comment)};
  // StarRocks releases differ in the default of this property, and it can be set only at creation. Only in multi-table
  // mode is the server known to be recent enough to have it.
  if (config.multi_table) options.properties.try_emplace("fast_schema_evolution", "true");
  const std::vector<TableSchema> schemas(1, schema);
  bool created = false;
  for (bool answered = false; !answered;) {
    try {
      created = co_await create_missing(schemas, options);
      answered = true;
    } catch (const Error& error) {
      // A cluster with enable_automatic_bucket off never adds buckets, and refuses even a bucket_size of 0.
      if (options.loads_add_buckets || !contains(error.what(), "Setting bucket size is not allowed")) throw;
      options.loads_add_buckets = true;
    }
  }
  if (!created) table.set_schema(std::move(schema));
  existing = co_await open(table);
  if (!existing) {
    throw Error(ErrorKind::kDenied,
                fmt::format("table {} was created, but the account cannot see it; grant it SELECT and INSERT there",
                            printable(table.name.text())));
  }
  co_return existing;
}

Task<bool> TableAdmin::create_missing(std::vector<TableSchema> schemas, starrocks::CreateOptions options) {
  const std::string database = schemas.front().name.database;
  std::vector<std::string> statements;
  for (const auto& schema : schemas) {
    const transport::SqlReply columns = co_await session_.read(starrocks::columns_query(schema.name));
    if (columns.rows.empty()) statements.push_back(starrocks::create_table_statement(schema, options));
  }
  if (statements.empty()) co_return true;
  if (!known_databases_.contains(database)) {
    const transport::SqlReply found =
        co_await session_.read("SELECT SCHEMA_NAME FROM information_schema.schemata WHERE SCHEMA_NAME = " +
                               starrocks::quoted_literal(database));
    if (found.rows.empty())
      statements.insert(statements.begin(), "CREATE DATABASE IF NOT EXISTS " + starrocks::quoted_name(database));
  }
  const bool sending = may_send(statements);
  for (size_t i = 0; sending && i < statements.size(); ++i) co_await run_statement(statements[i]);
  known_databases_.insert(database);
  co_return sending;
}

Task<std::string> TableAdmin::read_comment(TableName name) {
  const transport::SqlReply shown = co_await session_.try_read("SHOW CREATE TABLE " + starrocks::quoted_name(name));
  if (shown.rows.empty() || shown.columns.size() < 2) co_return std::string();
  co_return starrocks::table_comment(shown.rows[0][1].value_or(""));
}

Task<bool> TableAdmin::set_comment(TableName name, std::string comment) {
  if (session_.context.config.dry_run) co_return true;
  if (!session_.context.config.send_ddl) co_return false;
  const std::string statement =
      fmt::format("ALTER TABLE {} COMMENT = {}", starrocks::quoted_name(name), starrocks::quoted_literal(comment));
  session_.context.log(LogLevel::kDebug, statement);
  try {
    co_await run_statement(statement);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDenied) throw;
    co_return false;
  }
  co_return true;
}

Task<> TableAdmin::apply(SharedTable& table, const SchemaChange* change) {
  table.throw_if_outdated();
  const transport::Instant deadline = session_.io.now() + session_.context.config.schema_change_timeout;
  while (!table.try_start_ddl()) co_await transport::sleep(session_.io, kGatePause);
  const std::unique_ptr<SharedTable, void (*)(SharedTable*)> gate(&table,
                                                                  [](SharedTable* paused) { paused->end_ddl(); });
  while (table.loading()) co_await transport::sleep(session_.io, kGatePause);

  if (change != nullptr) {
    co_await change_columns(table, *change, deadline);
    table.record(*change);
    co_return;
  }
  const std::vector<std::string> truncate(1, "TRUNCATE TABLE " + starrocks::quoted_name(table.name));
  if (!table.schema() || !may_send(truncate)) co_return;
  co_await open_loads_.settle(table.name);
  co_await run_statement(truncate.front());
  // A transaction that began between the two calls would commit into the old tablets.
  co_await open_loads_.settle(table.name);
}

Task<> TableAdmin::change_columns(SharedTable& table, const SchemaChange& change, transport::Instant deadline) {
  const Config& config = session_.context.config;
  if (config.dry_run) {
    const SchemaRef schema = table.schema();
    const auto statement =
        schema ? starrocks::change_statement(*schema, change, config.schema_change_timeout) : std::nullopt;
    if (statement && !may_send({*statement})) table.set_schema(starrocks::changed(*schema, change));
    co_return;
  }

  // Each round reads the table again, so it notices a change made by an earlier run or by a statement whose reply was
  // lost.
  Backoff backoff(session_);
  std::optional<uint64_t> job_before;
  std::string reported;
  for (int ineffective = 0;;) {
    AlterJob job;
    if (config.send_ddl) job = co_await await_jobs(table.name, deadline);
    auto info = co_await describe(table.name);
    if (!info && !std::holds_alternative<DropTable>(change)) give_up(table, table_is_gone(table.name));
    if (!info) co_return table.set_schema({});
    const auto statement = starrocks::change_statement(info->schema, change, config.schema_change_timeout);
    if (!statement) {
      const SchemaRef known = table.schema();
      const TableSchema expected =
          known ? with_input_fields(starrocks::changed(*known, change), table.mappings) : TableSchema();
      co_return adopt(table, known ? &expected : nullptr, std::move(*info));
    }
    const bool cancelled = job_before && job.id > *job_before && job.state == "CANCELLED";
    // On servers where a schema change job does not wait for loads, another process's commit can cancel the job.
    const int most_cancelled = session_.context.loads_are_unregistered() ? kMaxCancelledJobs : 1;
    if (ineffective >= (cancelled ? most_cancelled : kMaxIneffectiveStatements)) {
      throw DdlRefused(
          fmt::format("the server did not carry out {}: {}; make the change by hand and restart, or if it adds "
                      "a renamed column's old name, list that in the table's renamed-columns",
                      printable(*statement, 1000), cancelled ? printable(job.message) : "it had no effect"));
    }
    if (std::exchange(reported, *statement) != *statement) may_send({*statement});
    // End other processes' transactions only before a new job, and not on every round in which the server makes this
    // one wait.
    if ((!job_before || cancelled) && (std::holds_alternative<DropTable>(change) || needs_guard(change)))
      co_await open_loads_.settle(table.name);
    job_before = job.id;
    const bool accepted = co_await try_change(table.name, change, *statement, deadline, backoff);
    if (accepted) ++ineffective;
  }
}

/// Whether the change may run as a schema change job that does not wait for other processes' transactions.
bool TableAdmin::needs_guard(const SchemaChange& change) const {
  return !std::holds_alternative<DropTable>(change) && !std::holds_alternative<RenameColumn>(change) &&
         session_.context.loads_are_unregistered();
}

/// Like `try_statement`, and keeps other processes' transactions from committing into tablets that the change replaces.
Task<bool> TableAdmin::try_change(const TableName& name, const SchemaChange& change, const std::string& statement,
                                  transport::Instant deadline, Backoff& backoff) {
  const bool drops_table = std::holds_alternative<DropTable>(change);
  std::optional<LoadTransaction> guard;
  if (needs_guard(change)) guard = co_await open_loads_.begin_guard(name);

  bool accepted = false;
  std::exception_ptr error;
  try {
    accepted = co_await try_statement(statement, deadline, backoff);
    // Loads that are planned once the job has left PENDING write to its new tablets too.
    AlterJob job;
    if (guard) job = co_await latest_job(name);
    while (job.state == "PENDING") {
      co_await pause_for(fmt::format("the schema change on {} to start", printable(name.text())), deadline);
      job = co_await latest_job(name);
    }
    if (drops_table || job.state == "WAITING_TXN") co_await open_loads_.settle(name);
  } catch (const Error& failure) {
    if (failure.kind() == ErrorKind::kUnavailable) throw;
    error = std::current_exception();
  }
  if (guard) co_await open_loads_.release(*guard);
  if (error) std::rethrow_exception(error);
  co_return accepted;
}

Task<TableAdmin::AlterJob> TableAdmin::latest_job(const TableName& name) {
  const transport::SqlReply reply = co_await session_.read(
      fmt::format("SHOW ALTER TABLE COLUMN FROM {} WHERE TableName = {} ORDER BY JobId DESC LIMIT 1",
                  starrocks::quoted_name(name.database), starrocks::quoted_literal(name.table)));
  if (reply.rows.empty()) co_return AlterJob();
  const transport::SqlRow& row = reply.rows.front();
  co_return AlterJob{parse_number<uint64_t>(reply.field(row, "JobId")).value_or(0), reply.field(row, "State"),
                     reply.field(row, "Msg")};
}

/// Waits until the table has no schema change job running, and returns its latest job.
Task<TableAdmin::AlterJob> TableAdmin::await_jobs(const TableName& name, transport::Instant deadline) {
  while (true) {
    const AlterJob job = co_await latest_job(name);
    if (job.state == "FINISHED" || job.state == "CANCELLED") co_return job;
    co_await pause_for(
        fmt::format("the schema change on {}, which is {}", printable(name.text()), printable(job.state)), deadline);
  }
}

/// Reports the statements to the hook and the log, and returns whether to send them, which a dry run does not. Throws
/// if the settings allow no DDL.
bool TableAdmin::may_send(const std::vector<std::string>& statements) {
  const Context& context = session_.context;
  if (!context.config.send_ddl && !context.config.dry_run) {
    throw Error(ErrorKind::kConfig,
                "sink.ddl.enabled is off; have an administrator run this, and start again: " + join(statements, "; "));
  }
  for (const auto& statement : statements) {
    if (context.hooks.on_ddl) context.hooks.on_ddl(statement);
    if (!context.config.dry_run) context.log(LogLevel::kInfo, statement);
  }
  return !context.config.dry_run;
}

/// Returns false if the statement should be sent again. It may have taken effect even then.
Task<bool> TableAdmin::try_statement(const std::string& statement, transport::Instant deadline, Backoff& backoff) {
  const std::optional<transport::SqlReply> sent = co_await send_ddl(session_, statement);
  if (!sent) co_return false;
  const transport::SqlReply& reply = *sent;
  // This comes first, because the reply quotes the name, which may have any words in it.
  if (refuses_names(reply)) {
    throw DdlRefused(fmt::format("{}; list the column in the table's exclude-columns, or route the table to another "
                                 "name if that is at fault",
                                 sql_error(reply, statement).what()),
                     /*for_names=*/true);
  }
  // Another process may have just made the same change.
  if (reply.ok() || contains(reply.error, "already exists") || contains(reply.error, "does not exists")) co_return true;
  if (must_wait(reply.error)) {
    co_await pause_for(fmt::format("the server to allow {}", printable(statement)), deadline);
  } else if (is_worth_repeating(reply, backoff)) {
    const Failure failure{Cause::kNetwork, fmt::format("{}: {}", printable(statement), printable(reply.error, 1000))};
    co_await backoff.after(failure);
  } else {
    const Error error = sql_error(reply, statement);
    if (error.kind() == ErrorKind::kDenied) throw Error(error);
    throw DdlRefused(error.what());
  }
  co_return false;
}

Task<> TableAdmin::run_statement(std::string statement) {
  const transport::Instant deadline = session_.io.now() + session_.context.config.schema_change_timeout;
  Backoff backoff(session_);
  for (bool accepted = false; !accepted;) accepted = co_await try_statement(statement, deadline, backoff);
}

Task<> TableAdmin::pause_for(std::string awaited, transport::Instant deadline) {
  if (session_.io.now() >= deadline) {
    throw Error(ErrorKind::kUnavailable,
                fmt::format("gave up waiting for {}; raise table.schema-change.timeout", awaited));
  }
  co_await transport::sleep(session_.io, kJobPause);
}

}  // namespace starsink::sink
