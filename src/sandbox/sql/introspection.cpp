// What SQL reports about the cluster: SHOW, DESCRIBE, system variables, and the views `loads` and `be_configs`.

#include <fmt/format.h>

#include <limits>

#include "sandbox/deviations.h"
#include "sandbox/load/endpoints.h"
#include "sandbox/sql/engine.h"
#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

ResultSet with_columns(std::vector<std::string> columns) { return {{std::move(columns)}}; }

/// Keeps the rows whose first column matches the LIKE pattern, if one follows.
ResultSet filtered_by_like(ResultSet result, Tokens& tokens, const Sqlite& sqlite) {
  if (!tokens.accept("LIKE")) return result;
  const std::string pattern = tokens.string();
  Sqlite::Statement matches(sqlite, "SELECT 1 WHERE ? LIKE ? ESCAPE '\\'");
  std::erase_if(result.rows,
                [&](const auto& row) { return matches.run(Values{row[0].value_or(""), pattern}).empty(); });
  return result;
}

std::string shown_database(const SqlSession& session, Tokens& tokens) {
  if (tokens.accept("FROM") || tokens.accept("IN")) return tokens.object_name();
  if (session.database.empty()) throw Error("No database selected", 1046);
  return session.database;
}

constexpr std::int64_t kFirstBackendId = 10001;

/// Returns the number of cores to report. Clients multiply it by the threads per core, so that quotient must be exact
/// as a double: it is 8 if possible, and otherwise a multiple of 1/8.
int cpu_cores(const Options& options) { return options.scan_threads % 8 == 0 ? options.scan_threads / 8 : 8; }

std::vector<Values> backend_settings(const Options& options) {
  const std::string per_core = fmt::format("{}", static_cast<double>(options.scan_threads) / cpu_cores(options));
  std::vector<Values> rows;
  for (int i = 0; i < options.backends; ++i) {
    rows.push_back(
        {kFirstBackendId + i, "pipeline_connector_scan_thread_num_per_cpu", per_core, "double", "8", std::int64_t{1}});
  }
  return rows;
}

}  // namespace

ResultSet SqlEngine::show(const SqlSession& session, Tokens& tokens) {
  if (tokens.accept("ALTER TABLE COLUMN")) return show_schema_jobs(session, tokens);
  if (tokens.accept("WARNINGS")) return with_columns({"Level", "Code", "Message"});
  if (tokens.accept("PROCESSLIST") || tokens.accept("FULL PROCESSLIST")) return show_connections(session);
  if (tokens.accept("BACKENDS")) return show_nodes(session, true);
  if (tokens.accept("COMPUTE NODES")) return show_nodes(session, false);
  const Store& store = store_for(session);
  ResultSet result;
  if (tokens.accept("CREATE TABLE")) {
    const TablePtr table = store.table(TableName::read(tokens, session.database));
    result = with_columns({"Table", "Create Table"});
    Table shown = *table;
    if (deviates(shared_.options, "table-comment-hidden")) shown.comment.clear();
    result.rows.push_back({shown.name, shown.definition()});
  } else if (tokens.accept("DATABASES") || tokens.accept("SCHEMAS")) {
    result = with_columns({"Database"});
    for (const auto& [name, tables] : store.databases()) result.rows.push_back({name});
    result.rows.push_back({std::string(Store::kInformationSchema)});
  } else if (tokens.accept("TABLES")) {
    const std::string database = shown_database(session, tokens);
    result = with_columns({"Tables_in_" + database});
    for (const auto& [name, table] : store.tables(database)) result.rows.push_back({name});
  } else {
    if (!tokens.accept("SESSION")) tokens.accept("GLOBAL");
    tokens.expect("VARIABLES");
    result = with_columns({"Variable_name", "Value"});
    for (const auto& [name, value] : system_variables()) result.rows.push_back({name, value});
  }
  return filtered_by_like(std::move(result), tokens, store.sqlite());
}

// The jobs are copied into a temporary table, so that WHERE, ORDER BY and LIMIT work as in any query.
ResultSet SqlEngine::show_schema_jobs(const SqlSession& session, Tokens& tokens) {
  const std::string database = shown_database(session, tokens);
  shared_.store.tables(database);
  const std::size_t clauses = tokens.position();
  while (!tokens.at_statement_end()) tokens.take();
  const std::string query = "SELECT * FROM jobs " + tokens.text_since(clauses);

  std::vector<Values> rows;
  for (const auto& job : jobs_.all()) {
    const Table& table = job->table;
    if (table.database != database) continue;
    rows.push_back({job->id, table.name, job->created, job->finished, table.name, table.id, table.id, "1:0", "-1",
                    job->state_name(), job->message, Value(), "86400"});
  }
  TablePtr jobs = shared_.store.live_view("jobs", rows);
  Tokens query_tokens(query);
  const Select translated = Translator(query_tokens, {database, [&](const TableName&) { return jobs; }}).select();
  expect_statement_end(query_tokens);
  return run_select(shared_.store.sqlite(), translated);
}

