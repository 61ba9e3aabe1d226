// These checks test the server rules that the commit protocol and exactly-once depend on.

#include <fmt/format.h>

#include <array>
#include <future>

#include "base/text.h"
#include "cli/selftest/check.h"
#include "cli/selftest/manual_transaction.h"
#include "sink/protocol/position_store.h"
#include "sink/protocol/progress_store.h"
#include "starrocks/sql_text.h"

namespace starsink::cli::selftest {
namespace {

constexpr const char* kSourcePartition = "source";
constexpr std::string_view kOneRow = "{\"id\":1,\"v\":1}\n";

TableName create_log(Fixture& fixture) { return fixture.create_table("`v` INT NOT NULL", Fixture::kKeyless); }

void check_isolation(Fixture& fixture) {
  const TableName name = create_log(fixture);
  ManualTransaction transaction(fixture, name);
  transaction.begin();
  transaction.load(name, kOneRow);
  transaction.load(name, "{\"id\":2,\"v\":2}\n");
  fixture.expect_rows("before the commit", name, "`id`", "no rows");
  transaction.commit();
  fixture.expect_rows("after the commit", name, "`id`", "(1) (2)");
}

/// Reads the tables in turn while they commit. Once a read has seen the transaction, no later one may miss it.
void check_atomic_visibility(Fixture& fixture) {
  constexpr size_t kCommits = 3;
  const std::array tables{create_log(fixture), create_log(fixture)};
  for (size_t commits = 1; commits <= kCommits; ++commits) {
    ManualTransaction transaction(fixture, tables[0]);
    transaction.begin();
    for (const auto& table : tables) transaction.load(table, kOneRow);

    auto commit = std::async(std::launch::async, [&] { transaction.commit(); });
    bool seen = false;
    for (bool ended = false; !ended;) {
      ended = commit.wait_for(std::chrono::milliseconds(2)) == std::future_status::ready;
      if (ended) commit.get();
      for (const auto& table : tables) {
        const bool visible = fixture.select(table, "`id`").size() >= commits;
        if (!visible && (seen || ended)) {
          throw CheckFailed("a transaction over two tables", "its rows in both at once",
                            seen ? "them in one, and then not in the other" : "a table without them after the commit");
        }
        seen = visible;
      }
    }
  }
}

void check_rollback(Fixture& fixture) {
  const TableName name = create_log(fixture);
  ManualTransaction transaction(fixture, name);
  transaction.begin();
  transaction.load(name, kOneRow);
  transaction.rollback();
  fixture.expect_rows("after a rollback", name, "`id`", "no rows");
  // A commit that was delayed in the network must find nothing to commit.
  transaction.try_commit();
  transaction.state();
  fixture.expect_rows("after a rollback and a late commit", name, "`id`", "no rows");
}

/// The server registers a multi-table label late, and until then calls it UNKNOWN.
void expect_uncommitted_state(Fixture& fixture, ManualTransaction& transaction, std::string_view subject,
                              std::string_view expected) {
  const std::string state = transaction.state();
  if (!fixture.config.multi_table || state != "UNKNOWN") expect_equal(subject, expected, state);
}

void check_label_states(Fixture& fixture) {
  const TableName name = create_log(fixture);
  ManualTransaction committed(fixture, name);
  expect_equal("an unused label", "UNKNOWN", committed.state());
  committed.begin();
  committed.load(name, kOneRow);
  expect_uncommitted_state(fixture, committed, "an open label", "PREPARE");
  committed.commit();
  expect_equal("a committed label", "VISIBLE", committed.state());
  committed.try_rollback();
  expect_equal("a committed label, after a late rollback", "VISIBLE", committed.state());

  ManualTransaction aborted(fixture, name);
  aborted.begin();
  aborted.load(name, kOneRow);
  aborted.rollback();
  expect_uncommitted_state(fixture, aborted, "a label that was rolled back", "ABORTED");
}

void check_label_reuse(Fixture& fixture) {
  const TableName name = create_log(fixture);
  ManualTransaction transaction(fixture, name);
  const auto expect_refusal = [&](std::string_view subject) {
    const starrocks::LoadReply reply = transaction.try_begin();
    if (reply.status != "LABEL_ALREADY_EXISTS") throw CheckFailed(subject, "LABEL_ALREADY_EXISTS", reply_text(reply));
  };
  transaction.begin();
  transaction.load(name, kOneRow);
  // On some servers a second begin breaks an open per-table transaction.
  if (fixture.config.multi_table) expect_refusal("a begin under an open label");
  transaction.commit();
  expect_refusal("a begin under a committed label");
}

/// A server that ignored the `timeout` of a begin would end every transaction after its own 20 seconds.
void check_timeout(Fixture& fixture) {
  const TableName name = create_log(fixture);
  ManualTransaction transaction(fixture, name);
  expect_equal("begin", "OK", transaction.try_begin(std::chrono::seconds(1)).status);
  fixture.connection.pause(transport::Duration(1200));
  if (transaction.try_load(name, kOneRow).ok()) transaction.try_commit();
  transaction.state();
  fixture.expect_rows("after a load and a commit past the transaction's timeout", name, "`id`", "no rows");
}

/// Only the text of an error tells starsink that a retry cannot help.
void check_lasting_errors(Fixture& fixture) {
  const TableName name = create_log(fixture);
  ManualTransaction transaction(fixture, name);
  transaction.begin();
  const starrocks::LoadReply reply = transaction.try_load(name, "{\"id\":1}\n", "`id`");
  if (reply.ok() || starrocks::classify(reply, "load").cause != starrocks::Cause::kPermanent)
    throw CheckFailed("a load that leaves a NOT NULL column out", "a refusal that starsink knows", reply_text(reply));
}

/// Before it runs DDL, a process looks in this table for the loads that the job's other processes have open.
void check_open_loads(Fixture& fixture) {
  const TableName name = create_log(fixture);
  ManualTransaction transaction(fixture, name);
  transaction.begin();
  transaction.load(name, kOneRow);
  const SqlRows loads = fixture.connection.read(
      fmt::format("SELECT LABEL, STATE FROM information_schema.loads WHERE DB_NAME = {} AND TABLE_NAME = {} LIMIT 10",
                  starrocks::quoted_literal(name.database), starrocks::quoted_literal(name.table)));
  constexpr const char* kSubject = "an open load in information_schema.loads";
  expect_equal(kSubject, transaction.label(), loads.empty() ? "no row" : loads[0].at(0).value_or("NULL"));
  const std::string state = loads[0].at(1).value_or("NULL");
  if (state == "FINISHED" || state == "CANCELLED") throw CheckFailed(kSubject, "a running state", state);
  transaction.commit();
}

/// A database's progress tables are shared by its jobs, and dropping them could harm one that has just started.
void use_own_progress_tables(Fixture& fixture) {
  using sink::ProgressStore;
  fixture.config.progress_table_prefix = fixture.new_name() + '_';
  for (const char* table :
       {ProgressStore::kClaims, ProgressStore::kProgress, ProgressStore::kWriters, sink::PositionStore::kTable})
    fixture.workspace.expect_table({fixture.config.database, fixture.config.progress_table_prefix + table});
}

/// Writes a source transaction for each offset, with one row whose id is the offset.
void write_offsets(const TestTable& target, uint64_t first, uint64_t last, std::string_view author) {
  const Partition partition = target.writer.partition(kSourcePartition);
  for (uint64_t offset = first; offset <= last; ++offset) {
    target.writer.upsert(target.table, fmt::format(R"({{"id":{},"v":"{}"}})", offset, author), {partition});
    target.writer.end_transaction(partition, Position{offset, fmt::format("note é {}", offset)});
  }
  target.writer.flush();
}

std::string claimed_position(Fixture& fixture, const TestTable& target) {
  std::optional<Position> position;
  fixture.creating([&] { position = target.writer.claim(kSourcePartition); });
  return position ? fmt::format("offset {} with '{}'", position->offset, position->note) : "none";
}

/// One writer takes a partition over from another that is still running.
void check_takeover(Fixture& fixture) {
  use_own_progress_tables(fixture);
  const TableName name = fixture.create_table("`v` VARCHAR(8) NULL", Fixture::kKeyless);
  fixture.config.semantic = Semantic::kExactlyOnce;
  fixture.config.job_name = fixture.workspace.prefix;

  const TestTable first = fixture.open(name);
  expect_equal("the position of a new job", "none", claimed_position(fixture, first));
  write_offsets(first, 1, 2, "first");

  const TestTable second = fixture.open(name);
  expect_equal("the position after a takeover", "offset 2 with 'note é 2'", claimed_position(fixture, second));
  try {
    write_offsets(first, 3, 3, "first");
    throw CheckFailed("a commit by the writer that was taken over", "a refusal", "that it committed");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kTakenOver) throw;
  }
  write_offsets(second, 2, 4, "second");
  fixture.expect_rows("after the second writer has gone over offsets 2 to 4", name, "`id`, `v`",
                      "(1, first) (2, first) (3, second) (4, second)");
}

}  // namespace

std::vector<Check> transaction_checks() {
  constexpr starrocks::Version kRollbackWorks = starrocks::kRollbackWorksSince;
  return {{"isolation", check_isolation},
          {"atomic-visibility", check_atomic_visibility, Modes::kMultiTable},
          {.name = "rollback", .run = check_rollback, .multi_table_since = kRollbackWorks},
          {"label-states", check_label_states},
          {.name = "label-reuse", .run = check_label_reuse, .multi_table_since = kRollbackWorks},
          {.name = "timeout",
           .run = check_timeout,
           .modes = Modes::kMultiTable,
           .multi_table_since = kRollbackWorks,
           .slow = true},
          {.name = "open-loads", .run = check_open_loads, .since = {3, 4, 5}},
          {.name = "lasting-errors", .run = check_lasting_errors, .multi_table_since = kRollbackWorks},
          {.name = "exactly-once",
           .run = check_takeover,
           .modes = Modes::kMultiTable,
           .multi_table_since = kRollbackWorks}};
}

}  // namespace starsink::cli::selftest
