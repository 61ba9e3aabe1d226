#include <fmt/format.h>

#include <algorithm>

#include "base/assertion.h"
#include "base/text.h"
#include "config/consistency.h"
#include "config/options/fields.h"
#include "starsink/error.h"

namespace starsink::config {
namespace fields {
namespace {

void add_http_conflicts(const SourceSettings& source, std::vector<Conflict>& conflicts) {
  const HttpSettings& http = source.http;
  if (http.tls_cert_file.empty() != http.tls_key_file.empty()) {
    conflicts.push_back({http.tls_cert_file.empty() ? "source.tls.key-file" : "source.tls.cert-file",
                         "TLS needs both tls.cert-file and tls.key-file"});
  }
  if (!http.auth_token.empty() && !http.auth_token_file.empty()) {
    conflicts.push_back({"source.auth-token-file", "give auth-token or auth-token-file, not both"});
  }
}

void add_kafka_conflicts(const SourceSettings& source, std::vector<Conflict>& conflicts) {
  const KafkaSettings& kafka = source.kafka;
  if (kafka.topics.empty() == kafka.topic_pattern.empty()) {
    conflicts.push_back({"source.type", "kafka needs either source.topics or source.topic-pattern, and not both"});
  }
  if (!kafka.properties.contains("bootstrap.servers") && !kafka.properties.contains("metadata.broker.list")) {
    conflicts.push_back({"source.type", "kafka needs its brokers; add properties.bootstrap.servers: host:9092"});
  }
  if ((kafka.startup_mode == StartupMode::kTimestamp) != kafka.startup_timestamp_ms.has_value()) {
    conflicts.push_back({kafka.startup_timestamp_ms ? "source.startup-timestamp" : "source.startup-mode",
                         "'startup-mode: timestamp' and startup-timestamp need each other"});
  }
}

constexpr SourceChoice kSourceChoices[] = {
    {.name = "file"},
    {.name = "stdin"},
    {.name = "http", .add_conflicts = add_http_conflicts},
    {.name = "kafka", .names_tables = true, .add_conflicts = add_kafka_conflicts},
};

constexpr FormatChoice kFormatChoices[] = {
    {.name = "events"},       {.name = "json", .bare_rows = true}, {.name = "csv", .bare_rows = true},
    {.name = "wal2json"},     {.name = "debezium-json"},           {.name = "canal-json"},
    {.name = "maxwell-json"},
};

size_t index_of_choice(const auto& choices, std::string_view name) {
  const auto* found = std::ranges::find(choices, name, [](const auto& row) { return row.name; });
  STARSINK_ASSERT(found != std::end(choices));
  return found - choices;
}

/// The name of one row of `choices`.
OptionField named_choice(std::string& field, const auto& choices) {
  std::vector<std::string> names;
  for (const auto& row : choices) names.emplace_back(row.name);
  return choice_by_index(
      std::move(names), [&](size_t index) { field = choices[index].name; },
      [&] { return index_of_choice(choices, field); });
}

OptionField source_type(std::string& field) {
  OptionField value = named_choice(field, kSourceChoices);
  value.read = [read = value.read](const OptionText& input) {
    constexpr std::string_view kDatabases[] = {"mysql",   "mariadb", "postgres", "oracle",    "sqlserver",
                                               "mongodb", "tidb",    "db2",      "oceanbase", "vitess"};
    const std::string word = to_lower(input.scalar());
    if (std::ranges::any_of(kDatabases, [&](std::string_view name) { return word.starts_with(name); })) {
      throw Error(ErrorKind::kConfig,
                  fmt::format("starsink is a sink: it reads no {} log and takes no snapshot. docs/feeding.md shows how "
                              "to feed it from Debezium, Maxwell or wal2json, existing rows included",
                              printable(word)));
    }
    read(input);
  };
  return value;
}

OptionField decimal_separator(std::optional<char>& field) {
  OptionField value = character(field);
  value.kind = "'.' | ','";
  value.read = [&field](const OptionText& input) { field = ".,"[choose(input.scalar(), {".", ","})]; };
  return value;
}

/// Also takes Flink's "earliest-offset" and "latest-offset".
OptionField startup_mode(StartupMode& field) {
  OptionField value = choice(field, {"group-offsets", "earliest", "latest", "timestamp"});
  value.read = [read = value.read](const OptionText& input) {
    const std::string word = to_lower(input.scalar());
    read({.items = {word.ends_with("est-offset") ? word.substr(0, word.find('-')) : word}});
  };
  return value;
}

std::vector<Option> common_source_options(SourceSettings& s) {
  return {
      {"type", source_type(s.type), "Where rows come from."},
      {"format", named_choice(s.format, kFormatChoices), "How they are written; see docs/formats.md."},
      {"table", text(s.table), "For `json` and `csv`, whose rows name no table: the one target, as `database.table`."},
      {"transactions", choice(s.transactions, {"marked", "per-row"}),
       "Whether the input's transaction boundaries count. Unset: `marked` where the format has them, and `per-row` "
       "for `events`."},
      {"tables", patterns(s.tables), "The source tables to take. Unset: all."},
      {"tables.exclude", patterns(s.tables_exclude), "Source tables to leave out."},
  };
}

std::vector<Option> progress_options(Config& c) {
  return {
      {"removed-partitions.retention", duration(c.tombstone_retention, Config::Duration{0}),
       "How long the position of a partition that the source no longer lists is kept; 0 drops it at once."},
  };
}

std::vector<Option> format_options(FormatSettings& f) {
  return {
      {"csv.delimiter", character(f.csv_delimiter), "Between fields. Unset: found from the header."},
      {"csv.null", text(f.csv_null), "The unquoted field that stands for NULL."},
      {"csv.header", flag(f.csv_header), "Whether a line names the columns."},
      {"date-order", choice(f.date_order, {"ymd", "dmy", "mdy"}),
       "How to read a date such as 03/04/2026. Unset: an ambiguous date is a bad row."},
      {"decimal-separator", decimal_separator(f.decimal_separator),
       "How to read a number such as 1,234. Unset: an ambiguous number is a bad row."},
      {"invalid-dates", choice(f.invalid_dates, {"null", "clamp", "error"}),
       "What a zero or infinite date becomes: NULL, the nearest date that StarRocks holds, or a bad row."},
      {"debezium.unavailable-value-placeholder", text(f.debezium_unavailable_value),
       "What Debezium sends for an unchanged TOAST value."},
      {"maxwell.missing-columns", choice(f.maxwell_missing_columns, {"null", "unchanged"}),
       "What it means when a Maxwell row leaves a column out."},
  };
}

std::vector<Option> encoding_options(SourceSettings& s) {
  return {
      {"encoding", text(s.encoding),
       "The character encoding of files, stdin and HTTP bodies: any name that ICU knows, such as `windows-1252`, `GBK` "
       "or `UTF-16LE`. If unset, a byte order mark decides, and text without one is UTF-8. Kafka records must be "
       "UTF-8."},
  };
}

std::vector<Option> file_options(SourceSettings& s) {
  return {
      {"path", paths(s.paths), "The files, as paths or globs; `-` is stdin. `--input` replaces it."},
      {"follow", flag(s.follow), "Keeps reading as the file grows and is rotated."},
  };
}

std::vector<Option> http_options(HttpSettings& h) {
  return {
      {"listen", address(h.listen), "Any address but loopback needs a token, or `allow-unauthenticated`."},
      {"auth-token", secret(h.auth_token), "What clients must send as `Authorization: Bearer TOKEN`."},
      {"auth-token-file", path(h.auth_token_file), "A file with that token."},
      {"allow-unauthenticated", flag(h.allow_unauthenticated), "Lets anyone who can reach the address write rows."},
      {"tls.cert-file", path(h.tls_cert_file), "A PEM certificate chain; with the key, it turns TLS on."},
      {"tls.key-file", path(h.tls_key_file), "Its PEM private key."},
      {"max-body-size", size(h.max_body_size, 1), "The largest request body, after unpacking."},
      {"request-timeout", duration(h.request_timeout), "How long a client may take to send one request."},
      {"idle-timeout", duration(h.idle_timeout), "How long a connection may stay open between requests."},
      {"reply-timeout", duration(h.reply_timeout),
       "How long a request may wait for StarRocks, beyond the flush interval, before it gets 503."},
      {"max-connections", count(h.max_connections, 1, 1 << 20), "The most clients at one time."},
      {"max-partitions", count(h.max_partitions, 1, 1 << 20), "The most `Starsink-Partition` names in one run."},
  };
}

std::vector<Option> kafka_options(KafkaSettings& k) {
  return {
      {"topics", list(k.topics), "The topics to read."},
      {"topic-pattern", text(k.topic_pattern), "Instead of `topics`: a plain regular expression."},
      {"properties", map(k.properties),
       "Settings of librdkafka. `bootstrap.servers` is required; `group.id` defaults to one made from "
       "`pipeline.name`."},
      {"startup-mode", startup_mode(k.startup_mode),
       "Where a new partition starts. `group-offsets` is the group's offset, else the earliest."},
      {"startup-timestamp", timestamp(k.startup_timestamp_ms),
       "For `startup-mode: timestamp`: milliseconds since 1970, or `2026-01-31T08:00:00Z`."},
      {"transaction-topic", text(k.transaction_topic),
       "Debezium's transaction topic. With it, a source transaction over several topics becomes visible at once."},
      {"transaction-timeout", duration(k.transaction_timeout),
       "How long such a transaction may wait for its missing records."},
  };
}

}  // namespace
}  // namespace fields

const SourceChoice& source_choice(const SourceSettings& source) {
  return fields::kSourceChoices[fields::index_of_choice(fields::kSourceChoices, source.type)];
}

const FormatChoice& format_choice(const SourceSettings& source) {
  return fields::kFormatChoices[fields::index_of_choice(fields::kFormatChoices, source.format)];
}

OptionGroups source_groups(Settings& settings) {
  SourceSettings& source = settings.source;
  return {
      {"source", "Every source", fields::common_source_options(source)},
      {"source", "Formats", fields::format_options(source.formats)},
      {"source", "Character encoding", fields::encoding_options(source), {"file", "stdin", "http"}},
      {"source", "Files", fields::file_options(source), {"file"}},
      {"source", "HTTP", fields::http_options(source.http), {"http"}},
      {"source", "Kafka", fields::kafka_options(source.kafka), {"kafka"}},
      {"source", "Stored positions", fields::progress_options(settings.sink), {}, true},
  };
}

}  // namespace starsink::config
