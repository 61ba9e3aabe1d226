#include <fmt/format.h>

#include "sandbox/sql/engine.h"
#include "sandbox/sql/variables.h"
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

}  // namespace

ResultSet SqlEngine::show(const SqlSession& session, Tokens& tokens) {
  if (tokens.accept("ALTER TABLE COLUMN")) return show_schema_jobs(session, tokens);
  if (tokens.accept("WARNINGS")) return with_columns({"Level", "Code", "Message"});
  if (tokens.accept("BACKENDS")) return show_nodes(session, true);
  if (tokens.accept("COMPUTE NODES")) return show_nodes(session, false);
  const Store& store = store_for(session);
  ResultSet result;
  if (tokens.accept("CREATE TABLE")) {
    const TablePtr table = store.table(TableName::read(tokens, session.database));
    result = with_columns({"Table", "Create Table"});
    result.rows.push_back({table->name, table->definition()});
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
    for (const auto& [name, value] : system_variables(world_)) result.rows.push_back({name, value});
  }
  return filtered_by_like(std::move(result), tokens, store.sqlite());
}

// The jobs go into a table of their own, so that WHERE, ORDER BY and LIMIT work as in any query.
ResultSet SqlEngine::show_schema_jobs(const SqlSession& session, Tokens& tokens) {
  const std::string database = shown_database(session, tokens);
  world_.store.tables(database);
  const std::size_t clauses = tokens.position();
  while (!tokens.at_statement_end()) tokens.take();
  const std::string query = "SELECT * FROM jobs " + tokens.text_since(clauses);

  auto jobs = std::make_shared<Table>();
  for (const auto name : split("JobId TableName CreateTime FinishTime IndexName IndexId OriginIndexId SchemaVersion "
                               "TransactionId State Msg Progress Timeout",
                               " ")) {
    jobs->columns.push_back(
        {.name = std::string(name), .type = {name == "JobId" ? Type::Kind::kBigInt : Type::Kind::kVarchar}});
  }
  const Sqlite scratch(":memory:");
  scratch.run(fmt::format("CREATE TABLE {}({})", jobs->stored_name(), stored_columns(*jobs)));
  Sqlite::Statement add(
      scratch, fmt::format("INSERT INTO {} VALUES({})", jobs->stored_name(), placeholders(jobs->columns.size())));
  for (const auto& job : jobs_.all()) {
    const Table& table = job->table;
    if (table.database != database) continue;
    add.run(Values{job->id, table.name, job->created, job->finished, table.name, table.id, table.id, "1:0", "-1",
                   job->state_name(), job->message, Value(), "86400"});
  }
  Tokens query_tokens(query);
  const Select translated = Translator(query_tokens, {database, [&](const TableName&) { return jobs; }}).select();
  expect_statement_end(query_tokens);
  return run_select(scratch, translated);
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

}  // namespace starsink::sandbox
