#include "support/test_server.h"

#include <cstdio>
#include <cstdlib>
#include <random>

namespace starsink::test {
namespace {

std::string environment_value(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string first_address(const std::string& jdbc_url) {
  const std::string addresses = jdbc_url.substr(jdbc_url.find("//") + 2);
  return addresses.substr(0, addresses.find_first_of(",/?"));
}

std::string yaml_quoted(const std::string& text) {
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' ? 2 : 1, c);
  return quoted + "'";
}

}  // namespace

bool TestServer::is_real_cluster() { return !environment_value("STARSINK_TEST_JDBC_URL").empty(); }

TestServer::TestServer(sandbox::Options options) {
  if (is_real_cluster()) {
    sink_options_ = {{"jdbc-url", environment_value("STARSINK_TEST_JDBC_URL")},
                     {"load-url", environment_value("STARSINK_TEST_LOAD_URL")},
                     {"username", environment_value("STARSINK_TEST_USERNAME")},
                     {"password", environment_value("STARSINK_TEST_PASSWORD")}};
    real_ = std::make_unique<SqlClient>(first_address(sink_options_["jdbc-url"]), sink_options_["username"],
                                        sink_options_["password"]);
    database_ = "starsink_test_" + std::to_string(std::random_device()());
  } else {
    sink_options_ = {{"username", options.username}, {"password", options.password}};
    sandbox_ = std::make_unique<sandbox::Sandbox>(std::move(options));
    sink_options_["jdbc-url"] = sandbox_->jdbc_url();
    sink_options_["load-url"] = sandbox_->load_url();
  }
  sink_options_["table.create.properties.replication_num"] = "1";
  databases_.push_back(database_);
  execute("CREATE DATABASE IF NOT EXISTS " + database_);
  execute("USE " + database_);
}

TestServer::~TestServer() {
  if (!real_) return;
  for (const auto& name : databases_) {
    try {
      execute("DROP DATABASE IF EXISTS `" + name + "` FORCE");
    } catch (const std::exception& error) {
      std::fprintf(stderr, "cannot drop database %s: %s\n", name.c_str(), error.what());
    }
  }
}

sandbox::Sandbox& TestServer::sandbox() {
  if (!sandbox_) throw std::logic_error("this test needs the sandbox: begin it with STARSINK_SKIP_ON_REAL_CLUSTER()");
  return *sandbox_;
}

std::string TestServer::other_database(std::string_view suffix) {
  return databases_.emplace_back(database_ + "_" + std::string(suffix));
}

Rows TestServer::rows(std::string_view sql) {
  if (real_) {
    real_->rows("SYNC");
    return real_->rows(sql);
  }
  Rows rows;
  for (const auto& values : sandbox_->query(sql).rows) {
    auto& row = rows.emplace_back();
    for (const auto& cell : values) row.push_back(cell.value_or("NULL"));
  }
  return rows;
}

void TestServer::create_table(std::string_view name, std::string_view columns, std::string_view primary_key) {
  const std::string key = "(" + std::string(primary_key) + ")";
  const std::string layout =
      primary_key.empty() ? "DISTRIBUTED BY RANDOM" : "PRIMARY KEY " + key + " DISTRIBUTED BY HASH " + key;
  execute("CREATE TABLE " + std::string(name) + " (" + std::string(columns) + ") " + layout +
          R"( PROPERTIES ("replication_num" = "1"))");
}

std::string TestServer::sink_yaml(std::map<std::string, std::string> extra) const {
  extra.insert(sink_options_.begin(), sink_options_.end());
  std::string yaml = "sink:\n  type: starrocks\n";
  for (const auto& [name, text] : extra) yaml += "  " + name + ": " + yaml_quoted(text) + "\n";
  return yaml;
}

}  // namespace starsink::test
