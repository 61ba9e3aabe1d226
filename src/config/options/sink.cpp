#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "config/options/fields.h"
#include "starsink/error.h"

namespace starsink::config {
namespace {

OptionField sink_type() {
  const auto read = [](const OptionText& input) { fields::choose(input.scalar(), {"starrocks"}); };
  return {"starrocks", read, [] { return "starrocks"; }};
}

/// Flink CDC takes any text, but a label can hold only some characters.
OptionField label_prefix(std::string& field) {
  OptionField value = fields::text(field);
  value.read = [&field](const OptionText& input) {
    field = input.scalar();
    std::ranges::replace_if(field, [](char c) { return !is_letter(c) && !is_digit(c) && c != '-'; }, '_');
  };
  return value;
}

/// Flink CDC's names for the schema changes, in the order of SchemaChangeType.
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
  const size_t index = fields::choose(word, names);
  if (index < change_tags().size()) return {static_cast<SchemaChangeType>(index)};
  return families[index - change_tags().size()].second;
}

OptionField schema_changes(std::optional<std::set<SchemaChangeType>>& field) {
  const auto read = [&field](const OptionText& input) {
    // An empty exclude list enables TRUNCATE, so the user must write it explicitly.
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

}  // namespace

void add_sink_groups(Settings& settings, OptionGroups& groups) {
  using namespace fields;
  Config& c = settings.sink;

  groups.push_back({.block = "sink", .title = kConnectionTitle, .library = true});
  groups.back().options = {
      {"type", sink_type(), "The kind of sink."},
      {"jdbc-url", without_credentials(url(c.jdbc_url)),
       "Required. The SQL addresses of the FEs, such as `jdbc:mysql://fe1:9030,fe2:9030`. Add `?useSSL=true` for TLS "
       "with a verified certificate."},
      {"load-url", without_credentials(list(c.load_urls)),
       "Required. The HTTP addresses of the FEs, such as `fe1:8030;fe2:8030` or `https://fe1:8443`."},
      {"username", text(c.username), "Required. The StarRocks account."},
      {"password", reloaded(secret(c.password)),
       "The account's password. Write `${NAME}` to read it from the environment."},
      {"password-file", reloaded(path(c.password_file)),
       "A file that holds the password. starsink reads it again if StarRocks refuses the login."},
      {"sink.host-rewrite", map(c.host_rewrites),
       "Each key is a `host` or `host:port` that an FE redirects loads to. Its value is the address to use instead."},
      {"sink.proxy", url(c.proxy),
       "A proxy for HTTP requests. starsink ignores the proxy variables of the environment."},
      {"sink.tls.ca-file", reloaded(path(c.tls_ca_file), Reloads::kWhileSet),
       "The CA certificates to trust instead of the system's."},
      {"sink.tls.verify", flag(c.tls_verify), "Whether starsink verifies the server's certificate and host name."},
  };

  groups.push_back({.block = "sink", .title = "Loading", .library = true});
  groups.back().options = {
      {"sink.transaction.multi-table.enabled", flag(c.multi_table),
       "Commits all tables of a flush in one StarRocks transaction. It needs StarRocks 4.0, and all targets in one "
       "database."},
      {"sink.semantic", choice(c.semantic, {"at-least-once", "exactly-once"}),
       "The delivery guarantee. `exactly-once` needs multi-table mode, `pipeline.name` and StarRocks 4.0.7."},
      {"sink.database", text(c.database),
       "The database of each target table whose name has none. In multi-table mode, it is the only target database."},
      {"sink.transaction.multi-table.buffer-size", size(c.buffer_size),
       "The size of each subtask's buffer in multi-table mode. A flush starts when it is half full."},
      {"sink.transaction.multi-table.max-open-tables", count(c.max_open_tables, 0, 1'000'000),
       "The limit on tables in open StarRocks transactions, over all subtasks. With 0, starsink derives it from the "
       "cluster's scan threads; see docs/operating.md."},
      {"sink.transaction.multi-table.max-txn-bytes", size(c.max_transaction_bytes, 0),
       "The limit on the bytes of rows in a subtask's open source transactions. Exceeding it is an error. With 0, only "
       "disk space limits them."},
      {"sink.buffer-flush.max-bytes", size(c.buffer_size),
       "The size of each subtask's buffer when multi-table mode is off. If you set only one of the two buffer sizes, "
       "it applies in both modes."},
      {"sink.buffer-flush.interval-ms", duration(c.flush_interval), "The longest time that a row waits for a flush."},
      {"sink.spill-directory", path(c.spill_directory),
       "The directory for source transactions that do not fit in the buffer. The default is `$TMPDIR`, or else "
       "`/var/tmp`."},
      {"sink.label-prefix", label_prefix(c.label_prefix),
       "The prefix of every transaction label. Any character but a letter, a digit or `-` becomes `_`."},
      {"sink.properties", map(c.load_properties, Keys::kLowerCase),
       "Extra Stream Load headers. Strict mode is on unless you turn it off here."},
      {"sink.compression", choice(c.compression, {"none", "lz4", "zstd"}), "How starsink compresses request bodies."},
      {"sink.max-requests-in-flight", count(c.max_requests_in_flight, 1, 4096),
       "The limit on concurrent load requests of each subtask. A low limit on open files lowers it."},
      {"sink.validate-rows", flag(c.validate_rows),
       "If false, starsink sends rows for tables without a key unchecked, and checks only the key of other rows."},
      {"sink.sanitize-error-log", flag(c.sanitize_error_log), "Keeps row values out of messages and logs."},
      {"sink.assume-server-version", text(c.assume_server_version),
       "A version such as `4.0.7`, to use instead of the one that the server reports."},
  };

  groups.push_back({.block = "sink", .title = "Time limits", .library = true});
  groups.back().options = {
      {"sink.connect.timeout-ms", duration(c.connect_timeout), "The time limit for opening one connection."},
      {"sink.request.timeout", duration(c.request_timeout), "The time limit for one HTTP request or query."},
      {"sink.request.stall-threshold", duration(c.stall_threshold),
       "How long an HTTP request or query may wait for StarRocks before starsink logs a warning and `/readyz` fails."},
      {"sink.transaction.timeout", duration(c.transaction_timeout, std::chrono::seconds{1}),
       "The time limit for a StarRocks transaction, from begin to commit."},
      {"sink.retry.timeout", duration(c.retry_timeout, Config::Duration{0}),
       "How long starsink keeps retrying after a failure before it gives up, with exit code 69."},
      {"table.schema-change.timeout", duration(c.schema_change_timeout, std::chrono::seconds{1}),
       "The time limit for one ALTER TABLE."},
  };

  groups.push_back({.block = "sink", .title = "Creating tables", .library = true});
  groups.back().options = {
      {"sink.ddl.enabled", flag(c.send_ddl),
       "If false, starsink sends no DDL. A missing table or column is then an error that quotes the statement to run."},
      {"table.create.num-buckets", count(c.create_buckets, 0, 1 << 20),
       "The number of buckets of a new table. With 0, StarRocks chooses."},
      {"table.create.properties", map(c.create_properties, Keys::kLowerCase),
       "The PROPERTIES of a new table, such as `replication_num`."},
  };

  groups.push_back({.block = "sink", .title = "Schema changes"});
  groups.back().options = {
      {"include.schema.changes", schema_changes(settings.pipeline.include_schema_changes),
       "The schema changes to apply; by default, all. The kinds are `create.table`, `add.column`, `alter.column.type`, "
       "`rename.column`, `drop.column`, `truncate.table`, `drop.table` and `alter.table.comment`. These names stand "
       "for groups of them: `all`, `column`, `table`, `create`, `add`, `rename`, `alter` and `drop`."},
      {"exclude.schema.changes", schema_changes(settings.pipeline.exclude_schema_changes),
       "The schema changes to skip, even if they are included. Under `lenient`, the default is `[truncate.table, "
       "drop.table]`, and any list here replaces it, even `[]`."},
  };
}

}  // namespace starsink::config
