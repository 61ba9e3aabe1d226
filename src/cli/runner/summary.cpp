#include "cli/runner/summary.h"

#include <fmt/format.h>

#include "base/text.h"
#include "cli/console.h"

namespace starsink::cli {
namespace {

struct Figure {
  std::string_view key;
  std::string_view words;
  uint64_t value;
};

/// The counts that the text summary shows only if they are not zero.
std::vector<Figure> occasional_figures(const Summary& summary) {
  uint64_t retries = 0;
  for (const auto& [cause, count] : summary.stats.retries) retries += count;
  uint64_t replaced = 0;  // Only rows that meet in one commit are seen to replace each other.
  for (const auto& [name, table] : summary.stats.tables) replaced += table.rows - table.rows_sent;
  const auto& counters = summary.counters;
  return {{"skipped", "Changes skipped, as already stored", counters.skipped_changes},
          {"replaced", "Rows that a later one with the same key replaced, at least", replaced},
          {"dead_letters", "Source transactions in the dead-letter file", counters.dead_letters},
          {"ignored_deletes", "Deletes ignored", counters.ignored_deletes},
          {"zero_dates", "Zero dates replaced", counters.zero_dates},
          {"infinite_dates", "Infinite dates replaced", counters.infinite_dates},
          {"rounded_values", "Values rounded", counters.rounded_values},
          {"cut_values", "Values cut", counters.cut_values},
          {"retries", "Retries", retries},
          {"spilled_bytes", "Bytes spilled to disk", summary.stats.spilled_bytes}};
}

}  // namespace

uint64_t Summary::rows() const {
  uint64_t total = 0;
  for (const auto& [name, table] : stats.tables) total += table.rows;
  return total;
}

double Summary::rows_per_second() const {
  return elapsed.count() > 0 ? static_cast<double>(rows()) / elapsed.count() : 0;
}

std::string progress_line(const Summary& summary) {
  return fmt::format("{} read, {} committed, {}, {:.0f} rows/s{}", counted(summary.counters.records, "record"),
                     counted(summary.rows(), "row"), counted(summary.stats.commits, "label"), summary.rows_per_second(),
                     summary.stats.retrying ? ", retrying" : "");
}

std::string summary_text(const Summary& summary) {
  TextRows rows;
  for (const auto& [name, table] : summary.stats.tables) rows.push_back({printable(name), counted(table.rows, "row")});
  std::string text = sql_script(summary.ddl) + aligned(rows);
  const std::string total = counted(summary.rows(), "row") + " into " + counted(rows.size(), "table");
  text += summary.dry_run ? fmt::format("Dry run: would load {}. Nothing was written.\n", total)
                          : fmt::format("Loaded {} under {} in {:.2f} s, {:.0f} rows/s.\n", total,
                                        counted(summary.stats.commits, "label"), summary.elapsed.count(),
                                        summary.rows_per_second());
  for (const auto& figure : occasional_figures(summary)) {
    if (figure.value != 0) text += fmt::format("{}: {}\n", figure.words, figure.value);
  }
  if (summary.interrupted) text += "A signal stopped the reading.\n";
  return text;
}

std::string summary_json(const Summary& summary, const std::optional<Error>& error) {
  std::vector<std::string> tables;
  for (const auto& [name, table] : summary.stats.tables) {
    tables.push_back(fmt::format(R"({}:{{"rows":{},"rows_sent":{},"bytes":{}}})", json_string(name), table.rows,
                                 table.rows_sent, table.bytes));
  }
  std::string json =
      fmt::format(R"({{"rows":{},"labels":{},"seconds":{:.3f},"rows_per_second":{:.0f},"tables":{{{}}},"records":{})",
                  summary.rows(), summary.stats.commits, summary.elapsed.count(), summary.rows_per_second(),
                  join(tables, ","), summary.counters.records);
  for (const auto& figure : occasional_figures(summary)) json += fmt::format(R"(,"{}":{})", figure.key, figure.value);
  if (summary.dry_run) {
    std::vector<std::string> statements;
    for (const auto& sql : summary.ddl) statements.push_back(json_string(sql));
    json += fmt::format(R"(,"dry_run":true,"ddl":[{}])", join(statements, ","));
  }
  if (summary.interrupted) json += R"(,"interrupted":true)";
  if (error) json += R"(,"error":)" + json_string(error->what());
  return json + fmt::format(",\"exit_code\":{}}}\n", error ? error->exit_code() : 0);
}

std::string sql_script(const std::vector<std::string>& statements) {
  std::string script;
  for (const auto& sql : statements) script += sql + ";\n";
  return script;
}

}  // namespace starsink::cli
