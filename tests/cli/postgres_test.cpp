#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/text.h"
#include "cli/fixture.h"

namespace starsink::test {
namespace {

/// The directory of the programs of an installed PostgreSQL version that has wal2json.
std::string postgres_programs() {
  for (const auto& version : std::filesystem::directory_iterator("/usr/lib/postgresql")) {
    if (std::filesystem::exists(version.path() / "lib/wal2json.so")) return version.path() / "bin";
  }
  throw std::runtime_error("no version in /usr/lib/postgresql has wal2json; scripts/test installs it");
}

/// A PostgreSQL cluster of its own, reached through a Unix socket in its directory.
class PostgresCluster {
 public:
  PostgresCluster() {
    if (geteuid() == 0) {
      const passwd* owner = getpwnam("postgres");
      if (owner == nullptr || chown(dir_.path().c_str(), owner->pw_uid, owner->pw_gid) != 0) {
        throw std::runtime_error("PostgreSQL does not run as root, and there is no user 'postgres'");
      }
    }
    run(as_owner({"initdb", "-D", "data", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"}));
    server_ = std::make_unique<Process>(as_owner({"postgres", "-D", "data", "-k", dir_.path(), "-h", "", "-F",
                                                  "--wal_level=logical", "--timezone=UTC"}),
                                        options());
    if (!wait_until([&] { return run_process(in_shell("pg_isready"), {}, options()).exit_code == 0; })) {
      throw std::runtime_error("PostgreSQL did not start: " + server_->err());
    }
  }

  ~PostgresCluster() {
    server_->signal(SIGQUIT);
    EXPECT_TRUE(wait_until([&] { return !server_->running(); }));
  }

  /// For a client of this cluster, which works in `directory`.
  [[nodiscard]] ProcessOptions options(const std::string& directory = {}) const {
    return {.env = {{"PATH", fmt::format("{}:{}", postgres_programs(), std::getenv("PATH"))},
                    {"PGHOST", dir_.path()},
                    {"PGPORT", "5432"},
                    {"PGUSER", "tester"},
                    {"PGDATABASE", "postgres"},
                    {"REPO", std::filesystem::current_path()}},
            .directory = directory.empty() ? dir_.path() : directory};
  }

  static Words in_shell(const std::string& script) { return {"bash", "-ec", script}; }

  std::string run(const Words& command, const std::string& directory = {}) const {
    const Finished finished = run_process(command, {}, options(directory));
    if (finished.exit_code != 0) throw std::runtime_error(join(command, " ") + " failed: " + finished.err);
    return finished.out;
  }

  std::string sql(const std::string& statement) const {
    return run({"env", "psql", "-XqAt", "--pset=null=NULL", "-c", statement});
  }

 private:
  static Words as_owner(Words command) {
    const Words prefix =
        geteuid() == 0 ? Words{"setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"} : Words{"env"};
    command.insert(command.begin(), prefix.begin(), prefix.end());
    return command;
  }

  TempDir dir_;
  std::unique_ptr<Process> server_;
};

class Postgres : public CliTest {
 protected:
  bool target_has(const std::string& rows, int at_least) {
    try {
      return std::stoi(server.value("SELECT COUNT(*) FROM " + rows)) >= at_least;
    } catch (const sandbox::Error&) {
      return false;
    }
  }

  void expect_equal(const std::string& table, const std::string& columns) {
    const std::string query = fmt::format("SELECT {} FROM {}", columns, table);
    Words source_rows = split(postgres.sql(query), '\n');
    Words target_rows;
    for (const auto& row : server.rows(query)) target_rows.emplace_back(trim(join(row, "|")));
    for (Words* rows : {&source_rows, &target_rows}) {
      std::ranges::transform(*rows, rows->begin(), comparable);
      std::ranges::sort(*rows);
    }
    EXPECT_THAT(source_rows, Not(IsEmpty()));
    EXPECT_EQ(source_rows, target_rows) << table;
  }

  PostgresCluster postgres;
};

TEST_F(Postgres, ASnapshotThatCannotSeeEveryRowFailsAndLeavesNoSlot) {
  postgres.sql(
      "CREATE ROLE cdc LOGIN REPLICATION; CREATE TABLE notes (id int PRIMARY KEY); INSERT INTO notes VALUES (1), (2)");
  const auto snapshot = [&] {
    return run_process({"env", "psql", "-XqAt", "replication=database user=cdc"},
                       read_file("config/postgres-snapshot.sql"), postgres.options());
  };
  const auto has_slots = [&](const std::string& names) {
    return wait_until([&] { return trim(postgres.sql("SELECT slot_name FROM pg_replication_slots")) == names; });
  };
  EXPECT_THAT(snapshot(), exits(3, HasSubstr("permission denied")));
  EXPECT_TRUE(has_slots(""));
  postgres.sql(
      "GRANT SELECT ON notes TO cdc; ALTER TABLE notes ENABLE ROW LEVEL SECURITY; "
      "CREATE POLICY only_first ON notes USING (id = 1)");
  EXPECT_THAT(snapshot(), exits(3, HasSubstr("row-level security")));
  EXPECT_TRUE(has_slots(""));

  postgres.sql("ALTER ROLE cdc BYPASSRLS");
  const Finished whole = snapshot();
  EXPECT_THAT(whole, exits(0));
  EXPECT_EQ(std::ranges::count(whole.out, '\n'), 2);
  EXPECT_TRUE(has_slots("starsink"));
  EXPECT_THAT(snapshot(), exits(3, HasSubstr("already exists")));
}

TEST_F(Postgres, RecipeFollowsPgbenchFromExistingRowsThroughAnAlterTable) {
  const Words recipe = shell_blocks("docs/feeding.md", "PostgreSQL with wal2json");
  ASSERT_EQ(recipe.size(), 2U);
  postgres.run({"env", "pgbench", "-iq"});
  postgres.sql(
      "DELETE FROM pgbench_accounts WHERE aid % 8 <> 0; CREATE TABLE kinds (id int PRIMARY KEY, amount numeric(30, 4), "
      "bin bytea, at timestamptz, \"Odd's\" text); INSERT INTO kinds VALUES (1, 12345678901234567890.1234, '\\x00ff', "
      "'2026-01-31 09:00:00.5+01', 'a \"b\"'), (2, NULL, NULL, NULL, NULL)");
  Process pgbench({"env", "pgbench", "-n", "-c", "2", "--rate", "100", "--time", "250"}, postgres.options());
  ASSERT_TRUE(wait_until([&] { return std::stoi(postgres.sql("SELECT COUNT(*) FROM pgbench_history")) >= 20; }));

  postgres.run(PostgresCluster::in_shell(recipe[0]), dir.path());
  const Process receiver(PostgresCluster::in_shell("exec " + recipe[1]), postgres.options(dir.path()));
  source = {{"type", "file"}, {"format", "wal2json"}, {"path", "changes.ndjson"}, {"follow", "true"}};
  sink[kInterval] = "200";
  exactly_once();
  const auto process = start();
  const auto arrives = [&](const std::string& rows, int at_least) {
    return wait_until([&] { return !process->running() || target_has(rows, at_least); }) && process->running();
  };
  ASSERT_TRUE(arrives("pgbench_history", 200)) << process->err() << receiver.err();

  const Words rotation = shell_blocks("docs/feeding.md", "Rotating the wal2json file");
  postgres.run(PostgresCluster::in_shell("RECEIVER=" + std::to_string(receiver.pid()) + "\n" + rotation.at(0)),
               dir.path());
  postgres.sql("ALTER TABLE pgbench_history ADD COLUMN note text DEFAULT 'new'");
  postgres.sql("DELETE FROM pgbench_accounts WHERE aid < 100; UPDATE pgbench_accounts SET aid = 1 WHERE aid = 800");
  ASSERT_TRUE(arrives("pgbench_history WHERE note = 'new'", 100)) << process->err();
  pgbench.signal(SIGTERM);
  pgbench.wait();
  // The lock waits for pgbench's last transactions.
  postgres.sql(
      "BEGIN; LOCK pgbench_accounts; INSERT INTO kinds SELECT id + 2, amount, bin, at, \"Odd's\" FROM kinds; COMMIT");
  ASSERT_TRUE(arrives("kinds", 4)) << process->err();
  stop(*process);
  EXPECT_THAT(read_file(dir.path("changes.ndjson")), HasSubstr("kinds")) << "the receiver writes to the new file";

  expect_equal("pgbench_accounts", "aid, bid, abalance, filler");
  expect_equal("pgbench_tellers", "tid, bid, tbalance, filler");
  expect_equal("pgbench_branches", "bid, bbalance, filler");
  expect_equal("pgbench_history", "tid, bid, aid, delta, filler, note, mtime");
  const Words values{"12345678901234567890.1234", "00ff", "2026-01-31 08:00:00.500000", "a \"b\""};
  EXPECT_EQ(server.rows("SELECT amount, bin, `at`, `Odd's` FROM kinds ORDER BY id"),
            (Rows{values, Words(4, "NULL"), values, Words(4, "NULL")}))
      << "existing rows are spelled as streamed ones";
}

}  // namespace
}  // namespace starsink::test
