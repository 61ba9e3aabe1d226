#include "cli/fixture.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "base/text.h"

namespace starsink::test {
namespace {

std::string yaml_block(const std::string& name, const Keys& keys) {
  std::string yaml = keys.empty() ? "" : name + ":\n";
  for (const auto& [key, value] : keys) yaml += fmt::format("  {}: '{}'\n", key, value);
  return yaml;
}

struct ExpectedTable {
  Words columns;
  Rows rows;
};

/// The dump's rows are flat, and no value holds a comma.
std::map<std::string, ExpectedTable> expected_pgbench_tables() {
  std::map<std::string, ExpectedTable> expected;
  for (const auto& line : split(read_file("tests/data/pgbench.expected.ndjson"), '\n')) {
    const size_t name = line.find('.') + 1;
    const size_t row = line.rfind('{') + 1;
    ExpectedTable& table = expected[line.substr(name, line.find('"', name) - name)];
    table.columns.clear();
    table.rows.emplace_back();
    for (const auto& member : split(line.substr(row, line.size() - row - 2), ',')) {
      table.columns.push_back(member.substr(1, member.find(':') - 2));
      table.rows.back().push_back(comparable(member.substr(member.find(':') + 1)));
    }
  }
  return expected;
}

}  // namespace

testing::Matcher<const Finished&> exits(int code, const testing::Matcher<const std::string&>& err) {
  return AllOf(testing::Field("exit_code", &Finished::exit_code, code), testing::Field("err", &Finished::err, err));
}

void PrintTo(const Finished& finished, std::ostream* out) {
  *out << "exit " << finished.exit_code << "\nstdout: " << finished.out.substr(0, 4000)
       << "\nstderr: " << finished.err.substr(0, 4000);
}

void CliTest::TearDown() {
  if (!TestServer::is_real_cluster()) server.sandbox().on_commit(nullptr);
}

void CliTest::exactly_once() {
  sink["sink.semantic"] = "exactly-once";
  pipeline["name"] = "job";
}

void CliTest::read_pgbench_stream() {
  source["format"] = "wal2json";
  source["path"] = std::filesystem::absolute(kPgbenchStream);
}

std::string CliTest::pipeline_file(const std::string& directory) const {
  const std::string route = fmt::format(
      "route:\n  - source-table: public.\\.*\n    sink-table: {}.<>\n    replace-symbol: <>\n", server.database());
  const std::string yaml =
      yaml_block("source", source) + server.sink_yaml(sink) + route + tables + yaml_block("pipeline", pipeline);
  // A process that was started a moment ago may be reading the file.
  const std::string path = dir.path(directory + "/pipeline.yaml");
  std::filesystem::rename(dir.write(directory + "/.pipeline.new", yaml), path);
  return std::filesystem::path(path).lexically_normal();
}

Finished CliTest::starsink(const std::string& command, const Words& options, std::string_view input) const {
  Words arguments{starsink_binary(), command, pipeline_file()};
  arguments.insert(arguments.end(), options.begin(), options.end());
  return run_process(arguments, input);
}

std::unique_ptr<Process> CliTest::start(const Words& options) const {
  Words arguments{starsink_binary(), "run", pipeline_file()};
  arguments.insert(arguments.end(), options.begin(), options.end());
  return std::make_unique<Process>(arguments);
}

void CliTest::stop(Process& process) {
  process.signal(SIGTERM);
  EXPECT_EQ(process.wait(), 0) << process.err();
}

std::string CliTest::log_rows(int first, int last, const std::string& extra) {
  std::string lines;
  for (int id = first; id <= last; ++id) {
    lines += fmt::format("{{\"table\":\"public.log\",\"row\":{{\"id\":{}}}{}}}\n", id, extra);
  }
  return lines;
}

std::string CliTest::logged() {
  const Rows rows = server.rows("SELECT id FROM log ORDER BY id");
  Words runs;
  for (size_t first = 0, last = 0; first < rows.size(); first = ++last) {
    while (last + 1 < rows.size() && std::stol(rows[last + 1][0]) == std::stol(rows[last][0]) + 1) ++last;
    runs.push_back(first == last ? rows[first][0] : rows[first][0] + "-" + rows[last][0]);
  }
  return join(runs, " ");
}

bool CliTest::becomes_logged(const std::string& ids) {
  if (wait_until([&] { return logged() == ids; })) return true;
  ADD_FAILURE() << "the log holds " << logged() << ", not " << ids;
  return false;
}

Words CliTest::pgbench_sums() {
  const Keys columns{{"accounts", "abalance"}, {"branches", "bbalance"}, {"history", "delta"}, {"tellers", "tbalance"}};
  Words sums;
  for (const auto& [table, column] : columns) {
    try {
      sums.push_back(server.value(fmt::format("SELECT COALESCE(SUM({}), 0) FROM pgbench_{}", column, table)));
    } catch (const sandbox::Error&) {
      sums.emplace_back("0");
    }
  }
  return sums;
}

void CliTest::expect_pgbench_tables() {
  EXPECT_EQ(pgbench_sums(), Words(4, "-37887"));
  auto expected = expected_pgbench_tables();
  ASSERT_EQ(expected.size(), 4U);
  for (auto& [name, table] : expected) {
    Rows stored = server.rows(fmt::format("SELECT {} FROM {}", join(table.columns, ", "), name));
    for (auto& row : stored) std::ranges::transform(row, row.begin(), comparable);
    std::ranges::sort(stored);
    std::ranges::sort(table.rows);
    EXPECT_EQ(stored, table.rows) << name;
  }
}

void CliTest::watch_pgbench_sums() {
  server.sandbox().on_commit([this](const sandbox::Commit&) {
    const Words sums = pgbench_sums();
    ++commits;
    if (sums != Words(4, sums[0])) ++torn_commits;
  });
}

std::string comparable(std::string value) {
  std::erase(value, '"');
  if (value == "null") return "NULL";
  std::ranges::replace(value, 'T', ' ');
  if (contains(value, ":") && contains(value, ".")) value.erase(value.find_last_not_of('0') + 1);
  return value;
}

Words shell_blocks(const std::string& page, const std::string& heading) {
  constexpr std::string_view kOpening = "```sh\n";
  std::string text = read_file(page);
  text = text.substr(text.find("\n## " + heading)).substr(1);
  text = text.substr(0, text.find("\n## "));
  Words blocks;
  for (size_t at = text.find(kOpening); at != std::string::npos; at = text.find(kOpening, at)) {
    at += kOpening.size();
    blocks.push_back(text.substr(at, text.find("```", at) - at));
  }
  return blocks;
}

std::string pgbench_transactions(int first, int last) {
  constexpr int kLinesEach = 6;
  static const Words lines = split(read_file(kPgbenchStream), '\n');
  return join({lines.begin() + first * kLinesEach, lines.begin() + last * kLinesEach}, "\n") + "\n";
}

}  // namespace starsink::test
