#include <cstdlib>

#include "config/document.h"
#include "config/pipeline_text.h"
#include "config/reference.h"
#include "config/router.h"

namespace starsink::config {
namespace {

constexpr const char* kFlinkFile = R"(source:
  type: file
  format: wal2json
  path: changes.ndjson
sink:
  type: starrocks
  name: StarRocks Sink
  jdbc-url: jdbc:mysql://fe1:9030,fe2:9030
  load-url: fe1:8030;fe2:8030
  username: etl
  password: "pässword"
  sink.io.thread-count: 4
  sink.transaction.multi-table.enabled: true
  sink.transaction.multi-table.buffer-size: 64mb
  sink.semantic: exactly-once
  sink.properties.Max_Filter_Ratio: 0
  table.create.properties.replication_num: 1
route:
  - source-table: public.\.*
    sink-table: bank.<>
    replace-symbol: <>
tables:
  - name: bank.accounts
    primary-key: [aid]
    deletes: ignore
pipeline:
  name: bank
  parallelism: 2
  schema-operator.rpc-timeout: 3 min
)";

TEST(Loader, ReadsEveryBlock) {
  const Settings s = settings_of(kFlinkFile, "jobs/p.yaml");
  EXPECT_EQ(s.source.format, "wal2json");
  EXPECT_THAT(s.source.paths, ElementsAre("jobs/changes.ndjson"));
  EXPECT_EQ(s.sink.jdbc_url, "jdbc:mysql://fe1:9030,fe2:9030");
  EXPECT_THAT(s.sink.load_urls, ElementsAre("fe1:8030", "fe2:8030"));
  EXPECT_TRUE(s.sink.multi_table);
  EXPECT_EQ(s.sink.buffer_size, 64U << 20);
  EXPECT_EQ(s.sink.semantic, Semantic::kExactlyOnce);
  EXPECT_THAT(s.sink.load_properties, ElementsAre(Pair("max_filter_ratio", "0")));
  EXPECT_THAT(s.sink.create_properties, ElementsAre(Pair("replication_num", "1")));
  EXPECT_EQ(s.sink.database, "bank");
  EXPECT_EQ(s.sink.job_name, "bank");
  EXPECT_EQ(s.sink.parallelism, 2U);
  EXPECT_EQ(s.routes.at(0).source_table, R"(public.\.*)");
  EXPECT_THAT(s.tables.at(0).primary_key, ElementsAre("aid"));
  EXPECT_FALSE(s.pipeline.time_zone_set);
  EXPECT_TRUE(settings_of(with_sink("pipeline: {local-time-zone: UTC}")).pipeline.time_zone_set);
}

TEST(Loader, GivesOneNoticeForAllIdleFlinkOptions) {
  EXPECT_THAT(settings_of(kFlinkFile).notices,
              ElementsAre(HasSubstr("sink.name, sink.io.thread-count, pipeline.schema-operator.rpc-timeout")));
}

TEST(Loader, RefusesEffectsThatItLacksByName) {
  EXPECT_THAT(problems_of(with_sink("transform:\n  - source-table: a.b\n    filter: id > 1\n")),
              one_problem(5, "transform: not supported"));
  EXPECT_THAT(problems_of(with_sink("  sink.properties.enable_merge_commit: true")), one_problem(5, "merge commit"));
  EXPECT_THAT(problems_of(with_sink("  sink.merge-commit.chunk.size: 10")), one_problem(5, "merge commit"));
  EXPECT_THAT(problems_of(with_sink("  sink.blackhole: true")), one_problem(5, "sink.blackhole"));
  EXPECT_THAT(problems_of(with_sink("  sink.blackhole: false\ntransform: []")), IsEmpty());
}

TEST(Loader, ListsEveryProblemInLineOrder) {
  EXPECT_THAT(problems_of(with_sink("  pasword: x\n  sink.semantic: exactly\npipeline:\n  parallelism: 0\nrout: []")),
              ElementsAre("p.yaml:5: unknown key 'pasword' in sink; did you mean 'password'?",
                          StartsWith("p.yaml:6: sink.semantic: 'exactly' is not one of at-least-once, exactly-once"),
                          StartsWith("p.yaml:8: pipeline.parallelism: '0' is not a whole number from 1"),
                          "p.yaml:9: unknown block 'rout'; did you mean 'route'?"));
}

TEST(Loader, SaysWhereAMisplacedKeyBelongs) {
  EXPECT_THAT(problems_of(with_sink("load-url: fe:8030")), one_problem(5, "belongs in the sink block"));
  EXPECT_THAT(problems_of(with_sink("  dead-letter: bad.ndjson")), one_problem(5, "belongs in the pipeline block"));
  EXPECT_THAT(problems_of(with_sink("  sink.propertes.timeout: 5")), one_problem(5, "'sink.properties.timeout'"));
  EXPECT_THAT(problems_of(with_sink("  username: other")), one_problem(5, "line 4 too"));
}

TEST(Loader, NamesMissingBlocks) {
  EXPECT_THAT(problems_of("pipeline: {name: a}"), ElementsAre(HasSubstr("sink block")));
  EXPECT_THAT(read_settings("no/such.yaml").problems, ElementsAre(StartsWith("no/such.yaml: cannot read")));
  EXPECT_THAT(read_settings("config").problems, ElementsAre(HasSubstr("directory")));
}

TEST(Loader, LeavesTheSourceToTheBinary) {
  EXPECT_THAT(parse_settings("sink: {username: a}", "p.yaml", {.for_library = true}).problems, IsEmpty());
  const Loaded loaded = parse_settings(with_source("  type: mysql\n  port: 1\n  removed-partitions.retention: 2s"),
                                       "p.yaml", {.for_library = true});
  EXPECT_THAT(loaded.problems, IsEmpty());
  EXPECT_EQ(loaded.settings.sink.tombstone_retention.count(), 2000);
}

TEST(Loader, ExplainsBrokenYamlWithoutQuotingIt) {
  EXPECT_THAT(problems_of(with_sink("    password: hunter2")), one_problem(5, "indented alike"));
  EXPECT_THAT(problems_of(with_sink("\tpassword: hunter2")), one_problem(5, "tabs"));
  EXPECT_THAT(problems_of(with_sink(R"(route: [{source-table: "a.\.*"}])")), one_problem(5, "single quotes"));
  EXPECT_THAT(problems_of("```yaml\n" + with_sink("```")), one_problem(1, "Markdown"));
  EXPECT_THAT(problems_of(with_sink("  password:\u00A0a\n  sink.proxy: b")), ElementsAre(HasSubstr("no-break")));
  EXPECT_THAT(problems_of(with_sink("---\npipeline: {name: a}")), one_problem(6, "second YAML document"));
  for (const std::string line : {"    password: hunter2", "  password:hunter2", "  password=hunter2",
                                 "  password: *hunter2", "  password: !hunter2", "  password: &hunter2"}) {
    EXPECT_THAT(problems_of(with_sink(line)), ElementsAre(Not(HasSubstr("hunter2")))) << line;
  }
}

TEST(Loader, RefusesWhatIsNoPipelineFile) {
  for (const std::string& text :
       {std::string(), std::string(","), std::string("- a"), std::string("a: &x {b: *x}"), std::string(100'000, '['),
        std::string("\x7f"
                    "ELF\0\1",
                    6)}) {
    const Loaded loaded = parse_settings(text, "p.yaml");
    EXPECT_FALSE(loaded.readable) << text.substr(0, 20);
    EXPECT_THAT(loaded.problems, ElementsAre(StartsWith("p.yaml:")));
  }
}

std::string as_utf16(const std::string& text, bool big_endian) {
  std::string wide;
  for (size_t i = 0; i < text.size(); ++i) {
    const char low = text[i] == '\xC3' ? static_cast<char>(text[++i] + 0x40) : text[i];
    wide += big_endian ? std::string{'\0', low} : std::string{low, '\0'};
  }
  return wide;
}

TEST(Loader, ReadsFilesAsEditorsSaveThem) {
  std::string crlf;
  for (const char c : std::string(kFlinkFile)) crlf += c == '\n' ? "\r\n" : std::string(1, c);
  for (const std::string& text : {crlf, "\xEF\xBB\xBF" + crlf, "\xFF\xFE" + as_utf16(crlf, false),
                                  "\xFE\xFF" + as_utf16(crlf, true), as_utf16(crlf, false), "---\n" + crlf + "---\n"}) {
    const Settings settings = settings_of(text);
    EXPECT_EQ(describe(settings), describe(settings_of(kFlinkFile)));
    EXPECT_EQ(settings.sink.password, "pässword");
  }
  EXPECT_THAT(problems_of(with_sink("  password: p\xE4ss")), one_problem(5, "UTF-8"));
}

/// The same text as UTF-8 with and without a byte order mark, and as UTF-16 in both byte orders.
std::vector<std::string> in_each_encoding(const std::string& text) {
  return {text, "\xEF\xBB\xBF" + text, "\xFF\xFE" + as_utf16(text, false), "\xFE\xFF" + as_utf16(text, true)};
}

auto is_key(const char* key, const char* value) {
  return AllOf(::testing::Field(&YamlKey::key, key), ::testing::Field(&YamlKey::items, ElementsAre(value)));
}

TEST(Loader, KeepsTheSpellingOfNullInEachEncoding) {
  const std::string start = "# Größe\r\nsink: {username: Null}\r\nsource:\r\n  type: file\r\n";
  for (const char* option : {"  csv.null: NULL", "  csv.null:\n    NULL\n", "  table:\n  csv: {null: NULL}\n"}) {
    for (const std::string& text : in_each_encoding(start + option)) {
      const Settings settings = settings_of(text);
      EXPECT_EQ(settings.source.formats.csv_null, "NULL") << option;
      EXPECT_EQ(settings.sink.username, "Null");
    }
  }
  // An empty value has the offset of the key that follows it.
  for (const std::string& text : in_each_encoding(start + "  properties:\n    a:\n    null: null\n    b:\r\n")) {
    EXPECT_THAT(parse_document(text, "p.yaml"),
                ElementsAre(_, _, is_key("source.properties.a", ""), is_key("source.properties.null", "null"),
                            is_key("source.properties.b", "")));
  }
}

TEST(Loader, RefusesZeroBytesInUtf8) {
  // yaml-cpp would read the first as an escape. The second is what a crash can leave of the end of a file.
  for (const std::string& line : {std::string("  password: a\0nb", 16), "# The rou" + std::string(100, '\0')}) {
    EXPECT_THAT(problems_of(with_sink(line)), one_problem(5, "UTF-8"));
  }
}

TEST(Loader, RefusesTextThatItWouldMisread) {
  const std::string wide = "\xFF\xFE" + as_utf16(with_sink("  password: a"), false);
  const std::string lone_surrogate("\x00\xDC", 2);
  EXPECT_THAT(problems_of(wide + lone_surrogate), one_problem(5, "UTF-8"));
  EXPECT_THAT(problems_of(wide + as_utf16("\r\r\n", false)), one_problem(5, "carriage return"));
  EXPECT_THAT(problems_of(wide + as_utf16("\x1A", false)), one_problem(5, "Ctrl-Z"));
  EXPECT_THAT(problems_of(with_sink("\xFF\xFE" + as_utf16("  password: a", false))), one_problem(5, "UTF-8"));
  EXPECT_THAT(problems_of(with_sink("  sink.properties.gr\xF6\xDF: 1")), one_problem(5, "UTF-8"));
  for (const std::string& text : in_each_encoding(with_sink("  password: &hunter2"))) {
    EXPECT_THAT(problems_of(text), one_problem(5, "single quotes"));
  }
  for (const std::string& text : in_each_encoding(with_sink("  password: 'a\r\n  sink.proxy: b\r\n\r\n"))) {
    EXPECT_THAT(problems_of(text), one_problem(6, "EOF"));
  }
}

TEST(Loader, TakesNestedAndFlatKeysAlike) {
  const auto flat = describe(settings_of(with_sink("  sink.tls.verify: false\n  sink.properties.timeout: 5")));
  for (const char* rest :
       {"  sink: {tls: {verify: no}, properties: {timeout: 5}}", "  tls: {verify: FALSE}\n  properties: [timeout=5]",
        "sink.tls.verify: false\nsink.properties.timeout: 5"}) {
    EXPECT_EQ(describe(settings_of(with_sink(rest))), flat) << rest;
  }
  for (const std::string urls : {"a:1;b:2", "a:1, b:2", "['a:1', 'b:2']"}) {
    EXPECT_THAT(settings_of(with_sink("  load-url: " + urls)).sink.load_urls, ElementsAre("a:1", "b:2"));
  }
}

TEST(Loader, KeepsValuesAsText) {
  const Settings s = settings_of(with_source("  type: file\n  csv:\n    null: NULL\n  invalid-dates: null\n"));
  EXPECT_EQ(s.source.formats.csv_null, "NULL");
  EXPECT_EQ(settings_of(with_sink("  password: 0123")).sink.password, "0123");
  EXPECT_EQ(settings_of(with_sink("  password: null")).sink.password, "null");
  EXPECT_EQ(settings_of(with_sink("  password:\n  sink.label-prefix: a")).sink.password, "");
}

TEST(Loader, SubstitutesVariablesAfterParsing) {
  setenv("STARSINK_CONFIG_TEST", "a: #b\n${c}", 1);
  const auto password = [](const std::string& value) {
    return settings_of(with_sink("  password: " + value)).sink.password;
  };
  EXPECT_EQ(password("x${STARSINK_CONFIG_TEST}"), "xa: #b\n${c}");
  EXPECT_EQ(password("${STARSINK_CONFIG_UNSET:-other}"), "other");
  EXPECT_EQ(password("$${HOME}$1${"), "${HOME}$1${");
  const std::string unset = with_sink("  password: ${STARSINK_CONFIG_UNSET}");
  EXPECT_THAT(problems_of(unset), one_problem(5, "STARSINK_CONFIG_UNSET is not set"));
  EXPECT_THAT(parse_settings(unset, "p.yaml", {.skip_connection = true}).problems, IsEmpty());
}

TEST(Loader, TakesTheBufferSizeOfTheMode) {
  const std::string both = "  sink.transaction.multi-table.buffer-size: 1kb\n  sink.buffer-flush.max-bytes: 4096\n";
  EXPECT_EQ(settings_of(with_sink(both)).sink.buffer_size, 4096U);
  EXPECT_EQ(settings_of(with_sink(both + "  sink.transaction.multi-table.enabled: true")).sink.buffer_size, 1024U);
}

TEST(Loader, PointsADatabaseSourceToTheFeedingPage) {
  for (const std::string type : {"mysql", "postgres", "PostgreSQL"}) {
    EXPECT_THAT(problems_of(with_source("  hostname: db\n  type: " + type)), one_problem(4, "docs/feeding.md"));
  }
}

TEST(Loader, PointsALeftoverCaptureOptionToTheFeedingPage) {
  EXPECT_THAT(problems_of(with_source("  username: flink\n  type: file")), one_problem(3, "docs/feeding.md"));
}

TEST(Loader, ChecksSourceOptionsAgainstEachOther) {
  EXPECT_THAT(problems_of(with_source("  topics: [a]\n  type: file")), one_problem(3, "source.topics", "type file"));
  EXPECT_THAT(problems_of(with_source("  type: http\n  follow: true")), one_problem(4, "type http"));
  EXPECT_THAT(problems_of(with_source("  type: stdin\n  format: csv")), one_problem(4, "table: database.table"));
  EXPECT_THAT(problems_of(with_source("  type: http\n  tls.key-file: k")), one_problem(4, "tls.cert-file"));
  EXPECT_THAT(problems_of(with_source("  type: file\n  tables: shop.*")), one_problem(4, R"(shop.\.*)"));
  EXPECT_THAT(problems_of(with_source("  type: kafka")), ElementsAre(HasSubstr("topics"), HasSubstr("bootstrap")));
}

TEST(Loader, ReadsKafkaAndHttpOptions) {
  const std::string kafka = "  type: kafka\n  topics: a;b\n  properties: {bootstrap.servers: 'k:9092'}\n";
  EXPECT_EQ(settings_of(with_source(kafka + "  scan.startup.mode: latest-offset")).source.kafka.startup_mode,
            StartupMode::kLatest);
  const std::string at = kafka + "  startup-mode: timestamp\n  startup-timestamp: ";
  EXPECT_EQ(settings_of(with_source(at + "1970-01-02T01:00:00+01:00")).source.kafka.startup_timestamp_ms, 86'400'000);
  EXPECT_THAT(problems_of(with_source(at + "2026-02-30T00:00:00Z")), ::testing::Contains(HasSubstr("is not milli")));

  const Address listen = settings_of(with_source("  type: http\n  listen: '[::1]:80'")).source.http.listen;
  EXPECT_EQ(listen.host, "::1");
  EXPECT_EQ(listen.port, 80);
  EXPECT_THAT(problems_of(with_source("  type: http\n  listen: a:70000")), one_problem(4, "is not an address"));
}

TEST(Loader, ResolvesSchemaChangeListsAsFlinkDoes) {
  using enum SchemaChangeType;
  const auto pipeline = [](const std::string& rest) { return settings_of(with_sink(rest)).pipeline; };
  EXPECT_TRUE(pipeline("").allows(kDropColumn));
  EXPECT_TRUE(pipeline("").allows(kTruncateTable));
  const std::string lenient = "\npipeline: {schema.change.behavior: lenient}";
  EXPECT_FALSE(pipeline(lenient).allows(kTruncateTable));
  EXPECT_FALSE(pipeline("  include.schema.changes: [all]" + lenient).allows(kDropTable));
  EXPECT_TRUE(pipeline("  exclude.schema.changes: []" + lenient).allows(kTruncateTable));
  EXPECT_TRUE(pipeline("pipeline: {schema.change.behavior: EVOLVE}").allows(kDropTable));

  const auto some = pipeline("  include.schema.changes: [column]\n  exclude.schema.changes: [drop]");
  EXPECT_TRUE(some.allows(kCreateTable) && some.allows(kAddColumn) && some.allows(kRenameColumn));
  EXPECT_FALSE(some.allows(kDropColumn) || some.allows(kTruncateTable));
  EXPECT_THAT(problems_of(with_sink("  exclude.schema.changes: [truncate]")), one_problem(5, "truncate.table"));
  EXPECT_THAT(problems_of(with_sink("  exclude.schema.changes:")), one_problem(5, "[]"));
}

TEST(Loader, TakesWhatFlinkTakesForLabelsParallelismAndNamedGroups) {
  const Settings settings = settings_of(with_sink(R"(  sink.label-prefix: my.job
pipeline: {parallelism: 300}
route:
  - sink-table: ods.${HOME}1_${rest}
    source-table: (?<HOME>\.*).(?<rest>\.*)
)"));
  EXPECT_EQ(settings.sink.label_prefix, "my_job");
  EXPECT_EQ(settings.sink.parallelism, 300U);
  EXPECT_THAT(Router(settings).targets("shop.orders"), ElementsAre(TableName{"ods", "shop1_orders"}));
}

}  // namespace
}  // namespace starsink::config
