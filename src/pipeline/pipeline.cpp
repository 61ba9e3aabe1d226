#include "pipeline/pipeline.h"

#include <atomic>
#include <deque>
#include <mutex>
#include <utility>

#include "pipeline/job.h"
#include "pipeline/streams/decoding_stream.h"
#include "pipeline/streams/manual_stream.h"
#include "pipeline/subtask.h"

namespace starsink::pipeline {

class WriterLane final : public sources::Lane {
 public:
  WriterLane(Job& job, Writer& writer, size_t index, std::function<Subtask&(std::string_view)> subtask_for)
      : subtask_(job, writer, index), subtask_for_(std::move(subtask_for)) {}

  Subtask& subtask() { return subtask_; }

  std::unique_ptr<sources::Stream> open(sources::StreamOptions options) override {
    switch (options.kind) {
      case sources::StreamKind::kLog:
        return open_log_stream(subtask_, std::move(options));
      case sources::StreamKind::kByHand:
        return std::make_unique<ManualStream>(subtask_, std::move(options));
      case sources::StreamKind::kFile:
      case sources::StreamKind::kDeadLetters:
        break;
    }
    return open_file_stream(subtask_, options, subtask_for_);
  }

  void submit(std::string_view partition, std::string_view body, std::optional<Position> position,
              Completion done) override {
    requests().submit(partition, body, std::move(position), std::move(done));
  }

  void rehearse(std::string_view body) override { requests().rehearse(body); }

  std::vector<std::optional<Position>> claim(const std::vector<std::string>& partitions,
                                             std::function<bool(const std::string&)> still_assigned) override {
    return writer().claim_all(partitions, std::move(still_assigned));
  }

  void release(const std::string& partition) override {
    writer().abort_transaction(writer().partition(partition));
    if (subtask_.job().exactly_once()) return writer().release(partition);
    writer().flush();
  }

  void retire_unlisted(std::function<bool(const std::string&)> listed) override {
    writer().retire_unlisted(std::move(listed));
  }

  void flush() override { writer().flush(); }
  void request_flush() override { writer().request_flush(); }
  [[nodiscard]] double buffer_use() const override { return writer().buffer_use(); }
  void throw_if_failed() const override { writer().throw_if_failed(); }

 private:
  [[nodiscard]] Writer& writer() const { return subtask_.writer(); }
  RequestStream& requests() { return requests_ ? *requests_ : requests_.emplace(subtask_); }

  Subtask subtask_;
  std::function<Subtask&(std::string_view)> subtask_for_;
  std::optional<RequestStream> requests_;
};

namespace {

Sink open_sink(Job& job, Hooks hooks) {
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

  Job job;
  Sink sink;
  std::deque<WriterLane> lanes;
  bool finished = false;
  std::atomic<bool> ready = false;
  std::mutex lag_mutex;
  std::map<std::string, uint64_t> lag;
};

Pipeline::Pipeline(config::Settings settings, const Hooks& hooks) : state_(new State(std::move(settings), hooks)) {
  const auto subtask_for = [this](std::string_view partition) -> Subtask& {
    return state_->lanes[lane_index(partition)].subtask();
  };
  for (size_t index = 0; index < state_->sink.parallelism(); ++index) {
    state_->lanes.emplace_back(state_->job, state_->sink.writer(index), index, subtask_for);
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
  for (WriterLane& lane : state_->lanes) lane.subtask().add_to(counters);
  return counters;
}

bool Pipeline::ready() const { return state_->ready; }

std::map<std::string, uint64_t> Pipeline::lag() const {
  const std::lock_guard lock(state_->lag_mutex);
  return state_->lag;
}

size_t Pipeline::lane_count() const { return state_->lanes.size(); }

sources::Lane& Pipeline::lane(size_t index) { return state_->lanes.at(index); }

size_t Pipeline::lane_index(std::string_view partition) {
  const Writer* writer = &state_->sink.writer_for(partition);
  size_t index = 0;
  while (&state_->sink.writer(index) != writer) ++index;
  return index;
}

bool Pipeline::retrying() const { return stats().retrying; }

void Pipeline::log(LogLevel level, std::string_view message) { state_->job.log(level, message); }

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
