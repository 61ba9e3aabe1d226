#include "cli/local_sandbox.h"

#include <fmt/format.h>

#include <fstream>
#include <iterator>

#include "base/text.h"
#include "cli/console.h"
#include "starsink/error.h"

namespace starsink::cli {
namespace {

sandbox::QueryResult query_or_refuse(sandbox::Sandbox& sandbox, const std::string& sql, std::string_view origin) {
  try {
    return sandbox.query(sql);
  } catch (const sandbox::Error& error) {
    throw Error(ErrorKind::kUsage, fmt::format("{}: the sandbox says: {}", printable(origin), error.what()));
  }
}

}  // namespace

std::unique_ptr<sandbox::Sandbox> start_sandbox(const sandbox::Options& options, const std::string& init_file) {
  std::unique_ptr<sandbox::Sandbox> sandbox;
  try {
    sandbox = std::make_unique<sandbox::Sandbox>(options);
  } catch (const sandbox::Error& error) {
    const bool fixed_ports = options.mysql_port != 0 || options.http_port != 0;
    throw Error(
        ErrorKind::kConfig,
        fmt::format("cannot start the sandbox: {}{}", error.what(),
                    fixed_ports ? ". If a port is taken, choose others with --mysql-port and --http-port" : ""));
  }
  if (init_file.empty()) return sandbox;
  std::ifstream file(init_file);
  if (!file) throw Error(ErrorKind::kUsage, fmt::format("{}: cannot read this SQL file", printable(init_file)));
  query_or_refuse(*sandbox, std::string(std::istreambuf_iterator<char>(file), {}), init_file);
  return sandbox;
}

void point_at(const sandbox::Sandbox& sandbox, Config& config) {
  config.set("jdbc-url", sandbox.jdbc_url()).set("load-url", sandbox.load_url());
  config.username = sandbox::Options().username;
}

std::string query_text(sandbox::Sandbox& sandbox, const std::string& sql) {
  const auto result = query_or_refuse(sandbox, sql, sql);
  TextRows rows{result.columns};
  for (const auto& values : result.rows) {
    auto& row = rows.emplace_back();
    for (const auto& value : values) row.push_back(printable(value.value_or("NULL")));
  }
  return aligned(rows);
}

}  // namespace starsink::cli
