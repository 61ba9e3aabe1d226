#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "pipeline/source_lag.h"
#include "pipeline/state/subtask.h"
#include "sources/source.h"
#include "starsink/sink.h"

namespace starsink::pipeline {

/// Totals since the start that the sink's `Stats` do not have.
struct Counters {
  uint64_t records = 0;
  uint64_t record_bytes = 0;
  uint64_t skipped_changes = 0;  ///< Changes that an earlier run had stored, under exactly-once.
  uint64_t ignored_deletes = 0;
  uint64_t dead_letters = 0;  ///< Source transactions that went to the dead-letter file.
  uint64_t zero_dates = 0;
  uint64_t infinite_dates = 0;
  uint64_t rounded_values = 0;  ///< In `lossy-columns`.
  uint64_t cut_values = 0;      ///< In `lossy-columns`, and times with digits past the microsecond.
};

/// Takes a source's changes to StarRocks. It routes them, follows schema changes, converts values, handles bad rows,
/// and owns the sink. Any thread may call any method except `finish`.
///
///     Pipeline pipeline(settings, hooks);
///     source.run(pipeline);  // If this throws, still call finish, to commit the transactions before the error.
///     pipeline.finish();
class Pipeline final : public sources::SourceContext {
 public:
  /// Opens the sink, and throws what Sink::open throws. The pipeline sets the hooks `on_rejected` and `describe_place`.
  Pipeline(config::Settings settings, const Hooks& hooks);
  /// Cancels the sink, which has no effect after `finish`.
  ~Pipeline() noexcept override;

  /// Call before `finish` if the source has read its whole input. Throws kBadData if that has left a table short.
  void note_end_of_input();  ///< Defined in finish.cpp.
  /// Commits every transaction that has ended, and closes the sink. Throws if some of them are not stored. Call it
  /// after the source has returned.
  void finish();  ///< Defined in finish.cpp.
  void cancel() { sink_.cancel(); }

  /// `Stats::stalled` includes the requests of rehearsals, since the source waits for those too.
  [[nodiscard]] Stats stats() const;
  [[nodiscard]] Counters counters() const;
  /// What the source last passed to `set_ready` and `set_lag`.
  [[nodiscard]] bool ready() const { return ready_; }
  [[nodiscard]] std::map<std::string, uint64_t> lag() const;
  /// See `SourceLag::at`.
  [[nodiscard]] std::optional<std::chrono::microseconds> time_lag() const;

  [[nodiscard]] const config::Settings& settings() const override { return job_.settings(); }
  [[nodiscard]] size_t parallelism() const override { return subtasks_.size(); }
  [[nodiscard]] size_t subtask_for(std::string_view partition) override;
  std::unique_ptr<ChangeSink> open(ChangeSinkOptions options) override;  ///< Defined in partition_sink.cpp.
  Writer& writer(size_t subtask) override { return sink_.writer(subtask); }
  std::unique_ptr<SourceContext> rehearsal() override;
  DeclaredColumns& declared_columns() override { return shared_->declared_columns; }
  sources::RecordCounters& record_counters(size_t subtask) override { return record_counters_.at(subtask); }
  [[nodiscard]] bool retrying() const override { return stats().retrying; }
  void log(LogLevel level, std::string_view message) override { job_.log(level, message); }
  void warn_once(const std::string& message) override { job_.warn_once(message); }
  void set_ready(bool ready) override { ready_ = ready; }
  void set_lag(const std::string& partition, std::optional<uint64_t> lag) override;
  void set_oldest_unstored(std::optional<UtcTime> made) override { time_lag_.set_oldest_unstored(made); }
  void note_reading(std::optional<UtcTime> made) override {
    time_lag_.note_reading(made, std::chrono::steady_clock::now());
  }

 private:
  /// What a rehearsal has in common with its pipeline.
  struct Shared {
    Shared(config::Settings settings, const Hooks& hooks) : job(std::move(settings), hooks.log) {}

    JobState job;
    DeclaredColumns declared_columns;
    std::mutex rehearsals_mutex;
    std::set<const Sink*> rehearsals;
  };

  /// Makes a rehearsal.
  explicit Pipeline(std::shared_ptr<Shared> shared);

  /// A moment such that all rows that were written before it are stored.
  [[nodiscard]] SourceLag::Instant stored_before() const;

  std::shared_ptr<Shared> shared_;  ///< The sink's hooks use it, so it must outlive the sink.
  JobState& job_ = shared_->job;
  Sink sink_;
  std::deque<Subtask> subtasks_;
  std::vector<sources::RecordCounters> record_counters_;  ///< One for each subtask.
  std::atomic<bool> ready_ = false;
  mutable std::mutex lag_mutex_;
  std::map<std::string, uint64_t> lag_;
  SourceLag time_lag_{[this] { return stored_before(); }};
};

}  // namespace starsink::pipeline
