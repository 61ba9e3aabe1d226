#include "cli/monitor/metrics.h"

#include <prometheus/text_serializer.h>
#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "cli/monitor/health.h"
#include "sources/connector.h"

namespace starsink::cli {
namespace {

using prometheus::MetricType;

constexpr size_t kMaxLabelBytes = 4096;
constexpr size_t kMaxRefusedTables = 200;

double in_seconds(std::chrono::duration<double> duration) { return duration.count(); }

/// Collects the metric families of one scrape.
class Scrape {
 public:
  /// Starts a family: a counter if its name ends in _total, else a gauge.
  Scrape& family(const std::string& name, const char* help) {
    families.push_back({name, help, name.ends_with("_total") ? MetricType::Counter : MetricType::Gauge, {}});
    return *this;
  }

  template <typename Number>
  void add(Number value, const char* label = nullptr, std::string_view label_value = {}) {
    prometheus::ClientMetric& metric = families.back().metric.emplace_back();
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
    if (label != nullptr) metric.label.push_back({label, printable(label_value, kMaxLabelBytes)});
  }

  std::vector<prometheus::MetricFamily> families;
};

void scrape_health(Scrape& scrape, const pipeline::Pipeline& pipeline, const Stats& stats) {
  scrape.family("starsink_last_commit_timestamp_seconds", "When the last label became visible; 0 before the first.")
      .add(stats.last_commit ? in_seconds(stats.last_commit->time_since_epoch()) : 0);
  scrape.family("starsink_oldest_unstored_row_age_seconds", "How long the oldest row that is not stored has waited.")
      .add(in_seconds(stats.oldest_row_age));
  scrape.family("starsink_stalled_request_age_seconds", "How long the oldest stalled request has waited; 0 if none.")
      .add(stats.stalled.empty() ? 0 : in_seconds(std::chrono::steady_clock::now() - stats.stalled.front().sent));
  scrape.family("starsink_table_parked", "1 for each table that is parked.");
  for (const ParkedTable& parked : stats.parked) scrape.add(1, "table", parked.table.text());
  if (const auto lag = pipeline.time_lag()) {
    scrape.family("starsink_source_lag_seconds", "The age of the oldest change that is not stored, by its source time.")
        .add(in_seconds(*lag));
  }
}

void scrape_sink(Scrape& scrape, const pipeline::Pipeline& pipeline, Stats stats) {
  const auto per_table = [&](const char* name, const char* help, uint64_t Stats::Table::* field) {
    scrape.family(name, help);
    for (const auto& [table, totals] : stats.tables) scrape.add(totals.*field, "table", table);
  };
  per_table("starsink_rows_total", "Rows committed.", &Stats::Table::rows);
  per_table("starsink_sent_rows_total", "Rows committed, after keeping one row per key.", &Stats::Table::rows_sent);
  per_table("starsink_sent_bytes_total", "Bytes of the rows committed.", &Stats::Table::bytes);
  scrape.family("starsink_commits_total", "Labels that became visible.").add(stats.commits);

  // Each cause is exported from the start, because Prometheus sees no increase in a counter that first appears at 1.
  for (const char* cause : {"network", "server", "busy", "timeout", "unconfirmed"}) stats.retries.try_emplace(cause);
  scrape.family("starsink_retries_total", "Failed attempts that were tried again.");
  for (const auto& [cause, count] : stats.retries) scrape.add(count, "cause", cause);
  scrape.family("starsink_retrying", "1 while a subtask waits out a failure.").add(stats.retrying);

  const Config& config = pipeline.settings().sink;
  scrape.family("starsink_buffer_used_bytes", "Bytes in the buffers of all subtasks.").add(stats.buffered_bytes);
  scrape.family("starsink_buffer_capacity_bytes", "The size of those buffers.")
      .add(config.buffer_size * config.parallelism);
  scrape.family("starsink_spilled_bytes_total", "Bytes of open transactions moved to disk.").add(stats.spilled_bytes);
  scrape.family("starsink_rejected_transactions_total", "Source transactions that the sink refused for a bad row.")
      .add(stats.rejected_transactions);
}

void scrape_source(Scrape& scrape, const pipeline::Pipeline& pipeline) {
  const pipeline::Counters counters = pipeline.counters();
  scrape.family("starsink_source_records_total", "Records read.").add(counters.records);
  scrape.family("starsink_source_bytes_total", "Bytes of the records read.").add(counters.record_bytes);
  scrape.family("starsink_skipped_changes_total", "Changes that an earlier run stored.").add(counters.skipped_changes);
  scrape.family("starsink_ignored_deletes_total", "Deletes dropped by deletes: ignore.").add(counters.ignored_deletes);
  scrape.family("starsink_dead_letters_total", "Source transactions in the dead-letter file.")
      .add(counters.dead_letters);
  scrape.family("starsink_invalid_dates_total", "Dates that StarRocks cannot hold.");
  scrape.add(counters.zero_dates, "kind", "zero");
  scrape.add(counters.infinite_dates, "kind", "infinite");
  scrape.family("starsink_fitted_values_total", "Values that were changed to fit their columns.");
  scrape.add(counters.rounded_values, "kind", "rounded");
  scrape.add(counters.cut_values, "kind", "cut");

  const std::string unit(sources::connector_for(pipeline.settings().source).lag_unit);
  scrape.family("starsink_source_lag_" + unit, "How far a partition of the source is behind.");
  for (const auto& [partition, lag] : pipeline.lag()) scrape.add(lag, "partition", partition);
}

void scrape_process(Scrape& scrape) {
  scrape.family("process_cpu_seconds_total", "User and system CPU time.")
      .add(static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  if (long pages = 0; std::ifstream("/proc/self/statm") >> pages >> pages) {
    scrape.family("process_resident_memory_bytes", "Resident memory.").add(pages * sysconf(_SC_PAGESIZE));
  }
  std::error_code error;
  const std::filesystem::directory_iterator descriptors("/proc/self/fd", error);
  if (!error) scrape.family("process_open_fds", "Open file descriptors.").add(std::distance(descriptors, {}) - 1);
}

}  // namespace

Metrics::Metrics()
    : commit_durations_(prometheus::BuildHistogram()
                            .Name("starsink_commit_duration_seconds")
                            .Help("From a batch's first attempt until it is visible.")
                            .Register(registry_)
                            .Add({}, std::vector{0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 120.0})),
      replies_(prometheus::BuildCounter()
                   .Name("starsink_http_requests_total")
                   .Help("Replies to /v1/events.")
                   .Register(registry_)),
      refusals_(prometheus::BuildCounter()
                    .Name("starsink_http_refused_requests_total")
                    .Help("Replies to /v1/events that report a failure.")
                    .Register(registry_)) {}

void Metrics::count_commit(const CommitReport& report) { commit_durations_.Observe(in_seconds(report.latency)); }

void Metrics::count_reply(const sources::http::Reply& reply) {
  const std::string code = std::to_string(reply.status);
  replies_.Add({{"code", code}}).Increment();
  if (!reply.reason.empty()) refusals_.Add({{"code", code}, {"table", table_label(reply.table)}}).Increment();
}

std::string Metrics::table_label(const std::string& table) {
  if (table.empty()) return "(none)";
  std::string label = printable(table, kMaxLabelBytes);
  const std::lock_guard lock(mutex_);
  if (refused_tables_.size() < kMaxRefusedTables) refused_tables_.insert(label);
  return refused_tables_.contains(label) ? label : "(other)";
}

std::string Metrics::text(const pipeline::Pipeline* pipeline) const {
  Scrape scrape{registry_.Collect()};
  const Stats stats = pipeline != nullptr ? pipeline->stats() : Stats();
  scrape.family("starsink_ready", "1 while /readyz succeeds.")
      .add(pipeline != nullptr && reasons_not_ready(*pipeline, stats).empty());
  if (pipeline != nullptr) {
    scrape_health(scrape, *pipeline, stats);
    scrape_sink(scrape, *pipeline, stats);
    scrape_source(scrape, *pipeline);
  }
  scrape_process(scrape);
  return prometheus::TextSerializer().Serialize(scrape.families);
}

}  // namespace starsink::cli
