#pragma once

#include <list>
#include <memory>
#include <set>
#include <string>

#include "sandbox/shared_state.h"

namespace starsink::sandbox {

struct SchemaJob {
  enum class State : std::uint8_t { kPending, kWaitingTxn, kRunning, kFinished, kCancelled };

  std::int64_t id = 0;
  Table table;            ///< The table after the change.
  bool modifies = false;  ///< True if the change includes a MODIFY COLUMN.
  bool rewrites = false;
  std::string created;
  Value finished;
  State state = State::kPending;
  std::string message;
  std::set<std::int64_t> awaited;  ///< The ids of the earlier transactions that the job still waits for.

  bool has_ended() const { return state >= State::kFinished; }
  std::string state_name() const;
};

/// Runs the schema change jobs of ALTER TABLE, which add, drop and modify columns.
class SchemaJobs {
 public:
  using JobPtr = std::shared_ptr<SchemaJob>;

  explicit SchemaJobs(SharedState& shared);

  /// Starts a job that gives the table the columns of `changed`. If the job need not rewrite the table, and there is no
  /// Options::schema_change_delay, it has finished when this returns.
  void start(Table changed, bool modifies);
  /// Returns the table's unfinished job, or null.
  SchemaJob* running(const Table& table) const;
  const std::list<JobPtr>& all() const { return jobs_; }

 private:
  void await_writers(const JobPtr& job);
  void run_if_ready(const JobPtr& job);
  void finish(SchemaJob& job);
  void cancel(SchemaJob& job, std::string message);
  void cancel_jobs_missed_by(const Transaction& committed);

  SharedState& shared_;
  std::list<JobPtr> jobs_;
  std::int64_t last_id_ = 20000;
};

}  // namespace starsink::sandbox
