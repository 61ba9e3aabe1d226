#pragma once

#include <memory>
#include <string>

#include "pipeline/pipeline.h"
#include "starsink/hooks.h"

namespace starsink::cli {

/// The /metrics page. Most figures are read from the pipeline at each scrape, so rows pay nothing for them. Safe from
/// any thread.
class Metrics {
 public:
  Metrics();
  ~Metrics();

  void count_commit(const CommitReport& report);
  void count_reply(int status);
  /// Prometheus' text format. `pipeline` is null while there is none.
  [[nodiscard]] std::string text(const pipeline::Pipeline* pipeline) const;

 private:
  struct Events;
  std::unique_ptr<Events> events_;
};

}  // namespace starsink::cli
