#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/date_time.h"
#include "base/relaxed_counter.h"
#include "change/change_sink.h"
#include "change/declared_columns.h"
#include "config/settings.h"
#include "starsink/hooks.h"
#include "starsink/writer.h"

// What a source and the pipeline know of each other. A source writes changes to change sinks, and owns resuming: it
// claims its partitions, finds its place from their stored positions, and acknowledges upstream what is visible.

namespace starsink::sources {

class Inspection;

/// What a source has read for one subtask, for the metrics. Each has its own cache line.
struct alignas(64) RecordCounters {
  RelaxedCounter records;
  RelaxedCounter bytes;
};

/// The pipeline, as a source sees it. `open` follows the threading rule of ChangeSink; the rest is thread-safe.
class SourceContext {
 public:
  virtual ~SourceContext() = default;

  [[nodiscard]] virtual const config::Settings& settings() const = 0;
  /// The number of subtasks.
  [[nodiscard]] virtual size_t parallelism() const = 0;
  /// The same partition gets the same subtask every time.
  [[nodiscard]] virtual size_t subtask_for(std::string_view partition) = 0;

  /// Only one sink at a time may write to a partition. Destroy all sinks before `Source::run` returns.
  virtual std::unique_ptr<ChangeSink> open(ChangeSinkOptions options) = 0;
  /// For claiming and releasing partitions, flushing and checking for failure. Rows go through a change sink.
  virtual Writer& writer(size_t subtask) = 0;
  /// Returns a pipeline of one subtask that knows what this one has learnt, and changes nothing on the server. It has
  /// the server check each transaction's rows, which works only for tables that it has not pretended to change.
  virtual std::unique_ptr<SourceContext> rehearsal() = 0;
  /// Whether some subtask is retrying after a server failure. It takes locks, so do not call it for every record.
  [[nodiscard]] virtual bool retrying() const = 0;

  virtual void log(LogLevel level, std::string_view message) = 0;
  /// Logs a warning, unless the same one has been logged before.
  virtual void warn_once(const std::string& message) = 0;
  virtual DeclaredColumns& declared_columns() = 0;
  virtual RecordCounters& record_counters(size_t subtask) = 0;
  /// For /readyz: the source has opened its input, is listening, or has joined its group.
  virtual void set_ready(bool ready) = 0;
  /// How far a partition is behind, in `Connector::lag_unit`. Nullopt removes the gauge.
  virtual void set_lag(const std::string& partition, std::optional<uint64_t> lag) = 0;

  // A source whose records have times calls one of the next two now and then, for the lag in seconds.

  /// For a source that learns what is stored: when its oldest change that is not stored was made, if there is one.
  virtual void set_oldest_unstored(std::optional<UtcTime> made) = 0;
  /// For any other: when the change that it is about to write was made, or nullopt once it has written all it has.
  virtual void note_reading(std::optional<UtcTime> made) = 0;

  /// An idle source calls this now and then, so that a failed subtask ends the run.
  void throw_if_failed() {
    for (size_t subtask = 0; subtask < parallelism(); ++subtask) writer(subtask).throw_if_failed();
  }

  /// Set for the dry run of `check`, before the source runs.
  Inspection* inspection = nullptr;
};

/// New secrets and certificates that a source has read and checked, but does not use yet.
struct Reload {
  std::function<void()> apply;              ///< Optional. It does not fail.
  std::vector<std::string> need_a_restart;  ///< What has changed in files that the source cannot read again.
};

/// A source outlives its pipeline, so its completions may refer to it.
class Source {
 public:
  virtual ~Source() = default;

  /// Reads until the input ends, `stop` is called, or an Error is thrown. The caller then commits every transaction
  /// that has ended. A source that must know the outcome, to reply or to commit offsets, flushes the writers itself.
  /// Any other exception is a bug, which no thread of a source may catch: it ends the process with exit code 70.
  virtual void run(SourceContext& context) = 0;
  /// Makes `run` return soon, even if it has not started yet. Any thread may call it, more than once.
  virtual void stop() = 0;
  /// Reads what SIGHUP reloads, or throws an Error and changes nothing. `settings` differ from the source's own only in
  /// options that reload. One other thread may call it, and the result's `apply`, before, during or after `run`.
  virtual Reload prepare_reload(const config::Settings& /*settings*/) { return {}; }
};

inline bool is_exactly_once(const config::Settings& settings) {
  return settings.sink.semantic == Semantic::kExactlyOnce;
}

}  // namespace starsink::sources
