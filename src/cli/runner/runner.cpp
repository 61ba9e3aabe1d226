#include "cli/runner/runner.h"

#include <memory>
#include <utility>

#include "cli/monitor/monitor.h"
#include "sources/connector.h"
#include "sources/inspection.h"

namespace starsink::cli {

void Runner::run() {
  Hooks hooks = checking_ ? checking_->hooks : console_.hooks();
  Monitor monitor(settings_, hooks);
  hooks.on_commit = [&](const CommitReport& report) { monitor.metrics.count_commit(report); };
  if (settings_.sink.dry_run) {
    hooks.on_ddl = [this](std::string_view sql) {
      const std::scoped_lock lock(mutex_);
      summary_.ddl.emplace_back(sql);
    };
  }
  const sources::http::Monitoring monitoring = monitor.monitoring();
  const auto hide = [this](const std::string& secret) { console_.hide({secret}); };
  auto source = sources::connector_for(settings_.source).make(settings_, {checking_.has_value(), &monitoring, hide});
  {
    const std::scoped_lock lock(mutex_);
    source_ = std::move(source);
  }
  pipeline::Pipeline pipeline(settings_, hooks);
  if (checking_) {
    pipeline.inspection = checking_->inspection;
    pipeline.inspection->watch_skips([&pipeline] { return pipeline.counters().skipped_changes; });
  }
  {
    const std::scoped_lock lock(mutex_);
    if (summary_.interrupted) return;
    pipeline_ = &pipeline;
    started_ = std::chrono::steady_clock::now();
  }
  // Other threads must stop using the pipeline before it is destroyed, however the run ends.
  const auto detach = [this](Monitor* watcher) {
    watcher->watch(nullptr);
    const std::scoped_lock lock(mutex_);
    update_summary();
    pipeline_ = nullptr;
  };
  const std::unique_ptr<Monitor, decltype(detach)> attached(&monitor, detach);
  monitor.watch(&pipeline);
  read_and_commit();
}

void Runner::read_and_commit() {
  try {
    source_->run(*pipeline_);
    // A dry run also ends where an endless input does for now, and an inspection where it has had enough.
    const bool is_endless = settings_.source.follow || sources::connector_for(settings_.source).survey == nullptr;
    const bool has_more = is_endless || (checking_ && checking_->inspection->has_enough());
    if (!summary().interrupted && !(settings_.sink.dry_run && has_more)) pipeline_->note_end_of_input();
  } catch (const Error& source_error) {
    try {
      pipeline_->finish();
    } catch (const Error& commit_error) {
      // The commit's failure decides the exit code, because it concerns earlier rows than the source's failure.
      if (std::string_view(commit_error.what()) != source_error.what())
        console_.log(LogLevel::kError, source_error.what());
      throw;
    }
    throw;
  }
  pipeline_->finish();
}

bool Runner::stop() {
  const std::scoped_lock lock(mutex_);
  summary_.interrupted = true;
  if (pipeline_ != nullptr) source_->stop();
  return started_ != std::chrono::steady_clock::time_point{};
}

void Runner::cancel() {
  const std::scoped_lock lock(mutex_);
  if (pipeline_ != nullptr) pipeline_->cancel();
}

Summary Runner::summary() {
  const std::scoped_lock lock(mutex_);
  if (pipeline_ != nullptr) update_summary();
  return summary_;
}

std::shared_ptr<sources::Source> Runner::source() {
  const std::scoped_lock lock(mutex_);
  return source_;
}

void Runner::update_summary() {
  summary_.stats = pipeline_->stats();
  summary_.counters = pipeline_->counters();
  summary_.elapsed = std::chrono::steady_clock::now() - started_;
}

}  // namespace starsink::cli
