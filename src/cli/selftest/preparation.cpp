#include "cli/selftest/preparation.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/selftest/manual_transaction.h"
#include "sink/protocol/startup.h"
#include "sink/worker.h"
#include "starrocks/sql_text.h"

namespace starsink::cli::selftest {
namespace {

/// Checks the settings, the address and the login as `Sink::open` does, so that errors match the other commands'.
void connect_workspace(Workspace& workspace) {
  sink::require_valid(workspace.config);
  sink::Context context(workspace.config, workspace.hooks);
  workspace.reported_version = sink::Worker(context).connect();
  const std::string& assumed = workspace.config.assume_server_version;
  workspace.version = starrocks::Version::parse(assumed.empty() ? workspace.reported_version : assumed);
}

/// A missing target database is not created, since a job might start to use it before it is dropped again.
std::string settle_database(Fixture& fixture, const DatabaseChoice& choice) {
  if (!choice.name.empty()) {
    const SqlRows found = fixture.connection.read(
        fmt::format("SELECT SCHEMA_NAME FROM information_schema.schemata WHERE SCHEMA_NAME = {} LIMIT 1",
                    starrocks::quoted_literal(choice.name)));
    if (!found.empty()) return found[0].at(0).value_or(choice.name);
  }
  const std::string absence =
      choice.name.empty()
          ? "the pipeline names no target database"
          : fmt::format("database {} does not exist, or the account cannot see it", printable(choice.name));
  if (choice.must_exist) throw Error(ErrorKind::kConfig, absence + "; create it, or name another with --database");
  try {
    fixture.creating([&] { fixture.workspace.create_database(fixture.connection); });
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDenied) throw;
    throw Error(error.kind(),
                fmt::format("{}, and {}; name a database with --database, or have an administrator run: GRANT CREATE "
                            "DATABASE ON CATALOG default_catalog TO USER {}",
                            absence, error.what(), starrocks::quoted_literal(fixture.config.username)));
  }
  return fixture.workspace.prefix;
}

void try_one_load(Fixture& fixture, const TableName& name) {
  const starrocks::Headers headers = json_load_headers(fixture.config);
  const std::string_view row = "{\"id\":1}\n";
  for (int tried = 1;; ++tried) {
    const starrocks::LoadTransaction load{name.database, fixture.new_name(), name.table};
    const starrocks::LoadReply reply = fixture.connection.call(
        [&](starrocks::Client& client) { return client.stream_load(load, headers, starrocks::Body(&row, 1)); });
    const starrocks::Failure failure = starrocks::classify(reply, "a first load");
    // Any other refusal is for the checks to report.
    if (reply.answered() && failure.kind != ErrorKind::kDenied) return;
    if (failure.cause == starrocks::Cause::kPermanent) throw Error(failure.kind, failure.message);
    if (!fixture.connection.pause_for_retry(tried)) throw Error(ErrorKind::kUnavailable, failure.message);
  }
}

}  // namespace

std::string grants_needed(const std::string& database, const std::string& user) {
  return fmt::format(
      "GRANT CREATE TABLE ON DATABASE {0} TO USER {1}; GRANT SELECT, INSERT, DELETE, ALTER, DROP ON ALL TABLES IN "
      "DATABASE {0} TO USER {1}",
      database.empty() ? "<database>" : starrocks::quoted_name(database), starrocks::quoted_literal(user));
}

void prepare(Workspace& workspace, const DatabaseChoice& database) {
  Fixture fixture(workspace, /*multi_table=*/false);
  connect_workspace(workspace);
  fixture.config.database = workspace.config.database = settle_database(fixture, database);
  try {
    const TableName name = fixture.create_table("`v` INT NULL");
    try_one_load(fixture, name);
    fixture.select(name, "`id`");
    fixture.remove();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDenied) throw;
    throw Error(error.kind(),
                fmt::format("{}; the self-test needs these grants, here or in a database that you name "
                            "with --database: {}",
                            error.what(), grants_needed(fixture.config.database, fixture.config.username)));
  }
}

}  // namespace starsink::cli::selftest
