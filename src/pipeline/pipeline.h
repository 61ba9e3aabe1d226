#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/settings.h"
#include "pipeline/state/counters.h"
#include "sources/source.h"
#include "starsink/hooks.h"
#include "starsink/sink.h"

namespace starsink::pipeline {

/// Everything between a source and the server: decoding, routing, schema changes, bad rows, and the sink itself.
///
///     Pipeline pipeline(settings, hooks);
///     source.run(pipeline);  // if this throws, call finish all the same: whole transactions before the error commit
///     pipeline.finish();
///
/// Safe from any thread, but for `finish`.
class Pipeline final : public sources::SourceContext {
 public:
  /// Opens the sink, and throws what Sink::open does. Of the hooks, give `log`, `on_commit` and `on_ddl`; the others
  /// are the pipeline's own.
  Pipeline(config::Settings settings, const Hooks& hooks);
  /// Cancels the sink, unless it has finished.
  ~Pipeline() override;

  /// Once the source has returned: commits every transaction that has ended, and closes the sink. Throws the reason
  /// if some are not stored.
  void finish();
  /// As Sink::cancel.
  void cancel();

  [[nodiscard]] const config::Settings& settings() const override;
  [[nodiscard]] Stats stats() const;
  [[nodiscard]] Counters counters() const;
  /// What the source last gave to `set_ready` and `set_lag`.
  [[nodiscard]] bool ready() const;
  [[nodiscard]] std::map<std::string, uint64_t> lag() const;

  [[nodiscard]] size_t parallelism() const override;
  [[nodiscard]] size_t subtask_for(std::string_view partition) override;
  std::unique_ptr<ChangeSink> open(ChangeSinkOptions options) override;
  Writer& writer(size_t subtask) override;
  sources::RecordCounters& record_counters(size_t subtask) override;
  [[nodiscard]] bool retrying() const override;
  void log(LogLevel level, std::string_view message) override;
  void warn_once(const std::string& message) override;
  void set_ready(bool ready) override;
  void set_lag(const std::string& partition, std::optional<uint64_t> lag) override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace starsink::pipeline
