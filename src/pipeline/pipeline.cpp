#include "pipeline/pipeline.h"

#include <utility>

namespace starsink::pipeline {
namespace {

Sink open_sink(JobState& job, Hooks hooks) {
  // Without a log hook, the sink's destructor would throw about lost rows.
  hooks.log = [&job](LogLevel level, std::string_view message) { job.log(level, message); };
  hooks.on_rejected = [&job](const Rejection& rejection) { return job.handle_rejection(rejection); };
  hooks.rejects_rows_alone = [&job](std::string_view partition) { return job.bad_row_policy(partition).rows_alone; };
  hooks.on_table_write = [&job](const TableWrite& write) { job.letters().note_write(write); };
  hooks.describe_place = [&job](std::string_view partition, uint64_t place) {
    return job.bad_row_policy(partition).describe(place);
  };
  return Sink::open(job.settings().sink, std::move(hooks));
}

}  // namespace

Pipeline::Pipeline(config::Settings settings, const Hooks& hooks)
    : job_(std::move(settings), hooks.log), sink_(open_sink(job_, hooks)), record_counters_(sink_.parallelism()) {
  for (size_t index = 0; index < sink_.parallelism(); ++index) subtasks_.emplace_back(job_, writer(index), index);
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

void Pipeline::set_lag(const std::string& partition, std::optional<uint64_t> lag) {
  const std::lock_guard lock(lag_mutex_);
  if (lag) {
    lag_[partition] = *lag;
  } else {
    lag_.erase(partition);
  }
}

}  // namespace starsink::pipeline
