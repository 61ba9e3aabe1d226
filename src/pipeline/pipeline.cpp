#include "pipeline/pipeline.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "pipeline/state/feeding_check.h"

namespace starsink::pipeline {
namespace {

Sink open_sink(JobState& job, Hooks hooks) {
  // Without a log hook, the sink's destructor would throw about lost rows.
  hooks.log = [&job](LogLevel level, std::string_view message) { job.log(level, message); };
  hooks.on_rejected = [&job, observer = hooks.on_rejected](const Rejection& rejection) {
    if (observer) observer(rejection);
    return job.handle_rejection(rejection);
  };
  hooks.rejects_rows_alone = [&job](std::string_view partition) { return job.bad_row_policy(partition).rows_alone; };
  hooks.may_park = [&job] { return job.may_park(); };
  hooks.rejects_for_tables = true;
  hooks.on_table_write = [&job](const TableWrite& write) { job.letters().note_write(write); };
  hooks.describe_place = [&job](std::string_view partition, uint64_t place) {
    return job.bad_row_policy(partition).describe(place);
  };
  return Sink::open(job.settings().sink, std::move(hooks));
}

Sink open_rehearsal_sink(JobState& job) {
  Config config = job.settings().sink;
  config.dry_run = config.trial_loads = true;
  config.parallelism = 1;
  config.semantic = Semantic::kAtLeastOnce;
  Hooks hooks;
  hooks.log = [](LogLevel /*level*/, std::string_view /*message*/) {};
  hooks.log_stall = [&job](LogLevel level, std::string_view message) { job.log(level, message); };
  hooks.on_rejected = [](const Rejection& /*rejection*/) { return Verdict::kRefuse; };
  hooks.describe_place = [&job](std::string_view partition, uint64_t place) {
    return job.bad_row_policy(partition).describe(place);
  };
  return Sink::open(config, std::move(hooks));
}

}  // namespace

Pipeline::Pipeline(config::Settings settings, const Hooks& hooks)
    : shared_(std::make_shared<Shared>(std::move(settings), hooks)),
      sink_(open_sink(job_, hooks)),
      record_counters_(sink_.parallelism()) {
  for (size_t index = 0; index < sink_.parallelism(); ++index) subtasks_.emplace_back(job_, writer(index), index);
  check_feedings(job_.letters(), job_.settings().sink);
}

Pipeline::Pipeline(std::shared_ptr<Shared> shared)
    : shared_(std::move(shared)), sink_(open_rehearsal_sink(job_)), record_counters_(1) {
  subtasks_.emplace_back(job_, writer(0), 0).dry_run = true;
  const std::lock_guard lock(shared_->rehearsals_mutex);
  shared_->rehearsals.insert(&sink_);
}

Pipeline::~Pipeline() noexcept {
  cancel();
  const std::lock_guard lock(shared_->rehearsals_mutex);
  shared_->rehearsals.erase(&sink_);
}

Stats Pipeline::stats() const {
  Stats stats = sink_.stats();
  const std::lock_guard lock(shared_->rehearsals_mutex);
  for (const Sink* other : shared_->rehearsals) {
    if (other != &sink_) std::ranges::move(other->stats().stalled, std::back_inserter(stats.stalled));
  }
  std::ranges::sort(stats.stalled, {}, &StalledRequest::sent);
  return stats;
}

std::unique_ptr<sources::SourceContext> Pipeline::rehearsal() {
  return std::unique_ptr<Pipeline>(new Pipeline(shared_));
}

Counters Pipeline::counters() const {
  Counters counters{.dead_letters = job_.dead_letters()};
  for (const Subtask& subtask : subtasks_) {
    counters.records += record_counters_[subtask.index].records.get();
    counters.record_bytes += record_counters_[subtask.index].bytes.get();
    counters.skipped_changes += subtask.skipped_changes.get();
    counters.ignored_deletes += subtask.ignored_deletes.get();
    counters.zero_dates += subtask.zero_dates.get();
    counters.infinite_dates += subtask.infinite_dates.get();
    counters.rounded_values += subtask.rounded_values.get();
    counters.cut_values += subtask.cut_values.get();
  }
  return counters;
}

size_t Pipeline::subtask_for(std::string_view partition) {
  const Writer* chosen = &sink_.writer_for(partition);
  size_t index = 0;
  while (&sink_.writer(index) != chosen) ++index;
  return index;
}

std::map<std::string, uint64_t> Pipeline::lag() const {
  const std::lock_guard lock(lag_mutex_);
  return lag_;
}

std::optional<std::chrono::microseconds> Pipeline::time_lag() const {
  return time_lag_.at(std::chrono::floor<UtcTime::duration>(std::chrono::system_clock::now()));
}

SourceLag::Instant Pipeline::stored_before() const {
  // A row waits this long before its age starts to count. The margin is for a commit thread that is late.
  using namespace std::chrono_literals;
  const Config::Duration unseen = std::min<Config::Duration>(settings().sink.flush_interval, 1s) + 250ms;
  const Config::Duration age = sink_.stats().oldest_row_age;
  return std::chrono::steady_clock::now() - age - unseen;
}

void Pipeline::set_lag(const std::string& partition, std::optional<uint64_t> lag) {
  const std::lock_guard lock(lag_mutex_);
  if (lag) {
    lag_[partition] = *lag;
  } else {
    lag_.erase(partition);
  }
}

}  // namespace starsink::pipeline
