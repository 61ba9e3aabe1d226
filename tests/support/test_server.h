#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "starsink/sandbox.h"
#include "support/sql_client.h"

/// Begins a test that injects faults, picks a version or otherwise needs TestServer::sandbox().
#define STARSINK_SKIP_ON_REAL_CLUSTER() \
  if (::starsink::test::TestServer::is_real_cluster()) GTEST_SKIP() << "needs the sandbox"

namespace starsink::test {

/// The server that a test writes to, with an empty database of its own.
///
/// It is an in-process sandbox, unless STARSINK_TEST_JDBC_URL, STARSINK_TEST_LOAD_URL, STARSINK_TEST_USERNAME and
/// STARSINK_TEST_PASSWORD name a real cluster. There the options are ignored, and the databases are dropped at the end.
class TestServer {
 public:
  explicit TestServer(sandbox::Options options = {});
  ~TestServer();

  static bool is_real_cluster();
  /// Throws on a real cluster.
  sandbox::Sandbox& sandbox();

  /// Exists, and is the current database of execute(), rows() and value().
  const std::string& database() const { return database_; }
  /// The name of a further database, which does not exist yet.
  std::string other_database(std::string_view suffix);

  /// These take one statement, and throw what the server refuses. They are safe in a sandbox's commit hook.
  void execute(std::string_view sql) { rows(sql); }
  Rows rows(std::string_view sql);
  /// The first column of the first row.
  std::string value(std::string_view sql) { return rows(sql).at(0).at(0); }
  /// Creates a table with one replica. With a key, such as "id" or "a, b", it is a primary-key table.
  void create_table(std::string_view name, std::string_view columns, std::string_view primary_key = {});

  /// jdbc-url, load-url, username, password and table.create.properties.replication_num.
  const std::map<std::string, std::string>& sink_options() const { return sink_options_; }
  /// A pipeline file's `sink:` block with those options, and `extra` ones that add to or replace them.
  /// It ends in a newline, and its keys are indented by two spaces.
  std::string sink_yaml(std::map<std::string, std::string> extra = {}) const;

 private:
  std::unique_ptr<sandbox::Sandbox> sandbox_;
  std::unique_ptr<SqlClient> real_;
  std::string database_ = "test";
  std::vector<std::string> databases_;
  std::map<std::string, std::string> sink_options_;
};

}  // namespace starsink::test