// An FE lists only its own connections.
ResultSet SqlEngine::show_connections(const SqlSession& session) const {
  ResultSet result = with_columns({"Id", "User", "Db", "Command", "ConnectionStartTime", "Info"});
  if (deviates(shared_.options, "process-list-empty")) return result;
  for (const auto& known : sessions_) {
    const auto other = known.lock();
    if (!other || other->frontend != session.frontend) continue;
    result.rows.push_back({std::to_string(other->id), shared_.options.username, other->database,
                           other->running.empty() ? "Sleep" : "Query", other->started, other->running});
  }
  return result;
}

ResultSet SqlEngine::describe(const SqlSession& session, Tokens& tokens) {
  const TablePtr table = store_for(session).table(TableName::read(tokens, session.database));
  ResultSet result = with_columns({"Field", "Type", "Null", "Key", "Default", "Extra"});
  for (const auto& column : table->columns) {
    result.rows.push_back({column.name, column.type.declaration(), column.nullable ? "YES" : "NO",
                           result.rows.size() < table->key_count ? "true" : "false", column.default_text, ""});
  }
  return result;
}

void SqlEngine::require_operate(const SqlSession& session) const {
  if (session.privileged || shared_.options.allow_operate) return;
  throw Error("Access denied; you need (at least one of) the OPERATE privilege(s) on SYSTEM for this operation", 5203);
}

TablePtr SqlEngine::readable(const SqlSession& session, Store& store, const TableName& name) const {
  const std::string view = equal_ignoring_case(name.database, Store::kInformationSchema) ? to_lower(name.table) : "";
  if (view == "be_configs") {
    require_operate(session);
    return store.live_view(view, backend_settings(shared_.options));
  }
  if (view == "tables_config" && deviates(shared_.options, "tables-config-missing"))
    throw Error("Unknown table 'tables_config'", 5502);
  if (view != "loads") return store.readable(name);
  if (deviates(shared_.options, "loads-view-empty")) return store.live_view(view, {});
  std::vector<Values> rows;
  for (const auto& loads : {shared_.transactions.loads_view_rows(), task_view_rows(shared_)}) {
    for (const LoadsViewRow& load : loads) {
      rows.push_back({load.transaction, load.label, load.database, load.table, shared_.options.username, load.state,
                      load.type, load.error.empty() ? Value() : load.error, load.transaction});
    }
  }
  return store.live_view(view, rows);
}

ResultSet SqlEngine::show_nodes(const SqlSession& session, bool backends) const {
  require_operate(session);
  const Options& options = shared_.options;
  ResultSet result;
  result.columns = {backends ? "BackendId" : "ComputeNodeId",
                    "IP",
                    "HttpPort",
                    "Alive",
                    "SystemDecommissioned",
                    "Version",
                    "CpuCores"};
  for (int i = 0; backends && i < Node::kBackends; ++i) {
    result.rows.push_back({std::to_string(kFirstBackendId + i), options.backend_host,
                           std::to_string(shared_.http_ports.at(Node::backend(i))),
                           i < options.backends ? "true" : "false", "false", options.version,
                           std::to_string(cpu_cores(options))});
  }
  return result;
}

std::map<std::string, std::string> SqlEngine::system_variables() const {
  const Options& options = shared_.options;
  // Most are here because MySQL Connector/J asks for them when it connects.
  std::map<std::string, std::string> variables{
      {"auto_increment_increment", "1"},
      {"autocommit", "1"},
      {"character_set_client", "utf8"},
      {"character_set_connection", "utf8"},
      {"character_set_results", "utf8"},
      {"character_set_server", "utf8"},
      {"collation_connection", "utf8_general_ci"},
      {"collation_server", "utf8_general_ci"},
      {"init_connect", ""},
      {"interactive_timeout", "3600"},
      {"language", "/starrocks/share/english/"},
      {"license", "Apache License 2.0"},
      {"lower_case_table_names", "0"},
      {"max_allowed_packet", "33554432"},
      {"net_buffer_length", "16384"},
      {"net_write_timeout", "60"},
      {"performance_schema", "0"},
      {"query_cache_size", "1048576"},
      {"query_cache_type", "0"},
      {"sql_mode", "ONLY_FULL_GROUP_BY"},
      {"sql_select_limit", std::to_string(options.sql_select_limit.value_or(std::numeric_limits<std::int64_t>::max()))},
      {"system_time_zone", "UTC"},
      {"time_zone", options.time_zone},
      {"transaction_isolation", "REPEATABLE-READ"},
      {"transaction_read_only", "0"},
      {"tx_isolation", "REPEATABLE-READ"},
      {"tx_read_only", "0"},
      {"version", kMysqlVersion},
      {"version_comment", options.version},
      {"wait_timeout", "28800"},
  };
  if (shared_.release >= Release::k4_0_0) {
    variables["enable_table_name_case_insensitive"] = options.case_insensitive_names ? "1" : "0";
  }
  return variables;
}

}  // namespace starsink::sandbox
