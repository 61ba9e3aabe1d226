#include "config/options/fields.h"

namespace starsink::config {

void add_pipeline_groups(Settings& settings, OptionGroups& groups) {
  using namespace fields;
  PipelineSettings& p = settings.pipeline;

  groups.push_back({.block = "pipeline", .title = "The job", .library = true});
  groups.back().options = {
      {"name", text(settings.sink.job_name), "Identifies the job across restarts."},
      {"parallelism", count(settings.sink.parallelism, 1, 1024), "The number of subtasks. Each commits on its own."},
      {"local-time-zone", text(settings.sink.time_zone),
       "The time zone that starsink converts instants to, such as `Europe/Berlin` or `GMT-08:00`. starsink never uses "
       "the host's time zone."},
  };

  groups.push_back({.block = "pipeline", .title = "Running the job"});
  groups.back().options = {
      {"schema.change.behavior",
       choice(p.schema_change_behavior, {"exception", "evolve", "try_evolve", "lenient", "ignore", "follow"}),
       "What starsink does to the target when a source table's schema changes; see docs/schema-changes.md."},
      {"skip-statements", list(p.skip_statements),
       "The ids of source statements that do not stop the run. Each stop at a statement prints its id; see "
       "docs/statements.md."},
      {"route-mode", choice(p.route_mode, {"ALL_MATCH", "FIRST_MATCH"}),
       "Whether a row goes to the target of every matching `route` rule, or only to that of the first."},
      {"dead-letter", path(p.dead_letter),
       "A file that receives each source transaction with a bad row. If unset, a bad row parks its table or "
       "stops the run; see `on-table-error`."},
      {"dead-letter.scope", choice(p.dead_letter_scope, {"transaction", "row"}),
       "Whether a bad row takes its source transaction to the dead-letter file, or goes alone while the rest is "
       "stored."},
      {"on-table-error", choice(p.on_table_error, {"park", "stop"}),
       "Whether trouble with one table parks that table while the others go on, or stops the run. The default is "
       "`park` "
       "in per-table mode, and `stop` in multi-table mode; see docs/operating.md."},
      {"log.format", choice(p.log_format, {"text", "json"}), "The format of the log, which goes to stderr."},
      {"log.level", reloaded(choice(p.log_level, {"debug", "info", "warning", "error"})),
       "The lowest level that is logged."},
      {"metrics.listen", address(p.metrics_listen),
       "The address that serves `/healthz`, `/readyz`, `/metrics` and `/status`. It works with every source."},
      {"shutdown.timeout", duration(p.shutdown_timeout),
       "How long starsink may take to commit its buffered rows after SIGTERM or SIGINT."},
      {"max-line-size", size(p.max_line_size, 1024, size_t{2} << 30), "The size limit for one line or record."},
      {"max-nesting", count(p.max_nesting, 8, 1024), "The limit on the nesting depth of JSON."},
      {"max-tables", count(p.max_tables, 1, 1'000'000), "The limit on target tables in one run."},
  };
}

OptionGroup add_route(Settings& settings) {
  using namespace fields;
  Route& r = settings.routes.emplace_back();
  OptionGroup group{.block = "route", .title = "A rule"};
  group.options = {
      {"source-table", patterns(r.source_table), "Required. The source tables that this rule matches."},
      {"sink-table", text(r.sink_table),
       "Required. The target, as `database.table`. `$1` or `${name}` inserts a capture group of the pattern."},
      {"replace-symbol", text(r.replace_symbol),
       "A placeholder in `sink-table`, such as `<>`, that starsink replaces by the source table's name. If it is set, "
       "`$1` is ordinary text."},
      {"description", text(r.description), "A comment, which starsink ignores."},
  };
  return group;
}

OptionGroup add_table_entry(Settings& settings) {
  using namespace fields;
  TableSettings& t = settings.sink.tables.emplace_back();
  PipelineTableSettings& p = settings.tables.emplace_back();
  OptionGroup group{.block = "tables", .title = "An entry"};
  group.options = {
      {"name", comma_list(t.name),
       "Required. The target table as `database.table`, or patterns that match target tables."},
      {"primary-key", list(p.primary_key),
       "The primary key, if starsink creates the table. It overrides the source's key."},
      {"source-key", list(p.source_key),
       "The columns that tell the source's rows apart. It replaces the key that the records state, if they state one."},
      {"disjoint-keys", flag(p.disjoint_keys),
       "States that the source tables that write to this table never use the same key."},
      {"deletes", choice(p.deletes, {"apply", "ignore"}),
       "Whether starsink applies or skips deletes. The default is `apply`."},
      {"append-only", flag(p.append_only), "Lets starsink create the table without a key, and infer its column types."},
      {"source-types", map(p.source_types, Keys::kLowerCase),
       "Maps a column to the encoding of its values, where the format does not give one. Examples are `epoch-millis`, "
       "`epoch-days` and `decimal-base64(4)`; see docs/formats.md."},
      {"column-types", map(p.column_types, Keys::kLowerCase),
       "Maps a column to the StarRocks type that it gets if starsink creates or adds it, such as `total: "
       "\"DECIMAL(18,2)\"`. "
       "starsink never changes the type of such a column."},
      {"lossy-columns", list(p.lossy_columns),
       "starsink rounds or cuts the values of these columns to fit, and counts them. Otherwise they are bad rows."},
      {"renamed-columns", map(p.renamed_columns, Keys::kLowerCase),
       "Maps a column's old name to its new one, for a rename that the stream does not state. starsink renames the "
       "target's column when a row has the new name, and loads older rows into it."},
      {"dropped-columns", list(p.dropped_columns),
       "The columns that the source has dropped, and not renamed. starsink may drop them from the target with their "
       "values."},
      {"include-columns", list(t.include_columns), "If set, starsink loads only these columns."},
      {"exclude-columns", list(t.exclude_columns),
       "starsink drops these columns from rows, and never creates or adds them. The lists of all matching entries "
       "count; see docs/bad-rows.md."},
      {"partial-update", flag(t.partial_update), "Columns that an upsert omits keep their stored values."},
      {"merge-condition", text(t.merge_condition),
       "Names a column. StarRocks applies a row only if its value there is at least the stored value."},
      {"load-expressions", map(t.load_expressions, Keys::kLowerCase),
       "Maps a column to an SQL expression that computes it from a row's fields, such as `visitors: to_bitmap(uid)`; "
       "see docs/formats.md."},
      {"partition-by", comma_list(t.partition_by),
       "The partitioning, if starsink creates the table: column names, or an expression such as `date_trunc('day', "
       "created)`."},
      {"order-by", list(t.order_by), "The sort key, if starsink creates the table."},
  };
  return group;
}

}  // namespace starsink::config
