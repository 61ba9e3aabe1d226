#pragma once

#include <prometheus/counter.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>

#include <mutex>
#include <set>
#include <string>

#include "pipeline/pipeline.h"
#include "sources/http/message.h"
#include "starsink/hooks.h"

namespace starsink::cli {

/// The /metrics page. Most figures are read from the pipeline at each scrape, so they cost nothing per row. It is
/// thread-safe.
class Metrics {
 public:
  Metrics();

  void count_commit(const CommitReport& report);
  void count_reply(const sources::http::Reply& reply);
  /// Returns the page in Prometheus' text format. `pipeline` is null before and after the run.
  [[nodiscard]] std::string text(const pipeline::Pipeline* pipeline) const;

 private:
  /// Clients choose the names, so only the first ones get a label of their own.
  std::string table_label(const std::string& table);

  prometheus::Registry registry_;
  prometheus::Histogram& commit_durations_;
  prometheus::Family<prometheus::Counter>& replies_;
  prometheus::Family<prometheus::Counter>& refusals_;
  std::mutex mutex_;
  std::set<std::string> refused_tables_;  ///< Guarded by `mutex_`.
};

}  // namespace starsink::cli
