#include <fmt/format.h>

#include "base/stable_hash.h"
#include "base/text.h"
#include "cli/file_fixture.h"

namespace starsink::test {
namespace {

/// Gives the binary input on both sides of the limits in docs/limits.md.
class Limits : public CliTest {
 protected:
  Limits() { create_log(); }

  /// The kernel ends the process after 20 s of CPU time, and refuses it more than 1 GB of data. A sanitizer needs more
  /// of both, and hides the memory that the program uses.
  static Finished capped(const Words& arguments, size_t megabytes, std::string_view input = {}) {
    Words command = kSanitized ? Words() : Words{"prlimit", "--cpu=20", "--data=1000000000"};
    command.push_back(starsink_binary());
    command.insert(command.end(), arguments.begin(), arguments.end());
    Finished finished = run_process(command, input);
    if (!kSanitized) {
      EXPECT_LT(finished.peak_rss_bytes, megabytes * 1'000'000);
    }
    return finished;
  }

  Finished load(const std::string& input) {
    dir.write("input.ndjson", input);
    return capped({"run", pipeline_file()}, 64);
  }
  Finished check() { return capped({"check", pipeline_file(), "--offline"}, 100); }
  /// Checks a pipeline file with this text at its end.
  Finished check_with(const std::string& yaml) {
    tables = yaml;
    return check();
  }

