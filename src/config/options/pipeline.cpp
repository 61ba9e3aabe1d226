#include "config/options/fields.h"

namespace starsink::config {
namespace fields {
namespace {

std::vector<Option> job_options(Config& c) {
  return {
      {"name", text(c.job_name), "The job's identity across restarts."},
      {"parallelism", count(c.parallelism, 1, 256), "The number of subtasks. Each commits on its own."},
      {"local-time-zone", text(c.time_zone),
       "The zone that instants are converted to, such as `Europe/Berlin` or `GMT-08:00`. Never the host's."},
  };
}

std::vector<Option> run_options(PipelineSettings& p) {
  return {
      {"schema.change.behavior",
       choice(p.schema_change_behavior, {"exception", "evolve", "try_evolve", "lenient", "ignore"}),
       "What a change of a source table does to its target; see docs/schema-changes.md."},
      {"route-mode", choice(p.route_mode, {"ALL_MATCH", "FIRST_MATCH"}),
       "Whether every matching `route` rule gets a copy of a row, or only the first."},
      {"dead-letter", path(p.dead_letter),
       "A file for the source transactions that hold a bad row. Unset: a bad row stops the run."},
      {"log.format", choice(p.log_format, {"text", "json"}), "Logs go to stderr."},
      {"log.level", choice(p.log_level, {"debug", "info", "warning", "error"}), "The least level that is logged."},
      {"metrics.listen", address(p.metrics_listen), "Serves `/healthz`, `/readyz` and `/metrics`, for any source."},
      {"shutdown.timeout", duration(p.shutdown_timeout), "How long committing may take after SIGTERM or SIGINT."},
      {"max-line-size", size(p.max_line_size, 1024, size_t{2} << 30), "The longest line or record."},
      {"max-nesting", count(p.max_nesting, 8, 1024), "The deepest JSON."},
      {"max-tables", count(p.max_tables, 1, 1'000'000), "The most tables in one run."},
  };
}

std::vector<Option> route_options(Route& r) {
  return {
      {"source-table", patterns(r.source_table), "Required. The source tables of this rule."},
      {"sink-table", text(r.sink_table),
       "Required. Their target, as `database.table`. `$1` and `$2` insert the pattern's groups."},
      {"replace-symbol", text(r.replace_symbol),
       "Text in `sink-table` that stands for the source table's name. With it, `$1` is plain text."},
      {"description", text(r.description), "A note for readers."},
  };
}

std::vector<Option> table_options(TableSettings& t, PipelineTableSettings& p) {
  return {
      {"name", comma_list(t.name), "Required. A sink table as `database.table`, or patterns."},
      {"primary-key", list(p.primary_key), "The key of a table to be created, where the source gives none or another."},
      {"deletes", choice(p.deletes, {"apply", "ignore"}), "Unset: `apply`."},
      {"append-only", flag(p.append_only), "Creates a keyless table, and lets its types be inferred."},
      {"source-types", map(p.source_types, Keys::kLowerCase),
       "How a column is written where the format does not say, such as `epoch-millis`, `epoch-days` or "
       "`decimal-base64(4)`; see docs/formats.md."},
      {"renamed-columns", map(p.renamed_columns, Keys::kLowerCase),
       "A column's former name and its new one, for reading rows from before a rename again."},
      {"include-columns", list(t.include_columns), "If given, other columns are dropped."},
      {"exclude-columns", list(t.exclude_columns), "Dropped from rows, and never created or added."},
      {"partial-update", flag(t.partial_update), "Columns that an upsert leaves out keep their stored values."},
      {"merge-condition", text(t.merge_condition), "A row applies only if this column is at least the stored value."},
      {"load-expressions", map(t.load_expressions, Keys::kLowerCase),
       "A column, and the SQL that computes it from a row's fields, such as `visitors: to_bitmap(uid)`; see "
       "docs/formats.md."},
      {"partition-by", comma_list(t.partition_by), "For creation: `date_trunc('day', created)`, or columns."},
      {"order-by", list(t.order_by), "For creation: the sort key."},
  };
}

}  // namespace
}  // namespace fields

OptionGroups pipeline_groups(Settings& settings) {
  return {
      {"pipeline", "The job", fields::job_options(settings.sink), {}, true},
      {"pipeline", "Running it", fields::run_options(settings.pipeline)},
  };
}

OptionGroup route_group(Route& route) { return {"route", "A rule", fields::route_options(route)}; }

OptionGroup table_group(TableSettings& library, PipelineTableSettings& pipeline) {
  return {"tables", "An entry", fields::table_options(library, pipeline)};
}

}  // namespace starsink::config
