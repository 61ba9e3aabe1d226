#include "sandbox/sql/schema_jobs.h"

#include <fmt/format.h>

#include <algorithm>

#include "sandbox/deviations.h"
#include "sandbox/text.h"
#include "sandbox/time_zone.h"

namespace starsink::sandbox {
namespace {

constexpr std::size_t kKeptSchemaJobs = 10'000;
constexpr Duration kLongestPending{100};

}  // namespace

std::string SchemaJob::state_name() const {
  constexpr const char* kNames[] = {"PENDING", "WAITING_TXN", "RUNNING", "FINISHED", "CANCELLED"};
  return kNames[static_cast<int>(state)];
}

SchemaJobs::SchemaJobs(SharedState& shared) : shared_(shared) {
  shared_.transactions.on_commit = [this](const Transaction& transaction) { cancel_jobs_missed_by(transaction); };
}

void SchemaJobs::start(Table changed, bool modifies) {
  stored_columns(changed);  // Throws if a generated column refers to a column that no longer exists.
  const bool rewrites = modifies || equal_ignoring_case(find_or(changed.properties, "fast_schema_evolution"), "false");
  const auto job = std::make_shared<SchemaJob>(
      SchemaJob{++last_id_, std::move(changed), modifies, rewrites, current_timestamp(shared_.options.time_zone)});
  jobs_.push_back(job);
  if (jobs_.size() > kKeptSchemaJobs && jobs_.front()->has_ended()) jobs_.pop_front();
  const Duration delay = shared_.options.schema_change_delay;
  if (!rewrites && delay == Duration::zero()) return finish(*job);
  shared_.clock.after(std::min(delay / 10, kLongestPending), [this, job] { await_writers(job); });
}

SchemaJob* SchemaJobs::running(const Table& table) const {
  for (const auto& job : jobs_) {
    if (job->table.id == table.id && !job->has_ended()) return job.get();
  }
  return nullptr;
}

void SchemaJobs::await_writers(const JobPtr& job) {
  if (job->has_ended()) return;
  const TablePtr table = shared_.store.current(job->table);
  if (!table) return cancel(*job, "The table was dropped");
  job->state = SchemaJob::State::kWaitingTxn;
  if (job->rewrites) job->table.tablets = shared_.store.add_shadow_tablets(*table);
  for (const TransactionPtr& writer : shared_.transactions.writers(*table)) {
    job->awaited.insert(writer->id);
    writer->on_end.emplace_back([this, job, id = writer->id] {
      job->awaited.erase(id);
      run_if_ready(job);
    });
  }
  run_if_ready(job);
}

void SchemaJobs::run_if_ready(const JobPtr& job) {
  if (job->has_ended() || !job->awaited.empty()) return;
  job->state = SchemaJob::State::kRunning;
  shared_.clock.after(shared_.options.schema_change_delay, [this, job] { finish(*job); });
}

void SchemaJobs::finish(SchemaJob& job) try {
  if (job.has_ended()) return;
  shared_.store.alter_table(job.table);
  if (job.modifies && deviates(shared_.options, "modify-column-loses-rows")) shared_.store.delete_rows(job.table, "1");
  job.state = SchemaJob::State::kFinished;
  job.finished = current_timestamp(shared_.options.time_zone);
} catch (const Error& error) {
  cancel(job, error.what());
}

void SchemaJobs::cancel(SchemaJob& job, std::string message) {
  shared_.store.drop_shadow_tablets(job.table);
  job.state = SchemaJob::State::kCancelled;
  job.message = std::move(message);
  job.finished = current_timestamp(shared_.options.time_zone);
}

// A load that was planned before a job does not write to the job's shadow tablets. If the job did not wait for that
// transaction, its commit leaves those tablets without its version, and the job is cancelled.
void SchemaJobs::cancel_jobs_missed_by(const Transaction& committed) {
  for (const auto& [name, load] : committed.loads) {
    const TablePtr now = shared_.store.destination(load->table());
    if (!now || !now->shadow_tablets || now->shadow_tablets == load->table().shadow_tablets) continue;
    SchemaJob& job = *running(*now);
    if (!job.awaited.contains(committed.id)) {
      cancel(job, fmt::format("the new tablets lack the version of transaction {}", committed.id));
    }
  }
}

}  // namespace starsink::sandbox
