#include "cli/runner/runner.h"

#include "cli/monitor/monitor.h"
#include "sources/connector.h"

namespace starsink::cli {
namespace {

Summary summary_of(const pipeline::Pipeline& pipeline, std::chrono::steady_clock::time_point started) {
  return {pipeline.stats(), pipeline.counters(), std::chrono::steady_clock::now() - started};
}

}  // namespace

uint64_t Summary::rows() const {
  uint64_t total = 0;
  for (const auto& [name, table] : stats.tables) total += table.rows;
  return total;
}

double Summary::rows_per_second() const {
  return elapsed.count() > 0 ? static_cast<double>(rows()) / elapsed.count() : 0;
}

Runner::Runner(config::Settings settings, Hooks hooks, uint64_t max_records)
    : settings_(std::move(settings)), hooks_(std::move(hooks)), max_records_(max_records) {}

void Runner::run() {
  Hooks hooks = hooks_;
  Monitor monitor(settings_, [this](LogLevel level, std::string_view message) { log(level, message); });
  hooks.on_commit = [&](const CommitReport& report) {
    monitor.on_commit(report);
    if (hooks_.on_commit) hooks_.on_commit(report);
  };
  const sources::http::Monitoring monitoring = monitor.monitoring();
  const auto source = sources::connector_for(settings_.source).make(settings_, {max_records_, &monitoring});
  pipeline::Pipeline pipeline(settings_, hooks);
  const auto watch = monitor.watch(pipeline);
  {
    const std::scoped_lock lock(mutex_);
    if (stopped_) return;
    source_ = source.get();
    pipeline_ = &pipeline;
    started_ = std::chrono::steady_clock::now();
  }
  const auto withdraw = [this](pipeline::Pipeline* ending) {
    const std::scoped_lock lock(mutex_);
    final_summary_ = summary_of(*ending, started_);
    source_ = nullptr;
    pipeline_ = nullptr;
  };
  const std::unique_ptr<pipeline::Pipeline, decltype(withdraw)> published(&pipeline, withdraw);
  read_and_commit();
}

void Runner::read_and_commit() {
  try {
    source_->run(*pipeline_);
  } catch (const Error& source_error) {
    try {
      pipeline_->finish();
    } catch (const Error& commit_error) {
      // The commit's failure decides the exit code: it concerns earlier rows than the source's.
      if (std::string_view(commit_error.what()) != source_error.what()) log(LogLevel::kError, source_error.what());
      throw;
    }
    throw;
  }
  pipeline_->finish();
}

bool Runner::stop() {
  const std::scoped_lock lock(mutex_);
  stopped_ = true;
  if (source_ != nullptr) source_->stop();
  return started_ != std::chrono::steady_clock::time_point{};
}

void Runner::cancel() {
  const std::scoped_lock lock(mutex_);
  if (pipeline_ != nullptr) pipeline_->cancel();
}

Summary Runner::summary() const {
  const std::scoped_lock lock(mutex_);
  return pipeline_ != nullptr ? summary_of(*pipeline_, started_) : final_summary_;
}

void Runner::log(LogLevel level, std::string_view message) const {
  if (hooks_.log) hooks_.log(level, message);
}

}  // namespace starsink::cli
