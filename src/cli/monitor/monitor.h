#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "cli/monitor/metrics.h"
#include "config/settings.h"
#include "pipeline/pipeline.h"
#include "sources/http/message.h"
#include "sources/http/server.h"
#include "starsink/hooks.h"

namespace starsink::cli {

/// Serves /healthz, /readyz, /metrics and /status, as docs/monitoring.md describes. It is thread-safe.
class Monitor {
 public:
  /// Listens on `pipeline.metrics.listen` if that is set, and throws kConfig if it cannot. Uses only the `log` hook.
  Monitor(const config::Settings& settings, const Hooks& hooks);

  /// Sets the pipeline that the pages report on. Pass null before that pipeline is destroyed.
  void watch(const pipeline::Pipeline* pipeline);
  /// Returns the callbacks with which the HTTP source serves the same pages on its own port.
  [[nodiscard]] sources::http::Monitoring monitoring();

  Metrics metrics;

 private:
  std::optional<sources::http::Reply> page(const sources::http::Request& request);

  const std::string job_name_;
  const std::string identity_;
  const bool may_quote_rows_;
  std::mutex mutex_;
  const pipeline::Pipeline* pipeline_ = nullptr;
  std::optional<sources::http::Server> server_;  ///< Declared last, so that its thread ends first.
};

}  // namespace starsink::cli
