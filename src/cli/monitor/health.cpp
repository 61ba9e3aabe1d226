#include "cli/monitor/health.h"

#include <cctz/time_zone.h>
#include <fmt/format.h>

#include <filesystem>
#include <system_error>

#include "base/json_cursor.h"
#include "base/stable_hash.h"
#include "base/text.h"

namespace starsink::cli {
namespace {

constexpr const char* kNotReading = "the source is starting or stopping, or cannot reach its brokers";
constexpr size_t kMaxParkedReasonBytes = 2000;
/// Keeps the page well below the megabyte that `starsink status` reads. The metrics list every table.
constexpr size_t kMaxParkedListed = 50;

std::string string_or_null(const std::string& text) { return text.empty() ? "null" : json_string(text); }
std::string text_if_string(std::string_view token) { return is_string(token) ? text_of(token) : ""; }

std::string stall_reason(const std::vector<StalledRequest>& stalled) {
  const auto waited = std::chrono::floor<std::chrono::seconds>(std::chrono::steady_clock::now() - stalled.front().sent);
  return fmt::format("StarRocks has not answered for {} s: {}{}", waited.count(), stalled.front().description,
                     stalled.size() > 1 ? fmt::format("; {} requests are stalled in all", stalled.size()) : "");
}

}  // namespace

std::vector<std::string> reasons_not_ready(const pipeline::Pipeline& pipeline, const Stats& stats) {
  std::vector<std::string> reasons;
  if (!stats.stalled.empty()) reasons.push_back(stall_reason(stats.stalled));
  if (stats.retrying) reasons.emplace_back("StarRocks is out of reach or failing");
  for (size_t i = 0; i < stats.parked.size() && i < kMaxParkedListed; ++i)
    reasons.push_back(fmt::format("table {} is parked", printable(stats.parked[i].table.text())));
  if (stats.parked.size() > kMaxParkedListed)
    reasons.push_back(fmt::format("{} tables are parked in all", stats.parked.size()));
  if (!pipeline.ready()) reasons.emplace_back(kNotReading);
  return reasons;
}

Health Health::of(const pipeline::Pipeline* pipeline, bool with_reasons) {
  using Seconds = std::chrono::duration<double>;
  if (pipeline == nullptr) return {.problems = {kNotReading}};
  const Stats stats = pipeline->stats();
  Health health{.problems = reasons_not_ready(*pipeline, stats),
                .oldest_row_age_seconds = Seconds(stats.oldest_row_age).count()};
  if (stats.last_commit) health.last_commit = utc_text(std::chrono::floor<std::chrono::seconds>(*stats.last_commit));
  if (const auto lag = pipeline->time_lag()) health.lag_seconds = Seconds(*lag).count();
  for (const ParkedTable& parked : stats.parked) {
    if (health.parked.size() == kMaxParkedListed) break;
    health.parked.push_back({printable(parked.table.text()), utc_text(parked.since),
                             with_reasons ? printable(parked.reason, kMaxParkedReasonBytes) : ""});
  }
  return health;
}

std::string Health::json_members() const {
  std::vector<std::string> quoted_problems, tables;
  for (const std::string& problem : problems) quoted_problems.push_back(json_string(problem));
  for (const auto& [table, since, reason] : parked) {
    tables.push_back(fmt::format(R"({{"table":{},"since":{},"reason":{}}})", json_string(table), json_string(since),
                                 string_or_null(reason)));
  }
  return fmt::format(
      R"("ready":{},"problems":[{}],"last_commit":{},"oldest_unstored_row_age_seconds":{:.3f},"lag_seconds":{},)"
      R"("parked":[{}])",
      problems.empty(), join(quoted_problems, ","), string_or_null(last_commit), oldest_row_age_seconds,
      lag_seconds ? fmt::format("{:.3f}", *lag_seconds) : "null", join(tables, ","));
}

Health Health::parse(std::string_view json) {
  std::string_view problems, last_commit, age, lag, parked;
  JsonCursor(json).read_object({{"problems", &problems},
                                {"last_commit", &last_commit},
                                {"oldest_unstored_row_age_seconds", &age},
                                {"lag_seconds", &lag},
                                {"parked", &parked}});
  Health health{.last_commit = text_if_string(last_commit),
                .oldest_row_age_seconds = parse_number<double>(age).value_or(0),
                .lag_seconds = parse_number<double>(lag)};
  JsonCursor list(problems);
  list.array([&] { health.problems.push_back(text_of(list.string())); });
  JsonCursor tables(parked);
  tables.array([&] {
    std::string_view table, since, reason;
    tables.read_object({{"table", &table}, {"since", &since}, {"reason", &reason}});
    health.parked.push_back({text_if_string(table), text_if_string(since), text_if_string(reason)});
  });
  return health;
}

std::string job_identity(const config::Settings& settings) {
  const Config& sink = settings.sink;
  std::error_code ignored;
  // Links are not followed, because an update of a Kubernetes ConfigMap changes their targets.
  const std::string file =
      sink.job_name.empty() ? std::filesystem::absolute(settings.file, ignored).lexically_normal().string() : "";
  const std::string server = sink.jdbc_url.substr(0, sink.jdbc_url.find('?'));
  return fmt::format(
      "{:016x}", stable_hash(join({sink.job_name, file, server, sink.database, sink.dry_run ? "dry run" : ""}, "\n")));
}

std::string utc_text(std::chrono::sys_seconds time) {
  return cctz::format("%Y-%m-%dT%H:%M:%SZ", time, cctz::utc_time_zone());
}

}  // namespace starsink::cli
