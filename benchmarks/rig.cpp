#include "rig.h"

#include <fmt/format.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>
#include <sstream>

#include "base/text.h"
#include "change_files.h"
#include "support/process.h"

namespace starsink::bench {
namespace {

constexpr Seconds kRunLimit{240};

std::string this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::string sidecar_program() { return std::filesystem::path(this_program()).parent_path().parent_path() / "starsink"; }

double children_cpu_seconds() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

double cpu_seconds_of(const test::Process& process) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(process.pid(), &clock) != 0 || clock_gettime(clock, &time) != 0) {
    throw std::runtime_error("it has ended: " + process.err());
  }
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

double peak_mb_of(test::Process& process) { return static_cast<double>(process.peak_rss_bytes()) / 1e6; }

void expect_success(test::Process& process, Seconds limit) {
  const int code = process.wait(std::chrono::ceil<std::chrono::milliseconds>(limit));
  if (code != 0) throw std::runtime_error(fmt::format("exit code {}: {}", code, printable(process.err(), 2000)));
}

/// Runs a command, and reads the "name value" lines that it prints.
Figures figures_from(const Words& command, Seconds limit) {
  test::Process process(command);
  expect_success(process, limit);
  Figures figures{{"peak_mb", peak_mb_of(process)}};
  std::istringstream lines(process.out());
  std::string name;
  for (double value = 0; lines >> name >> value;) figures[name] = value;
  return figures;
}

Figures with_rates(Figures figures) {
  if (!figures.contains("seconds")) return figures;
  figures["million_rows_per_s"] = figures.at("rows") / 1e6 / figures.at("seconds");
  figures["cpu_ns_per_row"] = figures.at("cpu_seconds") * 1e9 / figures.at("rows");
  return figures;
}

}  // namespace

Rig::Rig(RigOptions options) : options_(std::move(options)), server_(options_.count_rows) {}

Words Rig::prepare(const Words& own) {
  Words words{"load-url=" + server_.load_url(),
              "jdbc-url=" + server_.jdbc_url(),
              fmt::format("database={}", kDatabase),
              "table-prefix=keyed",
              "tables=8",
              "partitions=1",
              fmt::format("transaction-rows={}", kRowsPerTransaction),
              fmt::format("warm-up={}", options_.seconds / 4),
              fmt::format("seconds={}", options_.seconds)};
  words.insert(words.end(), own.begin(), own.end());
  words.insert(words.end(), options_.settings.begin(), options_.settings.end());
  const Job job(words);
  if (size_t& made = tables_made_[job.text("table-prefix")]; made < job.tables().size()) {
    create_tables(job);
    made = job.tables().size();
  }
  server_.reset({});
  return words;
}

Words Rig::command(const std::string& program, bool wrapped, const Words& arguments) const {
  Words words = wrapped ? split(options_.wrapper, ' ') : Words();
  words.push_back(program);
  words.insert(words.end(), arguments.begin(), arguments.end());
  return words;
}

void Rig::check_delivery(Figures figures, bool compressed) const {
  const double written = figures["rows"] + figures["warm_up_rows"];
  const Delivered delivered = server_.delivered();
  const auto bytes = static_cast<double>(delivered.bytes);
  bool arrived = bytes > 0.9 * kRowSize * written;
  if (server_.counts_rows()) arrived = static_cast<double>(delivered.rows) == written;
  if (compressed) arrived = bytes > 0 && figures["rows_sent"] == written;
  if (arrived && written > 0) return;
  throw std::runtime_error(fmt::format("it wrote {:.0f} rows, but the server committed {} bytes and counted {} rows",
                                       written, delivered.bytes, delivered.rows));
}

