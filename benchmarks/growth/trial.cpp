#include "growth/trial.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "base/text.h"

namespace starsink::bench {
namespace {

constexpr std::chrono::minutes kLongestRun{3};

double cpu_of_children() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

std::string block_of(const char* name, const Trial::Options& options) {
  std::string text = options.empty() ? "" : fmt::format("{}:\n", name);
  for (const auto& [option, value] : options) text += fmt::format("  {}: {}\n", option, json_string(value));
  return text;
}

void demand_success(test::Process& process) {
  if (const int code = process.wait(kLongestRun); code != 0) {
    const std::string log = process.err();
    throw std::runtime_error(fmt::format("exit code {}: {}", code,
                                         printable(log.substr(log.size() - std::min<size_t>(log.size(), 600)), 800)));
  }
}

}  // namespace

Trial::Trial() {
  server.query("CREATE DATABASE d");
  server.query("CREATE TABLE d.t (id INT NOT NULL, n INT, s VARCHAR(1048576)) PRIMARY KEY (id)");
  server.query("CREATE TABLE d.log (id INT)");
}

void Trial::write(uint64_t count, const Lines& lines, const std::string& file) {
  std::ofstream out(directory_.path(file));
  for (uint64_t number = 0; number < count; ++number) {
    const std::string line = lines(number);
    note_line(line);
    out << line << '\n';
  }
  if (!out.flush()) throw std::runtime_error("cannot write " + directory_.path(file));
}

std::vector<std::string> Trial::command() const {
  Options whole_sink = sink;
  whole_sink.insert({{"jdbc-url", server.jdbc_url()},
                     {"load-url", server.load_url()},
                     {"username", "root"},
                     {"password", ""},
                     {"sink.database", "d"},
                     {"sink.spill-directory", directory_.path()},
                     {"sink.transaction.multi-table.buffer-size", std::to_string(buffer_bytes)}});
  const std::string yaml = block_of("source", source) + block_of("sink", whole_sink) + block_of("pipeline", pipeline) +
                           (tables.empty() ? "" : "tables:\n" + tables) + (routes.empty() ? "" : "route:\n" + routes);
  const auto build = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
  return {build / "starsink", "run", directory_.write("pipeline.yaml", yaml), "--json"};
}

std::string Trial::measure(const std::vector<std::string>& words,
                           const std::function<void(test::Process&)>& meanwhile) {
  const double before = cpu_of_children();
  test::Process process(words);
  meanwhile(process);
  demand_success(process);
  usage_.cpu_seconds += cpu_of_children() - before;
  usage_.peak_bytes = std::max(usage_.peak_bytes, process.peak_rss_bytes());
  return process.out();
}

void Trial::prepare() {
  test::Process process(command());
  demand_success(process);
}

void Trial::run_counted(const std::vector<std::string>& words, uint64_t rows) {
  const std::string summary = measure(words, [](test::Process& /*process*/) {});
  const std::string_view member = R"("rows":)";
  const size_t start = summary.find(member);
  if (start == std::string::npos || std::stoull(summary.substr(start + member.size())) != rows)
    throw std::runtime_error(fmt::format("it should have loaded {} rows: {}", rows, printable(summary, 400)));
}

void Trial::run(uint64_t rows) { run_counted(command(), rows); }

void Trial::dry_run(uint64_t rows) {
  std::vector<std::string> words = command();
  words.emplace_back("--dry-run");
  run_counted(words, rows);
}

void Trial::serve(const std::function<void(test::Process&)>& feed) {
  measure(command(), [&](test::Process& process) {
    feed(process);
    process.peak_rss_bytes();
    process.signal(SIGTERM);
  });
}

void Trial::await_rows(const std::string& table, uint64_t rows) {
  const auto has_them = [&] {
    return server.query("SELECT COUNT(*) FROM " + table).rows.at(0).at(0) == std::to_string(rows);
  };
  if (!test::wait_until(has_them)) throw std::runtime_error(fmt::format("{} did not reach {} rows", table, rows));
}

Usage Trial::usage() const {
  Usage usage = usage_;
  usage.bound_bytes = 2 * buffer_bytes + (size_t{48} << 20) + 6 * longest_line_ + bytes_beyond_bound;
  return usage;
}

}  // namespace starsink::bench
