#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "config/settings.h"
#include "sources/source.h"
#include "starsink/hooks.h"
#include "starsink/sink.h"

namespace starsink::pipeline {

/// Totals since the start, beside the sink's own.
struct Counters {
  uint64_t records = 0;
  uint64_t record_bytes = 0;
  uint64_t skipped_changes = 0;  ///< Stored by an earlier run, under exactly-once.
  uint64_t ignored_deletes = 0;
  uint64_t dead_letters = 0;  ///< Source transactions.
  uint64_t zero_dates = 0;
  uint64_t infinite_dates = 0;
};

/// Everything between a source and the server: decoding, routing, schema changes, bad rows, and the sink itself.
///
///     Pipeline pipeline(settings, hooks);
///     source.run(pipeline);  // if this throws, call finish all the same: whole transactions before the error commit
///     pipeline.finish();
///
/// Safe from any thread, but for `finish`.
class Pipeline final : public sources::Host {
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

  [[nodiscard]] const config::Settings& settings() const;
  [[nodiscard]] Stats stats() const;
  [[nodiscard]] Counters counters() const;
  /// What the source last gave to `set_ready` and `set_lag`.
  [[nodiscard]] bool ready() const;
  [[nodiscard]] std::map<std::string, uint64_t> lag() const;

  [[nodiscard]] size_t lane_count() const override;
  sources::Lane& lane(size_t index) override;
  [[nodiscard]] size_t lane_index(std::string_view partition) override;
  [[nodiscard]] bool retrying() const override;
  void log(LogLevel level, std::string_view message) override;
  void set_ready(bool ready) override;
  void set_lag(const std::string& partition, std::optional<uint64_t> lag) override;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace starsink::pipeline
