#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "config/settings.h"
#include "pipeline/pipeline.h"
#include "sources/http/message.h"
#include "starsink/hooks.h"

namespace starsink::cli {

/// /healthz, /readyz and /metrics; see docs/operating.md. Safe from any thread.
///
///     Monitor monitor(settings, log);
///     hooks.on_commit = [&](const CommitReport& report) { monitor.on_commit(report); };
///     pipeline::Pipeline pipeline(settings, hooks);
///     const auto watch = monitor.watch(pipeline);
class Monitor {
 public:
  /// While it lasts, the monitor reports on a pipeline.
  using Watch = std::unique_ptr<Monitor, void (*)(Monitor*)>;

  /// Serves on `pipeline.metrics.listen`, if that is set. Throws kConfig if it cannot listen there.
  Monitor(const config::Settings& settings, const std::function<void(LogLevel, std::string_view)>& log);
  ~Monitor();

  [[nodiscard]] Watch watch(const pipeline::Pipeline& pipeline);
  void on_commit(const CommitReport& report);
  /// For the HTTP source, which serves the same pages on its own port.
  [[nodiscard]] sources::http::Monitoring monitoring();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace starsink::cli
