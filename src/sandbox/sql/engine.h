#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "sandbox/shared_state.h"
#include "sandbox/sql/schema_jobs.h"
#include "sandbox/sql/translator.h"

namespace starsink::sandbox {

struct SqlSession {
  int frontend = 0;
  std::string database;
  bool privileged = false;  ///< If true, the options that limit an account do not apply to this session.
  std::int64_t id = 0;      ///< What `connection_id()` returns. It is 0 until the session's first statement.
  std::string started;
  std::string running;  ///< The statement that has arrived and has not finished, if any.
};

/// A statement's result. If it has no columns, the statement returns no result set.
struct ResultSet : QueryResult {
  std::vector<Type> types;  ///< One for each column, or empty if all columns are text.
};

/// Runs SQL statements. It throws Error for a statement that the server would refuse.
class SqlEngine {
 public:
  explicit SqlEngine(SharedState& shared);

  /// Returns the result of the last of the `;`-separated statements.
  ResultSet execute(SqlSession& session, std::string_view sql);
  void use(SqlSession& session, const std::string& database);
  /// Gives the session an id unless it has one. SHOW PROCESSLIST lists it for as long as it exists, which is until its
  /// client has gone and its last statement has finished.
  void enlist(const std::shared_ptr<SqlSession>& session);

 private:
  ResultSet statement(SqlSession& session, Tokens& tokens);
  Store& store_for(const SqlSession& session);
  void keep_stale_copies();
  NameContext names(const SqlSession& session, Store& store) const;
  ResultSet select(const SqlSession& session, Tokens& tokens);
  void insert(const SqlSession& session, Tokens& tokens);
  void delete_from(const SqlSession& session, Tokens& tokens);

  // Defined in introspection.cpp.
  ResultSet show(const SqlSession& session, Tokens& tokens);
  ResultSet show_schema_jobs(const SqlSession& session, Tokens& tokens);
  ResultSet show_connections(const SqlSession& session) const;
  ResultSet describe(const SqlSession& session, Tokens& tokens);
  TablePtr readable(const SqlSession& session, Store& store, const TableName& name) const;
  ResultSet show_nodes(const SqlSession& session, bool backends) const;
  void require_operate(const SqlSession& session) const;
  /// Names are in lower case. Every session has the same values.
  std::map<std::string, std::string> system_variables() const;

  // Defined in run_ddl.cpp.
  void run_ddl(const SqlSession& session, Tokens& tokens);
  void create_database(Tokens& tokens);
  void drop_database(Tokens& tokens);
  void create_table(const SqlSession& session, Tokens& tokens);
  void drop_table(const SqlSession& session, Tokens& tokens);
  void alter_table(const SqlSession& session, Tokens& tokens);
  void drop_partition(Tokens& tokens, Table table);
  void rename_column(Tokens& tokens, const Table& table);
  void swap_tables(Tokens& tokens, const Table& table);
  void change_columns(Tokens& tokens, const Table& table);
  TablePtr idle_table(const SqlSession& session, Tokens& tokens);

  SharedState& shared_;
  SchemaJobs jobs_{shared_};
  std::vector<std::weak_ptr<SqlSession>> sessions_;
  std::int64_t last_session_id_ = 0;
  /// For each FE, the old data that it still shows, or null while it is up to date.
  std::vector<std::shared_ptr<Store>> stale_copies_;
};

/// Throws unless the statement ends here.
void expect_statement_end(Tokens& tokens);
/// Runs a translated query.
ResultSet run_select(const Sqlite& sqlite, const Select& query);

}  // namespace starsink::sandbox
