#include <fmt/format.h>

#include <algorithm>

#include "base/assertion.h"
#include "base/text.h"
#include "config/consistency.h"
#include "config/options/fields.h"
#include "config/table_pattern.h"
#include "starsink/error.h"

namespace starsink::config {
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
  if (!http.second_auth_token.empty() && !http.auth_token_file.empty()) {
    conflicts.push_back(
        {"source.second-auth-token", "with auth-token-file, put the second token on that file's second line"});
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

// The library needs the whole option table but links no source or format, so their names are listed here too. A test
// checks that these lists match sources/registry.cpp and formats/registry.cpp.

struct SourceChoice {
  std::string_view name;
  bool names_tables = false;  ///< The source supplies a table name for records that have none.
  void (*add_conflicts)(const SourceSettings& source, std::vector<Conflict>& conflicts) = nullptr;
};

constexpr SourceChoice kSourceChoices[] = {
    {.name = "file", .names_tables = true},
    {.name = "stdin"},
    {.name = "http", .add_conflicts = add_http_conflicts},
    {.name = "kafka", .names_tables = true, .add_conflicts = add_kafka_conflicts},
};

struct FormatChoice {
  std::string_view name;
  bool bare_rows = false;
};

constexpr FormatChoice kFormatChoices[] = {
    {.name = "events"},       {.name = "json", .bare_rows = true}, {.name = "csv", .bare_rows = true},
    {.name = "wal2json"},     {.name = "debezium-json"},           {.name = "canal-json"},
    {.name = "maxwell-json"},
};

const auto& choice_named(const auto& choices, std::string_view name) {
  const auto* found = std::ranges::find(choices, name, [](const auto& row) { return row.name; });
  STARSINK_ASSERT(found != std::end(choices));
  return *found;
}

std::vector<std::string> choice_names(const auto& choices) {
  std::vector<std::string> names;
  for (const auto& row : choices) names.emplace_back(row.name);
  return names;
}

OptionField source_type(std::string& field) {
  OptionField value = fields::choice(field, choice_names(kSourceChoices));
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
  OptionField value = fields::character(field);
  value.kind = "'.' | ','";
  value.read = [&field](const OptionText& input) { field = ".,"[fields::choose(input.scalar(), {".", ","})]; };
  return value;
}

OptionField character_or_none(std::optional<char>& field) {
  OptionField value = fields::character(field);
  value.kind = "character | none";
  value.read = [&field, read = value.read](const OptionText& input) {
    if (input.scalar().empty() || equals_ignoring_case(input.scalar(), "none")) return field.reset();
    read(input);
  };
  return value;
}

/// Also accepts Flink's "earliest-offset" and "latest-offset".
OptionField startup_mode(StartupMode& field) {
  OptionField value = fields::choice(field, {"group-offsets", "earliest", "latest", "timestamp"});
  value.read = [read = value.read](const OptionText& input) {
    const std::string word = to_lower(input.scalar());
    read({.items = {word.ends_with("est-offset") ? word.substr(0, word.find('-')) : word}});
  };
  return value;
}

}  // namespace

bool has_bare_rows(const SourceSettings& source) { return choice_named(kFormatChoices, source.format).bare_rows; }

std::vector<Conflict> source_conflicts(const SourceSettings& source) {
  std::vector<Conflict> conflicts;
  const SourceChoice& type = choice_named(kSourceChoices, source.type);
  if (has_bare_rows(source) && source.table.empty() && !type.names_tables) {
    conflicts.push_back({"source.format", "these rows name no table; add 'table: database.table' to the source"});
  }
  const FormatSettings& formats = source.formats;
  if (formats.csv_delimiter &&
      (formats.csv_delimiter == formats.csv_quote || formats.csv_delimiter == formats.csv_escape)) {
    conflicts.push_back({"source.csv.delimiter", "the delimiter must differ from csv.quote and csv.escape"});
  }
  if (auto mistake = wildcard_mistake(source.tables); !mistake.empty()) conflicts.push_back({"source.tables", mistake});
  if (auto mistake = wildcard_mistake(source.tables_exclude); !mistake.empty()) {
    conflicts.push_back({"source.tables.exclude", mistake});
  }
  if (type.add_conflicts != nullptr) type.add_conflicts(source, conflicts);
  return conflicts;
}

void add_source_groups(Settings& settings, OptionGroups& groups) {
  using namespace fields;
  SourceSettings& s = settings.source;

  groups.push_back({.block = "source", .title = "Every source"});
  groups.back().options = {
      {"type", source_type(s.type), "Where starsink reads rows from."},
      {"format", choice(s.format, choice_names(kFormatChoices)), "The format of the records; see docs/formats.md."},
      {"table", text(s.table),
       "The table that all rows belong to, as `database.table`. It is for `json` and `csv`, whose rows name no table. "
       "If unset, the name of each file or Kafka topic is its table."},
      {"transactions", choice(s.transactions, {"marked", "per-row"}),
       "`marked` follows the transaction boundaries in the input, and `per-row` makes each record its own transaction. "
       "The default is `marked` if the format has boundaries, but `per-row` for `events`."},
      {"tables", patterns(s.tables), "The source tables to load. By default, starsink loads all."},
      {"tables.exclude", patterns(s.tables_exclude), "The source tables to skip, even if `tables` matches them."},
  };

  groups.push_back({.block = "source", .title = "Formats"});
  groups.back().options = {
      {"csv.delimiter", character(s.formats.csv_delimiter),
       "The field separator. By default, starsink detects it from the header."},
      {"csv.null", text(s.formats.csv_null), "An unquoted field with this text is NULL."},
      {"csv.header", flag(s.formats.csv_header), "Whether the input has a header row that names the columns."},
      {"csv.quote", character_or_none(s.formats.csv_quote), "The character that encloses a field."},
      {"csv.escape", character_or_none(s.formats.csv_escape),
       "The character that makes the next one data, such as the backslash in MySQL's exports."},
      {"csv.repeated-header", choice(s.formats.csv_repeated_header, {"skip", "keep"}),
       "What to do with a row that equals the header. If unset, starsink skips one that cannot be data, and stops at "
       "any other."},
      {"csv.padding", choice(s.formats.csv_padding, {"skip", "keep"}),
       "What to do with a space after a delimiter. If unset, it is data, but if the header has such spaces too, "
       "starsink stops at the first text that has one."},
      {"csv.short-rows", choice(s.formats.csv_short_rows, {"error", "null"}),
       "Whether a row with too few fields is a bad row, or has NULL in its last columns."},
      {"date-order", choice(s.formats.date_order, {"ymd", "dmy", "mdy"}),
       "The order of the parts in a date such as 03/04/2026. If unset, an ambiguous date is a bad row."},
      {"decimal-separator", decimal_separator(s.formats.decimal_separator),
       "The decimal separator in a number such as 1,234. If unset, the other numbers of a CSV file decide, and a "
       "number that stays ambiguous is a bad row."},
      {"invalid-dates", choice(s.formats.invalid_dates, {"null", "clamp", "error"}),
       "What a zero or infinite date becomes: NULL, the nearest date that StarRocks can store, or a bad row. If unset, "
       "`0000-00-00` is NULL, an infinite date is the nearest one, and a date such as `1987-06-00` is a bad row."},
      {"debezium.unavailable-value-placeholder", text(s.formats.debezium_unavailable_value),
       "The text that Debezium sends in place of an unchanged TOAST value."},
      {"maxwell.missing-columns", choice(s.formats.maxwell_missing_columns, {"null", "unchanged"}),
       "Whether a column that a Maxwell row omits is NULL, or keeps its stored value. If unset, starsink goes by the "
       "stream; see docs/formats.md."},
  };

  groups.push_back({.block = "source", .title = "Character encoding", .sources = {"file", "stdin", "http"}});
  groups.back().options = {
      {"encoding", text(s.encoding),
       "The character encoding of files, stdin and HTTP bodies: any name that ICU knows, such as `windows-1252`, `GBK` "
       "or `UTF-16LE`. If unset, a byte order mark decides, and text without one is UTF-8. Kafka records must be "
       "UTF-8."},
  };

  groups.push_back({.block = "source", .title = "Files", .sources = {"file"}});
  groups.back().options = {
      {"path", paths(s.paths),
       "The files to read, as paths, globs or folders; `-` is stdin. `--input` overrides this option."},
      {"follow", flag(s.follow), "Keeps reading as the file grows and is rotated, like `tail -F`."},
  };

  groups.push_back({.block = "source", .title = "HTTP", .sources = {"http"}});
  groups.back().options = {
      {"listen", address(s.http.listen),
       "The address to listen on. Any but a loopback address needs a token, or `allow-unauthenticated`."},
      {"auth-token", reloaded(secret(s.http.auth_token)),
       "The token that clients must send as `Authorization: Bearer TOKEN`."},
      {"second-auth-token", reloaded(secret(s.http.second_auth_token)),
       "A token that is valid besides `auth-token`, while clients move from one to the other."},
      {"auth-token-file", reloaded(path(s.http.auth_token_file)),
       "A file that holds the token, or two tokens on two lines, instead of `auth-token`."},
      {"allow-unauthenticated", flag(s.http.allow_unauthenticated),
       "Lets anyone who can reach the address write rows."},
      {"tls.cert-file", reloaded(path(s.http.tls_cert_file), Reloads::kWhileSet),
       "A PEM certificate chain. Together with `tls.key-file`, it enables TLS."},
      {"tls.key-file", reloaded(path(s.http.tls_key_file), Reloads::kWhileSet), "The certificate's PEM private key."},
      {"max-body-size", size(s.http.max_body_size, 1), "The largest request body, before or after decompression."},
      {"request-timeout", duration(s.http.request_timeout), "How long a client may take to send one request."},
      {"idle-timeout", duration(s.http.idle_timeout), "How long a connection may stay open between requests."},
      {"reply-timeout", duration(s.http.reply_timeout),
       "How long a request may wait for StarRocks, in addition to the flush interval, before starsink replies 503."},
      {"max-connections", count(s.http.max_connections, 1, 1 << 20), "The limit on open client connections."},
      {"max-partitions", count(s.http.max_partitions, 1, 1 << 20),
       "The limit on distinct `Starsink-Partition` names in one run."},
  };

  groups.push_back({.block = "source", .title = "Kafka", .sources = {"kafka"}});
  groups.back().options = {
      {"topics", list(s.kafka.topics), "The topics to read."},
      {"topic-pattern", text(s.kafka.topic_pattern),
       "Instead of `topics`, an ordinary regular expression that must match the whole topic name."},
      {"properties", reloaded(map(s.kafka.properties), Reloads::kWhileSet, {"sasl.username", "sasl.password"}),
       "Consumer properties for librdkafka. `bootstrap.servers` is required. `group.id` defaults to `starsink-` "
       "followed by `pipeline.name`."},
      {"startup-mode", startup_mode(s.kafka.startup_mode),
       "Where to start a partition that has no offset to resume from. `group-offsets` uses the consumer group's offset "
       "if there is one, and otherwise the earliest."},
      {"startup-timestamp", timestamp(s.kafka.startup_timestamp_ms),
       "The time for `startup-mode: timestamp`, in milliseconds since 1970 or as `2026-01-31T08:00:00Z`."},
      {"transaction-topic", text(s.kafka.transaction_topic),
       "Debezium's transaction metadata topic. With it, a source transaction that spans several topics becomes visible "
       "atomically."},
      {"transaction-timeout", duration(s.kafka.transaction_timeout),
       "How long starsink waits for the next record of an incomplete source transaction before it exits with code 65."},
  };

  groups.push_back({.block = "source", .title = "Stored positions", .library = true});
  groups.back().options = {
      {"removed-partitions.retention", duration(settings.sink.tombstone_retention, Config::Duration{0}),
       "How long starsink keeps the position of a partition that the source no longer lists. With 0, it drops the "
       "position immediately."},
  };
}

}  // namespace starsink::config
