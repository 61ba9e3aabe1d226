#include "cli/bench/report.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/console.h"

namespace starsink::cli {
namespace {

std::string mode_json(const BenchResult& result) {
  if (!result.left_out.empty()) return fmt::format(R"({{"left_out":{}}})", json_string(result.left_out));
  return fmt::format(R"({{"rows":{},"bytes":{},"seconds":{:.3f},"rows_per_second":{:.0f},"mb_per_second":{:.3f},)"
                     R"("labels":{},"commit_ms":{{"p50":{:.3f},"p95":{:.3f},"p99":{:.3f}}},"cpu_seconds":{:.3f},)"
                     R"("peak_mb":{:.1f}}})",
                     result.rows, result.bytes, result.seconds, result.rows_per_second(), result.mb_per_second(),
                     result.commit_ms.size(), result.commit(0.5), result.commit(0.95), result.commit(0.99),
                     result.cpu_seconds, result.peak_mb());
}

}  // namespace

std::string bench_text(const std::vector<BenchResult>& results, bool sandbox) {
  TextRows rows{{"MODE", "ROWS", "ROWS/S", "MB/S", "LABELS", "P50 MS", "P95 MS", "P99 MS", "CPU S", "PEAK MB"}};
  std::string notes = "The percentiles are of commit latency: from a label's first request until it is visible.\n";
  const auto fixed = [](double value, int digits) { return fmt::format("{:.{}f}", value, digits); };
  for (const auto& result : results) {
    if (!result.left_out.empty()) {
      notes += fmt::format("The shared label is left out: {}\n", result.left_out);
      continue;
    }
    rows.push_back({result.shared_label ? "shared label" : "label per table", std::to_string(result.rows),
                    fixed(result.rows_per_second(), 0), fixed(result.mb_per_second(), 1),
                    std::to_string(result.commit_ms.size()), fixed(result.commit(0.5), 1),
                    fixed(result.commit(0.95), 1), fixed(result.commit(0.99), 1), fixed(result.cpu_seconds, 2),
                    fixed(result.peak_mb(), 0)});
  }
  if (sandbox)
    notes += "The sandbox is not StarRocks. It discards the rows, and its CPU and memory are counted here.\n";
  return aligned(rows) + notes;
}

std::string bench_json(const std::vector<BenchResult>& results, bool sandbox) {
  return fmt::format("{{\"sandbox\":{},\"label_per_table\":{},\"shared_label\":{}}}\n", sandbox,
                     mode_json(results.at(0)), mode_json(results.at(1)));
}

}  // namespace starsink::cli