  static std::string repeated(std::string_view text, size_t times) {
    std::string all;
    while (times-- > 0) all += text;
    return all;
  }
  static std::string row_with(const std::string& members, std::string_view table = "log", std::string_view rest = "") {
    return fmt::format(R"({{"table":"public.{}","row":{{"id":2{}}}{}}})", table, members, rest) + '\n';
  }
  /// A row for `log` whose line has this many bytes.
  static std::string line_of(size_t size) {
    const std::string line = row_with("");
    return '{' + std::string(size + 1 - line.size(), ' ') + line.substr(1);
  }
  std::string letters() { return read_file(dir.path("dead.ndjson")); }
};

TEST_F(Limits, NamesOfTheGreatestLengthAreStored) {
  const std::string name(1024, 'n');
  exactly_once();
  pipeline["schema.change.behavior"] = "evolve";
  pipeline["name"] = repeated("é", 1024);
  source["transactions"] = "marked";
  server.create_table(name, "id BIGINT NOT NULL", "id");
  const std::string partition = fmt::format(R"(,"partition":"{}","txn_end":true)", std::string(16384, 'p'));
  EXPECT_THAT(load(row_with(fmt::format(R"(,"{}":7)", name), name, partition)), exits(0));
  EXPECT_EQ(server.value(fmt::format("SELECT {0} FROM {0}", name)), "7");
}

TEST_F(Limits, ARecordWithALongerNameIsBad) {
  source["transactions"] = "marked";
  pipeline["dead-letter.scope"] = "row";
  pipeline["schema.change.behavior"] = "evolve";
  const std::string end = R"(,"txn_end":true)";
  const std::string past_server(1025, 'n');
  const std::string past_record(16385, 'n');
  const std::map<std::string, std::string> lines = {
      {"table name .* 1025 characters, and the limit is 1024", row_with("", past_server, end)},
      {"column name .* 1025 characters, and the limit is 1024", row_with(",\"" + past_server + "\":1", "log", end)},
      {"table name .* bytes, and the limit is 16384", row_with("", past_record, end)},
      {"column name .* 16385 bytes", row_with(",\"" + past_record + "\":1", "log", end)},
      {"partition name .* 16385 bytes", row_with("", "log", end + R"(,"partition":")" + past_record + '"')}};
  std::string all;
  for (const auto& [message, line] : lines) {
    EXPECT_THAT(load(line), exits(65, testing::ContainsRegex("input.ndjson:1: .*" + message)));
    all += line;
  }
  pipeline["dead-letter"] = "dead.ndjson";
  EXPECT_THAT(load(all + log_rows(1, 1, end)), exits(0));
  for (const auto& [message, line] : lines) EXPECT_THAT(letters(), testing::ContainsRegex(message));
  EXPECT_EQ(logged(), "1");
}

TEST_F(Limits, TryEvolveSkipsAColumnWithALongerName) {
  pipeline["schema.change.behavior"] = "try_evolve";
  EXPECT_THAT(load(row_with(",\"" + std::string(1025, 'n') + "\":1")),
              exits(0, AllOf(HasSubstr("try_evolve skips"), HasSubstr("limit is 1024"))));
  EXPECT_EQ(logged(), "2");
}

TEST_F(Limits, ALongNameThatNeverReachesTheServerIsTaken) {
  const std::string name(16384, 'n');
  tables = fmt::format(
      "  - {{source-table: 'other.\\.*', sink-table: {0}.log}}\ntables:\n"
      "  - {{name: {0}.log, include-columns: [id]}}\n",
      server.database());
  EXPECT_THAT(load(fmt::format(R"({{"table":"other.{}","row":{{"id":1,"{}":2}}}})", name.substr(6), name)), exits(0));
  EXPECT_EQ(logged(), "1");
}

TEST_F(Limits, ALongNameInAnOptionExits78) {
  sink[kMultiTable] = "false";
  const auto route_to = [&](size_t database, size_t table) {
    return check_with(fmt::format("  - {{source-table: a.b, sink-table: {}.{}}}\n", std::string(database, 'd'),
                                  std::string(table, 't')));
  };
  EXPECT_THAT(route_to(256, 1024), exits(0));
  EXPECT_THAT(route_to(257, 1), exits(78, AllOf(HasSubstr("route 2: database name"), HasSubstr("limit is 256"))));
  EXPECT_THAT(route_to(1, 1025), exits(78, AllOf(HasSubstr("route 2: table name"), HasSubstr("limit is 1024"))));
  tables.clear();
  pipeline["name"] = std::string(1025, 'j');
  EXPECT_THAT(load(log_rows(1, 1)), exits(78, AllOf(HasSubstr("pipeline.name"), HasSubstr("limit is 1024"))));
}

TEST_F(Limits, ThePipelineFilesSize) {
  const size_t room = (size_t{4} << 20) - read_file(pipeline_file()).size();
  EXPECT_THAT(check_with(std::string(room + 1, '#')), exits(78, HasSubstr("may have 4 MiB")));
  if (kSanitized) return;  // Parsing the file would take seconds.
  EXPECT_THAT(check_with(std::string(room, '#')), exits(0));
}

TEST_F(Limits, ThePipelineFilesAliasesCountAsTheirText) {
  const auto aliases = [](const std::string& value, size_t uses) {
    return fmt::format("x:\n  a: &a {}\n  b: [{}]\n", value, repeated("*a,", uses));
  };
  const std::string text(10'000, 'v');
  EXPECT_THAT(check_with(aliases(text, 1600)), exits(78, HasSubstr("unknown")));
  EXPECT_THAT(check_with(aliases(text, 1700)), exits(78, HasSubstr("more than 16 MiB of text")));
  if (kSanitized) return;  // So many values would take seconds.
  EXPECT_THAT(check_with(aliases("{" + text.substr(0, 1000) + ": 1}", 17'000)), exits(78, HasSubstr("16 MiB")));
  EXPECT_THAT(
      check_with(aliases("[" + repeated("{k: 1},", 500) + "]", 0) + "  c: [" + repeated("{k: *a},", 201) + "]\n"),
      exits(78, HasSubstr("more than 200000 values")));
}

TEST_F(Limits, ThePipelineFilesDepthAndLists) {
  const auto nested = [](size_t levels) {
    return "x: " + repeated("{k: ", levels) + "1" + repeated("}", levels) + '\n';
  };
  EXPECT_THAT(check_with(nested(16)), exits(78, HasSubstr("unknown")));
  EXPECT_THAT(check_with(nested(17)), exits(78, HasSubstr("more than 16 levels")));
  EXPECT_THAT(check_with(nested(3000)), exits(78, HasSubstr("more than 16 levels")));
  EXPECT_THAT(check_with("x:\n  - [" + repeated("a,", 200'000) + "]\n"), exits(78, HasSubstr("200000 commas")));
}

TEST_F(Limits, OneRegularExpressionsSize) {
  const auto expression = [](size_t names) { return "public.(" + repeated("customer_orders_123|", names) + "log)"; };
  source["tables"] = expression(1500);
  EXPECT_THAT(check(), exits(0));
  const auto too_large = exits(78, HasSubstr("list its tables with commas"));
  source["tables"] = expression(2000);
  EXPECT_THAT(check(), too_large);
  source["tables"] = "public.log";
  for (int i = 0; i < 2000; ++i) source["tables"] += fmt::format(",public.customer_orders_{}", i);
  EXPECT_THAT(load(log_rows(1, 1)), exits(0));
  EXPECT_EQ(logged(), "1");
  // An entry whose name matched nothing would let its excluded columns through.
  EXPECT_THAT(check_with("tables:\n  - name: " + expression(2000) + "\n    exclude-columns: [note]\n"), too_large);
}

TEST_F(Limits, ColumnsNestingAndTables) {
  tables = fmt::format("tables:\n  - {{name: {}.log, include-columns: [id]}}\n", server.database());
  std::string members;
  for (int column = 1; column < 10'000; ++column) members += fmt::format(R"(,"c{}":1)", column);
  const auto nested = [](size_t levels) { return R"(,"c":)" + repeated("[", levels) + repeated("]", levels); };
  EXPECT_THAT(load(row_with(members + R"(,"c":1)")), exits(65, HasSubstr("limit of 10000 columns")));
  EXPECT_THAT(load(row_with(nested(129))), exits(65, HasSubstr("limit of 128 levels")));
  EXPECT_THAT(load(row_with(members) + row_with(nested(128))), exits(0));

  server.create_table("other", "id BIGINT");
  pipeline["max-tables"] = "1";
  EXPECT_THAT(load(log_rows(5, 5) + row_with("", "other")), exits(78, HasSubstr("raise pipeline.max-tables")));
}

TEST_F(Limits, ALongLineStopsARunWithoutDeadLetters) {
  pipeline["max-line-size"] = "1kb";
  EXPECT_THAT(load(line_of(1024) + line_of(1025)), exits(65, HasSubstr("input.ndjson:2: the record is longer")));
  EXPECT_EQ(logged(), "2");
}

TEST_F(Limits, ALongLineIsSetAsideOnceAndNeverHeld) {
  exactly_once();
  pipeline = {{"name", "job"}, {"max-line-size", "1kb"}, {"dead-letter", "dead.ndjson"}};
  const size_t size = kSanitized ? 200'000 : 50'000'000;
  dir.write("input.ndjson", log_rows(1, 1) + line_of(size) + log_rows(3, 3));
  EXPECT_THAT(capped({"run", pipeline_file()}, 48), exits(0));
  EXPECT_EQ(logged(), "1 3");
  EXPECT_THAT(letters(), HasSubstr(fmt::format("input.ndjson:2: the line has {} bytes", size)));
}

TEST_F(Limits, RaisingTheLineLimitKeepsTheFilesPosition) {
  exactly_once();
  pipeline = {{"name", "job"}, {"max-line-size", "1kb"}, {"dead-letter", "dead.ndjson"}};
  const std::string input = log_rows(1, 1) + line_of(100'000) + log_rows(3, 3);
  EXPECT_THAT(load(input), exits(0));
  const std::string first_letters = letters();
  EXPECT_THAT(load(input + log_rows(4, 4)), exits(0));
  EXPECT_EQ(letters(), first_letters);
  pipeline["max-line-size"] = "1mb";
  EXPECT_THAT(load(input + log_rows(4, 5)), exits(0));
  EXPECT_EQ(logged(), "1 3-5");
  EXPECT_THAT(starsink("run", {"--input", dir.write("line.ndjson", line_of(100'000))}), exits(0));
  EXPECT_EQ(logged(), "1-5");
}

TEST_F(Limits, ALongLineTakesItsTransactionWithIt) {
  source["transactions"] = "marked";
  pipeline = {{"max-line-size", "1kb"}, {"dead-letter", "dead.ndjson"}};
  const std::string end = R"(,"txn_end":true)";
  EXPECT_THAT(load(log_rows(1, 1) + line_of(2000) + log_rows(3, 3, end) + log_rows(4, 4, end)), exits(0));
  EXPECT_EQ(logged(), "4");
  EXPECT_THAT(letters(), AllOf(HasSubstr(R"("id":1)"), HasSubstr("2000 bytes"), HasSubstr(R"("id":3)")));
}

TEST_F(Limits, ALongLineThatNoFileKeepsOrThatIsAHeaderStopsTheRun) {
  pipeline = {{"max-line-size", "1kb"}, {"dead-letter", "dead.ndjson"}};
  EXPECT_THAT(capped({"run", pipeline_file(), "--input", "-"}, 64, line_of(2000)), exits(65, HasSubstr("stdin:1")));
  source["format"] = "csv";
  source["table"] = "public.log";
  const std::string text(2000, 'x');
  EXPECT_THAT(load("id," + text + "\nid,note\n1,a\n"), exits(65, HasSubstr("pipeline.max-line-size")));
  EXPECT_THAT(load("id,note\n1,a\n2,\"" + text + "\"\n3,c\n"), exits(0));
  EXPECT_EQ(logged(), "1 3");
}

TEST_F(Limits, RaisingTheLineLimitKeepsALogsPosition) {
  exactly_once();
  source["format"] = "wal2json";
  pipeline = {{"name", "job"}, {"max-line-size", "1kb"}, {"dead-letter", "dead.ndjson"}};
  std::string input = wal(1, {1}) + wal(2, {2});
  input.insert(input.find(R"("action":"I")"), 2000, ' ');
  EXPECT_THAT(load(input), exits(0));
  pipeline["max-line-size"] = "1mb";
  EXPECT_THAT(load(input + wal(3, {3})), exits(0));
  EXPECT_EQ(logged(), "2-3");
}

TEST_F(Limits, ALongLineBeforeAPositionOfRelease100StopsTheRun) {
  exactly_once();
  pipeline["dead-letter"] = "dead.ndjson";
  const std::string input = log_rows(1, 1) + line_of(2000) + log_rows(3, 3);
  ASSERT_THAT(load(input), exits(0));
  uint64_t hash = 0;
  for (const std::string& line : split(trim(input), '\n')) hash = stable_hash(line, hash) & (UINT64_MAX >> 4);
  server.execute(
      fmt::format("INSERT INTO starsink_progress SELECT job_key, partition_key, format_version, job, partition_name, "
                  "source_offset, '{:x}', retired_at FROM starsink_progress",
                  hash));
  pipeline["max-line-size"] = "1kb";
  EXPECT_THAT(load(input + log_rows(4, 4)), exits(78, HasSubstr("input.ndjson:2: the line is longer")));
  pipeline["max-line-size"] = "1mb";
  EXPECT_THAT(load(input + log_rows(4, 4)), exits(0));
  EXPECT_EQ(logged(), "1-4");
}

TEST_F(Limits, ALongLineIsLoadedInPlaceOfItsNote) {
  source["transactions"] = "marked";
  pipeline = {{"max-line-size", "1kb"}, {"dead-letter", "dead.ndjson"}};
  ASSERT_THAT(load(log_rows(1, 1) + line_of(2000) + log_rows(3, 3, R"(,"txn_end":true)")), exits(0));
  EXPECT_THAT(letters(), HasSubstr("as an event in place of this note"));
  std::string event = line_of(2000);
  replace_all(event, "public", server.database());
  std::string mended;
  for (const std::string& line : split(trim(letters()), '\n'))
    mended += contains(line, R"("unparsed":)") ? event : line + '\n';
  pipeline["max-line-size"] = "1mb";
  EXPECT_THAT(starsink("run", {"--input", dir.write("mended.ndjson", mended)}), exits(0));
  EXPECT_EQ(logged(), "1-3");
}

TEST_F(Limits, TheBlankRowsAboveALongOrMalformedRowAreKept) {
  server.create_table("single", "v VARCHAR(10)");
  source["format"] = "csv";
  source["table"] = "public.single";
  pipeline = {{"max-line-size", "1kb"}, {"dead-letter", "dead.ndjson"}, {"dead-letter.scope", "row"}};
  const std::string input = "v\n1\n\n\n" + std::string(2000, 'x') + "\n2\n\n\"a\"b\n3\n";
  const auto nulls = [&] { return server.value("SELECT COUNT(*) FROM single WHERE v IS NULL"); };
  EXPECT_THAT(load(input), exits(0));
  EXPECT_EQ(nulls(), "3");
  EXPECT_EQ(server.value("SELECT COUNT(*) FROM single"), "6");

  pipeline["dead-letter.scope"] = "transaction";
  EXPECT_THAT(starsink("run", {"--input", dir.write("other.csv", "v\n0" + input.substr(1))}), exits(0));
  EXPECT_EQ(nulls(), "3");
  const auto is_null_row = [](const std::string& line) { return contains(line, R"("v":null)"); };
  EXPECT_EQ(std::ranges::count_if(split(letters(), '\n'), is_null_row), 3);
}

TEST_F(Limits, ALongCsvRowStopsTheRunUntilTheColumnsAreKnown) {
  source["format"] = "csv";
  source["table"] = "public.fresh";
  pipeline = {{"max-line-size", "1kb"}, {"dead-letter", "dead.ndjson"}};
  const std::string rows = "1," + std::string(2000, 'x') + "\n2,b\n";
  const auto stops = exits(65, HasSubstr("before the file's columns are known; raise that option"));
  EXPECT_THAT(load("id,note\n" + rows), stops);
  source["table"] = "public.log";
  source["csv.header"] = "false";
  EXPECT_THAT(load('\n' + rows), stops);
  EXPECT_THAT(load(rows), exits(0));
  EXPECT_EQ(logged(), "2");
}

TEST_F(Limits, TheRowsAboveACsvHeader) {
  source["format"] = "csv";
  source["table"] = "public.log";
  EXPECT_THAT(load(repeated("title\n", 51) + "id,note\n1,a\n"), exits(78, HasSubstr("header")));
  EXPECT_THAT(load(repeated("title\n", 50) + "id,note\n1,a\n"), exits(0));
  EXPECT_EQ(logged(), "1");
}

TEST_F(Limits, APrimaryKeysSize) {
  server.create_table("keyed", "k VARCHAR(200) NOT NULL", "k");
  const auto row = [](size_t size) {
    return fmt::format(R"({{"table":"public.keyed","row":{{"k":"{}"}}}})", std::string(size, 'k')) + '\n';
  };
  EXPECT_THAT(load(row(128) + row(129)), exits(65, AllOf(HasSubstr("input.ndjson:2"), HasSubstr("128"))));
  EXPECT_EQ(server.value("SELECT k FROM keyed"), std::string(128, 'k'));
}

TEST_F(Limits, TheGreatestValuesOfOptions) {
  const auto give = [&](size_t more) {
    pipeline = {{"parallelism", std::to_string(1024 + more)},
                {"max-nesting", std::to_string(1024 + more)},
                {"max-tables", std::to_string(1'000'000 + more)},
                {"max-line-size", fmt::format("{}mb", 2048 + more)}};
    sink["sink.max-requests-in-flight"] = std::to_string(4096 + more);
    sink["table.create.num-buckets"] = std::to_string(1'048'576 + more);
    sink["sink.retry.timeout"] = fmt::format("{}d", 36'500 + 100 * more);
    // An option that is always wrong keeps `check` from starting so many subtasks.
    pipeline["no-such-option"] = "1";
    return check();
  };
  EXPECT_THAT(give(0), exits(78, Not(HasSubstr("is not a"))));
  const Finished past = give(1);
  for (const char* range : {"1 to 1024", "8 to 1024", "to 1000000", "to 2gb", "to 4096", "to 1048576", "100 years"})
    EXPECT_THAT(past, exits(78, HasSubstr(range)));
}

TEST_F(Limits, TheLabelPrefixAndATypesNesting) {
  const auto give = [&](size_t more) {
    sink["sink.label-prefix"] = std::string(90 + more, 'p');
    return check_with(fmt::format("tables:\n  - {{name: {}.t, column-types: {{c: '{}INT{}'}}}}\n", server.database(),
                                  repeated("ARRAY<", 64 + more), repeated(">", 64 + more)));
  };
  dir.write("input.ndjson", "");
  EXPECT_THAT(give(0), exits(0));
  EXPECT_THAT(give(1), exits(78, AllOf(HasSubstr("up to 90"), HasSubstr("column-types"))));
}

TEST_F(Limits, TheStepsOfOneRegularExpression) {
  source["tables"] = "public.(a|aa)+(a|aa)+[cd]";
  EXPECT_THAT(load(row_with("", std::string(60, 'a') + 'b')), exits(78, HasSubstr("match limit exceeded")));
}

TEST_F(Limits, TheTokenFile) {
  source = {{"type", "http"}, {"listen", "127.0.0.1:0"}, {"auth-token-file", "token"}};
  dir.write("token", std::string(8191, 'a') + '\n' + std::string(8191, 'b') + '\n');
  EXPECT_THAT(check(), exits(0));
  dir.append("token", "\n");
  EXPECT_THAT(check(), exits(78, HasSubstr("at most 16 KiB")));
  dir.write("token", "a\nb\nc\n");
  EXPECT_THAT(check(), exits(78, HasSubstr("two on two lines")));
}

TEST_F(Limits, TheZstdWindow) {
  // A frame that declares a window of 2^`log` bytes, and has one block that is not compressed.
  const auto frame = [](int log, const std::string& text) {
    const size_t block = text.size() << 3 | 1;
    return std::string("\x28\xB5\x2F\xFD") + '\0' + static_cast<char>((log - 10) << 3) + static_cast<char>(block) +
           static_cast<char>(block >> 8) + '\0' + text;
  };
  EXPECT_THAT(load(frame(28, log_rows(1, 1))), exits(65, AllOf(HasSubstr("128 MiB"), HasSubstr("zstd -dc --long=31"))));
  EXPECT_THAT(load(frame(27, log_rows(1, 1))), exits(0));
  EXPECT_EQ(logged(), "1");
}

}  // namespace
}  // namespace starsink::test
