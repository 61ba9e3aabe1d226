#include <fmt/format.h>

#include "base/text.h"
#include "config/options/fields.h"
#include "starsink/error.h"

namespace starsink::config {
namespace fields {
namespace {

OptionField sink_type() {
  return choice_by_index({"starrocks"}, [](size_t) {}, [] { return 0; });
}

/// Flink's tags, in the order of SchemaChangeType.
const std::vector<std::string>& change_tags() {
  static const std::vector<std::string> tags = {"create.table",  "add.column",         "alter.column.type",
                                                "rename.column", "drop.column",        "truncate.table",
                                                "drop.table",    "alter.table.comment"};
  return tags;
}

std::set<SchemaChangeType> changes_named(std::string_view word) {
  using enum SchemaChangeType;
  static const std::vector<std::pair<std::string, std::set<SchemaChangeType>>> families = {
      {"all",
       {kCreateTable, kAddColumn, kAlterColumnType, kRenameColumn, kDropColumn, kTruncateTable, kDropTable,
        kAlterTableComment}},
      {"column", {kAddColumn, kAlterColumnType, kRenameColumn, kDropColumn}},
      {"table", {kCreateTable, kTruncateTable, kDropTable, kAlterTableComment}},
      {"create", {kCreateTable}},
      {"add", {kAddColumn}},
      {"rename", {kRenameColumn}},
      {"alter", {kAlterColumnType}},
      {"drop", {kDropColumn, kDropTable}},
  };
  std::vector<std::string> names = change_tags();
  for (const auto& family : families) names.push_back(family.first);
  const size_t index = choose(word, names);
  if (index < change_tags().size()) return {static_cast<SchemaChangeType>(index)};
  return families[index - change_tags().size()].second;
}

OptionField schema_changes(std::optional<std::set<SchemaChangeType>>& field) {
  const auto read = [&field](const OptionText& input) {
    // An empty exclude list lets TRUNCATE through, so it must be meant.
    if (!input.is_list && input.parts().empty()) throw Error(ErrorKind::kConfig, "has no value; for none, write []");
    std::set<SchemaChangeType> changes;
    for (const auto& word : input.parts()) changes.merge(changes_named(word));
    field = changes;
  };
  const auto show = [&field]() -> std::string {
    if (!field) return "";
    std::vector<std::string> tags;
    for (const auto change : *field) tags.push_back(change_tags()[static_cast<size_t>(change)]);
    return fmt::format("[{}]", join(tags, ", "));
  };
  return {"list", read, show};
}

std::vector<Option> connection_options(Config& c) {
  return {
      {"type", sink_type(), "The kind of sink."},
      {"jdbc-url", url(c.jdbc_url),
       "Required. The FEs' SQL ports: `jdbc:mysql://fe1:9030,fe2:9030`. `?useSSL=true` asks for verified TLS."},
      {"load-url", list(c.load_urls), "Required. The FEs' HTTP ports: `fe1:8030;fe2:8030`, or `https://fe1:8443`."},
      {"username", text(c.username), "Required. The StarRocks account."},
      {"password", secret(c.password), "Its password. Write `${NAME}` to take it from the environment."},
      {"password-file", path(c.password_file), "A file with the password. It is read again after a refusal."},
      {"sink.host-rewrite", map(c.host_rewrites),
       "A `host` or `host:port` that a redirect names, and the one to use instead."},
      {"sink.proxy", url(c.proxy), "A proxy for the HTTP ports. Proxy variables of the environment are ignored."},
      {"sink.tls.ca-file", path(c.tls_ca_file), "Certificates to trust instead of the system's."},
      {"sink.tls.verify", flag(c.tls_verify), "Whether TLS checks the server's certificate and name."},
  };
}

std::vector<Option> commit_options(Config& c) {
  return {
      {"sink.transaction.multi-table.enabled", flag(c.multi_table),
       "Commits all tables of a flush under one label. Needs StarRocks 4.0 and one target database."},
      {"sink.semantic", choice(c.semantic, {"at-least-once", "exactly-once"}),
       "`exactly-once` needs multi-table mode, `pipeline.name` and StarRocks 4.0.7."},
      {"sink.database", text(c.database),
       "Multi-table mode's one database, and that of any target whose name has none."},
      {"sink.transaction.multi-table.buffer-size", size(c.buffer_size),
       "The buffer of each subtask in multi-table mode. A flush starts at half of it."},
      {"sink.transaction.multi-table.max-open-tables", count(c.max_open_tables, 0, 1'000'000),
       "The most tables that all subtasks together have open on the server at once. 0 takes it from the cluster's scan "
       "threads; see docs/operating.md."},
      {"sink.transaction.multi-table.max-txn-bytes", size(c.max_transaction_bytes, 0),
       "The most row bytes in a subtask's open source transactions; more is an error. 0 leaves it to the disk."},
      {"sink.buffer-flush.max-bytes", size(c.buffer_size),
       "The buffer of each subtask when multi-table mode is off. If only one of the two is given, it serves both."},
      {"sink.buffer-flush.interval-ms", duration(c.flush_interval), "The longest that a row waits for a flush."},
      {"sink.spill-directory", path(c.spill_directory),
       "Where source transactions that outgrow the buffer wait. Unset: `$TMPDIR`, else `/var/tmp`."},
      {"sink.label-prefix", text(c.label_prefix), "The start of every label: letters, digits, `-` and `_`."},
      {"sink.properties", map(c.load_properties, Keys::kLowerCase),
       "Stream Load headers. Strict mode is on unless turned off here."},
      {"sink.compression", choice(c.compression, {"none", "lz4", "zstd"}), "Compresses request bodies."},
      {"sink.max-requests-in-flight", count(c.max_requests_in_flight, 1, 4096), "Concurrent loads of each subtask."},
      {"sink.validate-rows", flag(c.validate_rows),
       "Off, rows for keyless tables are sent unread, and only keys are checked in the others."},
      {"sink.sanitize-error-log", flag(c.sanitize_error_log), "Keeps row values out of messages and logs."},
      {"sink.assume-server-version", text(c.assume_server_version),
       "A version such as `4.0.7`, to use instead of the one that the server reports."},
  };
}

std::vector<Option> timeout_options(Config& c) {
  return {
      {"sink.connect.timeout-ms", duration(c.connect_timeout), "For opening one connection."},
      {"sink.request.timeout", duration(c.request_timeout), "For one HTTP request or query."},
      {"sink.transaction.timeout", duration(c.transaction_timeout, std::chrono::seconds{1}),
       "For a StarRocks transaction, from begin to commit."},
      {"sink.retry.timeout", duration(c.retry_timeout, Config::Duration{0}),
       "How long failures may last before the sink gives up, with exit code 69."},
      {"table.schema-change.timeout", duration(c.schema_change_timeout, std::chrono::seconds{1}),
       "For one ALTER TABLE."},
  };
}

std::vector<Option> ddl_options(Config& c) {
  return {
      {"sink.ddl.enabled", flag(c.send_ddl),
       "Off, no DDL is sent, and a missing table or column is an error that quotes the statement to run."},
      {"table.create.num-buckets", count(c.create_buckets, 0, 1 << 20),
       "BUCKETS of a new table; 0 leaves it to the server."},
      {"table.create.properties", map(c.create_properties, Keys::kLowerCase),
       "PROPERTIES of a new table, such as `replication_num`."},
  };
}

std::vector<Option> change_filter_options(PipelineSettings& p) {
  return {
      {"include.schema.changes", schema_changes(p.include_schema_changes),
       "The changes to apply; unset, all. Tags: `create.table`, `add.column`, `alter.column.type`, `rename.column`, "
       "`drop.column`, `truncate.table`, `drop.table`, `alter.table.comment`. Groups: `all`, `column`, `table`, "
       "`create`, `add`, `rename`, `alter`, `drop`."},
      {"exclude.schema.changes", schema_changes(p.exclude_schema_changes),
       "The changes to skip, even if included. Under `lenient`, any list here, even `[]`, replaces the built-in "
       "`[truncate.table, drop.table]`."},
  };
}

}  // namespace
}  // namespace fields

OptionGroups sink_groups(Settings& settings) {
  return {
      {"sink", kConnectionTitle, fields::connection_options(settings.sink), {}, true},
      {"sink", "Loading", fields::commit_options(settings.sink), {}, true},
      {"sink", "Time limits", fields::timeout_options(settings.sink), {}, true},
      {"sink", "Creating tables", fields::ddl_options(settings.sink), {}, true},
      {"sink", "Schema changes", fields::change_filter_options(settings.pipeline)},
  };
}

}  // namespace starsink::config
