#pragma once

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <string>

#include "pipeline/pipeline.h"
#include "starsink/hooks.h"

namespace starsink::cli {

/// The /metrics page. Most figures are read from the pipeline at each scrape, so they cost nothing per row. It is
/// thread-safe.
class Metrics {
 public:
  Metrics();

  void count_commit(const CommitReport& report);
  void count_reply(int status);
  /// Returns the page in Prometheus' text format. `pipeline` is null before and after the run.
  [[nodiscard]] std::string text(const pipeline::Pipeline* pipeline) const;

 private:
  prometheus::Registry registry_;
  prometheus::Histogram& commit_durations_;
  prometheus::Family<prometheus::Counter>& replies_;
};

}  // namespace starsink::cli
