#include "pipeline/pipeline.h"

#include <atomic>
#include <deque>
#include <mutex>
#include <utility>

#include "pipeline/partition_sink.h"
#include "pipeline/state/job_state.h"
#include "pipeline/state/subtask.h"

namespace starsink::pipeline {

namespace {

Sink open_sink(JobState& job, Hooks hooks) {
  hooks.log = [&job](LogLevel level, std::string_view message) { job.log(level, message); };
  hooks.on_rejected = [&job](const Rejection& rejection) { return job.judge(rejection); };
  hooks.describe_place = [&job](std::string_view partition, uint64_t place) {
    return job.describe_place(partition, place);
  };
  return Sink::open(job.settings().sink, std::move(hooks));
}

}  // namespace

struct Pipeline::State {
  State(config::Settings settings, const Hooks& hooks)
      : job(std::move(settings), hooks.log), sink(open_sink(job, hooks)) {}

  JobState job;
  Sink sink;
  std::deque<Subtask> subtasks;
  std::deque<sources::RecordCounters> record_counters;  ///< One for each subtask.
  bool finished = false;
  std::atomic<bool> ready = false;
  std::mutex lag_mutex;
  std::map<std::string, uint64_t> lag;
};

Pipeline::Pipeline(config::Settings settings, const Hooks& hooks) : state_(new State(std::move(settings), hooks)) {
  for (size_t index = 0; index < state_->sink.parallelism(); ++index) {
    state_->subtasks.emplace_back(state_->job, state_->sink.writer(index), index);
    state_->record_counters.emplace_back();
  }
}

Pipeline::~Pipeline() {
  if (!state_->finished) cancel();
}

void Pipeline::finish() {
  state_->finished = true;
  state_->sink.close();
}

void Pipeline::cancel() { state_->sink.cancel(); }

const config::Settings& Pipeline::settings() const { return state_->job.settings(); }

Stats Pipeline::stats() const { return state_->sink.stats(); }

Counters Pipeline::counters() const {
  Counters counters{.dead_letters = state_->job.dead_letters()};
  for (const Subtask& subtask : state_->subtasks) subtask.add_to(counters);
  for (const sources::RecordCounters& read : state_->record_counters) {
    counters.records += read.records.get();
    counters.record_bytes += read.bytes.get();
  }
  return counters;
}

bool Pipeline::ready() const { return state_->ready; }

std::map<std::string, uint64_t> Pipeline::lag() const {
  const std::lock_guard lock(state_->lag_mutex);
  return state_->lag;
}

size_t Pipeline::parallelism() const { return state_->subtasks.size(); }

Writer& Pipeline::writer(size_t subtask) { return state_->sink.writer(subtask); }

std::unique_ptr<ChangeSink> Pipeline::open(ChangeSinkOptions options) {
  Subtask& subtask = state_->subtasks.at(options.subtask);
  return open_partition_sink(subtask, std::move(options));
}

sources::RecordCounters& Pipeline::record_counters(size_t subtask) { return state_->record_counters.at(subtask); }

size_t Pipeline::subtask_for(std::string_view partition) {
  const Writer* chosen = &state_->sink.writer_for(partition);
  size_t index = 0;
  while (&state_->sink.writer(index) != chosen) ++index;
  return index;
}

bool Pipeline::retrying() const { return stats().retrying; }

void Pipeline::log(LogLevel level, std::string_view message) { state_->job.log(level, message); }

void Pipeline::warn_once(const std::string& message) { state_->job.warn_once(message); }

void Pipeline::set_ready(bool ready) { state_->ready = ready; }

void Pipeline::set_lag(const std::string& partition, std::optional<uint64_t> lag) {
  const std::lock_guard lock(state_->lag_mutex);
  if (lag) {
    state_->lag[partition] = *lag;
  } else {
    state_->lag.erase(partition);
  }
}

}  // namespace starsink::pipeline
