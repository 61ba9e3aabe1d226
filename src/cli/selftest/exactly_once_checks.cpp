// In this check, one writer takes a partition over from another that is still running.

#include <fmt/format.h>

#include "cli/selftest/check.h"
#include "sink/protocol/progress_store.h"

namespace starsink::cli::selftest {
namespace {

constexpr const char* kSourcePartition = "source";

/// A database's progress tables are shared by its jobs, and dropping them could harm one that has just started.
void use_own_progress_tables(Trial& trial) {
  using sink::ProgressStore;
  trial.config.progress_table_prefix = trial.new_name() + '_';
  for (const char* table : {ProgressStore::kClaims, ProgressStore::kProgress, ProgressStore::kWriters})
    trial.workspace.expect_table({trial.config.database, trial.config.progress_table_prefix + table});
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

std::string claimed_position(Trial& trial, const TestTable& target) {
  std::optional<Position> position;
  trial.creating([&] { position = target.writer.claim(kSourcePartition); });
  return position ? fmt::format("offset {} with '{}'", position->offset, position->note) : "none";
}

void check_takeover(Trial& trial) {
  use_own_progress_tables(trial);
  const TableName name = trial.create_table("`v` VARCHAR(8) NULL", Trial::kKeyless);
  trial.config.semantic = Semantic::kExactlyOnce;
  trial.config.job_name = trial.workspace.prefix;

  const TestTable first = trial.open(name);
  expect_equal("the position of a new job", "none", claimed_position(trial, first));
  write_offsets(first, 1, 2, "first");

  const TestTable second = trial.open(name);
  expect_equal("the position after a takeover", "offset 2 with 'note é 2'", claimed_position(trial, second));
  try {
    write_offsets(first, 3, 3, "first");
    throw CheckFailed("a commit by the writer that was taken over", "a refusal", "that it committed");
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kTakenOver) throw;
  }
  write_offsets(second, 2, 4, "second");
  trial.expect_rows("after the second writer has gone over offsets 2 to 4", name, "`id`, `v`",
                    "(1, first) (2, first) (3, second) (4, second)");
}

}  // namespace

std::vector<Check> exactly_once_checks() {
  return {{.name = "exactly-once",
           .run = check_takeover,
           .modes = Modes::kMultiTable,
           .multi_table_since = starrocks::kRollbackWorksSince}};
}

}  // namespace starsink::cli::selftest
