#include "cli/selftest/report.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "cli/console.h"

namespace starsink::cli::selftest {
namespace {

const char* status_word(Status status) {
  return status == Status::kOk ? "ok" : status == Status::kFailed ? "failed" : "skipped";
}

std::vector<std::string> modes_tried(const Report& report) {
  std::vector<std::string> modes;
  for (const std::string mode : {kPerTableMode, kMultiTableMode, "exactly-once"}) {
    const auto tried = [&](const CheckResult& result) {
      return result.status != Status::kSkipped && (result.mode == mode || result.name == mode);
    };
    if (std::ranges::any_of(report.results, tried)) modes.push_back(mode);
  }
  return modes;
}

std::string json_or_null(const std::string& text) { return text.empty() ? "null" : json_string(text); }

}  // namespace

size_t Report::count(Status status) const {
  return static_cast<size_t>(std::ranges::count(results, status, &CheckResult::status));
}

std::string result_line(const CheckResult& result) {
  return fmt::format("{:<7}  {}{}{}\n", result.status == Status::kFailed ? "FAILED" : status_word(result.status),
                     result.name, result.mode.empty() ? "" : fmt::format(" ({})", result.mode),
                     result.detail.empty() ? "" : ": " + result.detail);
}

std::string report_text(const Report& report) {
  const std::string assumed = report.assumed_version.empty() ? "" : ", taken for " + report.assumed_version;
  std::string text = "\nReport. It names no host, account or database, so it can go into a bug report.\n";
  TextRows rows{{"starsink:", STARSINK_VERSION},
                {"server:", report.server_version + assumed},
                {"pipeline:", report.pipeline_mode},
                {"modes tried:", join(modes_tried(report), ", ")},
                {"results:", fmt::format("{} ok, {} failed, {} skipped, in {:.1f} s{}", report.count(Status::kOk),
                                         report.count(Status::kFailed), report.count(Status::kSkipped), report.seconds,
                                         report.complete ? "" : "; it stopped early")}};
  if (!report.warning.empty()) rows.push_back({"warning:", report.warning});
  text += aligned(rows);
  for (const auto& result : report.results) {
    if (result.status == Status::kFailed) text += "  " + result_line(result);
  }
  return text;
}

std::string report_json(const Report& report) {
  std::vector<std::string> modes;
  for (const auto& mode : modes_tried(report)) modes.push_back(json_string(mode));
  std::vector<std::string> checks;
  for (const auto& result : report.results) {
    checks.push_back(fmt::format(R"({{"name":{},"mode":{},"status":"{}","detail":{}}})", json_string(result.name),
                                 json_or_null(result.mode), status_word(result.status), json_or_null(result.detail)));
  }
  return fmt::format(
      R"({{"ok":{},"complete":{},"starsink_version":"{}","server_version":{},"assumed_version":{},"pipeline_mode":{},)"
      R"("warning":{},"modes_tried":[{}],"passed":{},"failed":{},"skipped":{},"seconds":{:.1f},"checks":[{}]}})"
      "\n",
      report.passed(), report.complete, STARSINK_VERSION, json_string(report.server_version),
      json_or_null(report.assumed_version), json_string(report.pipeline_mode), json_or_null(report.warning),
      join(modes, ","), report.count(Status::kOk), report.count(Status::kFailed), report.count(Status::kSkipped),
      report.seconds, join(checks, ","));
}

}  // namespace starsink::cli::selftest