Figures Rig::run(const std::string& contender, const Words& own, Link link) {
  Words words = prepare(own);
  const bool compressed = Job(words).config().compression != Compression::kNone && contender != "floor";
  words.insert(words.begin(), {"contender", contender});
  server_.reset(link);
  Figures figures = figures_from(command(this_program(), contender != "floor", words), kRunLimit);
  check_delivery(figures, compressed);
  if (link.megabits > 0) {
    figures["wire_bytes_per_row"] = static_cast<double>(server_.delivered().bytes) / figures.at("rows");
  }
  return with_rates(figures);
}

Figures Rig::run_outside(const std::string& case_name, const Words& own) {
  Rows rows(kRowSize);
  std::string lap;
  for (size_t index = 0; index < Rows::kPerLap; ++index) lap.append(rows.next()).push_back('\n');
  Words words = prepare(own);
  words.insert(words.begin(), {"-c", "exec " + options_.outside + " \"$@\"", "sh", "case=" + case_name,
                               "rows-file=" + directory_.write("rows.ndjson", lap)});
  const Figures figures = figures_from(command("sh", false, words), Seconds(options_.outside_limit));
  check_delivery(figures, false);
  return with_rates(figures);
}

uint64_t Rig::file_rows() const { return static_cast<uint64_t>(options_.seconds * 1'000'000); }

std::string Rig::change_file(const std::string& format) {
  std::string path = directory_.path("changes.ndjson");
  if (format != file_format_) write_change_file(path, format, Job(prepare({})).tables(), file_rows());
  file_format_ = format;
  return path;
}

Words Rig::sidecar_command(const std::string& format, const std::string& path, bool follow) {
  std::string text =
      fmt::format("source:\n  type: file\n  format: {}\n  path: {}\n  follow: {}\n", format, path, follow);
  text += "sink:\n  type: starrocks\n  username: root\n  sink.transaction.multi-table.enabled: true\n";
  for (auto word : prepare({})) {
    if (word.starts_with("sink.") || contains(word, "-url="))
      text += "  " + word.replace(word.find('='), 1, ": ") + '\n';
  }
  return command(sidecar_program(), !follow, {"run", directory_.write("pipeline.yaml", text)});
}

Figures Rig::run_sidecar(const std::string& format) {
  const Words words = sidecar_command(format, change_file(format), false);
  const double cpu_start = children_cpu_seconds();
  const auto start = Clock::now();
  test::Process process(words);
  expect_success(process, kRunLimit);
  const Figures figures{{"rows", static_cast<double>(file_rows())},
                        {"seconds", Seconds(Clock::now() - start).count()},
                        {"cpu_seconds", children_cpu_seconds() - cpu_start},
                        {"peak_mb", peak_mb_of(process)}};
  check_delivery(figures, false);
  return with_rates(figures);
}

Figures Rig::parse_file(const std::string& format) {
  const Words words{this_program(), "contender", "simdjson", "format=" + format, "path=" + change_file(format)};
  const Figures figures = figures_from(words, kRunLimit);
  if (figures.at("rows") != static_cast<double>(file_rows())) throw std::runtime_error("it missed rows");
  return with_rates(figures);
}

Figures Rig::run_idle() {
  constexpr int kRows = 1000;
  const std::string path = directory_.path("followed.ndjson");
  write_change_file(path, "events", Job(prepare({})).tables(), kRows);
  test::Process process(sidecar_command("events", path, true));
  if (!test::wait_until([&] { return server_.delivered().labels > 0 || !process.running(); })) {
    throw std::runtime_error("it committed nothing: " + process.err());
  }
  std::this_thread::sleep_for(Seconds(options_.seconds / 4));
  const double cpu_start = cpu_seconds_of(process);
  const Seconds window(options_.seconds * 2);
  std::this_thread::sleep_for(window);
  const Figures figures{{"rows", kRows},
                        {"cpu_percent", (cpu_seconds_of(process) - cpu_start) / window.count() * 100},
                        {"peak_mb", peak_mb_of(process)}};
  process.signal(SIGTERM);
  expect_success(process, kRunLimit);
  check_delivery(figures, false);
  return figures;
}

}  // namespace starsink::bench
