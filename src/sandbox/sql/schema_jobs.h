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
  Table table;            ///< As the job leaves it.
  bool modifies = false;  ///< It has a MODIFY COLUMN.
  bool rewrites = false;
  std::string created;
  Value finished;
  State state = State::kPending;
  std::string message;
  std::set<std::int64_t> awaited;  ///< The earlier transactions that have not ended.

  bool has_ended() const { return state >= State::kFinished; }
  std::string state_name() const;
};

/// The jobs that change tables' columns.
class SchemaJobs {
 public:
  using JobPtr = std::shared_ptr<SchemaJob>;

  explicit SchemaJobs(SharedState& shared);

  /// Starts the job that gives the table the columns of `changed`. One that takes the fast path is over on return.
  void start(Table changed, bool modifies);
  /// The table's job that is not over, or null.
  SchemaJob* running(const Table& table) const;
  void cancel(SchemaJob& job, std::string message);
  const std::list<JobPtr>& all() const { return jobs_; }

 private:
  void await_writers(const JobPtr& job);
  void run_if_ready(const JobPtr& job);
  void finish(SchemaJob& job);
  void cancel_jobs_missed_by(const Transaction& committed);

  SharedState& shared_;
  std::list<JobPtr> jobs_;
  std::int64_t last_id_ = 20000;
};

}  // namespace starsink::sandbox
