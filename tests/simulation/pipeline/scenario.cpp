#include "simulation/pipeline/scenario.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <functional>
#include <stdexcept>
#include <utility>

#include "base/plain_text.h"
#include "base/text.h"
#include "simulation/pipeline/change_log.h"
#include "simulation/pipeline/comparison.h"
#include "support/process.h"

namespace starsink::simulation {
namespace {

constexpr size_t kStages = 3;

struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The settings that a seed chooses.
struct Choices {
  explicit Choices(Dice& dice)
      : log(change_logs()[dice.below(change_logs().size())]),
        multi_table(dice.percent(55)),
        exactly_once(multi_table && dice.percent(50)),
        old_server(!multi_table && dice.percent(30)),
        dead_letters(dice.percent(50)),
        follows(dice.percent(25)),
        small_buffer(dice.percent(50)),
        existing_rows(dice.percent(60)),
        server_faults(dice.percent(25)),
        subtasks(1 + dice.below(2)) {}

  [[nodiscard]] std::string text() const {
    return fmt::format("{}, {}{}{}{}", log.name, multi_table ? "multi-table" : "per-table",
                       exactly_once ? ", exactly-once" : "", dead_letters ? ", dead letters" : "",
                       follows ? ", followed" : "");
  }

  const ChangeLog& log;
  bool multi_table;
  bool exactly_once;
  bool old_server;
  bool dead_letters;
  bool follows;
  bool small_buffer;
  bool existing_rows;  ///< The first rows come from files that later runs do not read.
  bool server_faults;
  size_t subtasks;  ///< Each reads the log of a database of its own.
};

class PipelineScenario {
 public:
  PipelineScenario(uint64_t seed, const PipelineRun& run)
      : run_(run), dice_(seed), server_({.version = choices_.old_server ? "3.3.9" : "4.1.7", .seed = seed}) {
    // A job reads the log positions of only one PostgreSQL server.
    const size_t inputs = choices_.log.format == "wal2json" ? 1 : choices_.subtasks;
    for (size_t i = 0; i < inputs; ++i) databases_.emplace_back(dice_, i, choices_.log.abilities);
  }

  std::string play() {
    try {
      start_databases();
      for (size_t stage = 0; stage < kStages; ++stage) play_stage(stage);
      if (!set_aside_.empty()) feed_back();
      return "";
    } catch (const Violation& violation) {
      return fmt::format("{} [{}]", violation.what(), choices_.text());
    }
  }

 private:
  void trace(const std::string& text) const {
    if (run_.tracing) fmt::print("{}\n", text);
  }

  static std::string input_name(size_t input) { return fmt::format("changes{}.ndjson", input); }

  void append(const std::string& file, const std::string& lines) {
    trace(fmt::format("# to {}\n{}", file, trim(lines)));
    directory_.append(file, lines);
  }

  void write_pipeline(const std::string& path, bool follows) {
    const bool marked = choices_.log.format == "events";
    // Only a table that starsink made is truncated by default.
    const bool evolves = !choices_.log.has_types && choices_.log.abilities.truncates;
    const std::string text =
        fmt::format("source: {{type: file, format: {}, path: '{}', follow: {}{}}}\n", choices_.log.format, path,
                    follows, marked ? ", transactions: marked" : "") +
        server_.sink_yaml({{"sink.transaction.multi-table.enabled", choices_.multi_table ? "true" : "false"},
                           {"sink.semantic", choices_.exactly_once ? "exactly-once" : "at-least-once"},
                           {"sink.buffer-flush.max-bytes", choices_.small_buffer ? "16kb" : "8mb"},
                           {"sink.buffer-flush.interval-ms", "5"},
                           {"sink.spill-directory", directory_.path()}}) +
        fmt::format("route: [{{source-table: 'shop.\\.*', sink-table: {}.<>, replace-symbol: <>}}]\n",
                    server_.database()) +
        fmt::format("pipeline: {{name: job, parallelism: {}{}{}}}\n", choices_.subtasks,
                    choices_.dead_letters ? ", dead-letter: dead.ndjson" : "",
                    evolves ? ", schema.change.behavior: evolve" : "");
    trace(text);
    directory_.write("pipeline.yaml", text);
  }

  void create_targets() {
    for (const SourceDatabase& database : databases_) {
      for (const SourceTable& table : database.tables()) {
        if (table.layout.table == "log" && &database != &databases_.front()) continue;
        server_.create_table('`' + table.layout.table + '`', "id INT NOT NULL, n INT, note STRING, body STRING",
                             table.layout.keyed ? "id" : "");
      }
    }
  }

  void start_databases() {
    if (!choices_.log.has_types) create_targets();
    for (size_t i = 0; i < databases_.size(); ++i) {
      const std::string file = choices_.existing_rows ? fmt::format("snapshot{}.ndjson", i) : input_name(i);
      for (const Transaction& transaction : databases_[i].fill()) append(file, choices_.log.write(transaction));
    }
    if (choices_.existing_rows) {
      write_pipeline("snapshot*.ndjson", false);
      expect_exit(0, *start());
    }
    write_pipeline("changes*.ndjson", choices_.follows);
    if (choices_.server_faults)
      server_.sandbox().configure([](sandbox::Options& options) { options.fault_rate = 0.02; });
  }

  void play_stage(size_t stage) {
    for (size_t i = 0; i < databases_.size(); ++i) {
      log_changes(i);
      if (choices_.follows && stage > 0 && dice_.percent(50)) {
        trace("# rotating " + input_name(i));
        std::filesystem::rename(directory_.path(input_name(i)),
                                directory_.path(fmt::format("{}-{}", input_name(i), stage)));
      }
      log_changes(i);
    }
    mark_ends();
    for (size_t kills = dice_.below(3); kills > 0; --kills) run_and_kill();
    if (mend_) {
      run_into_flaw();
      std::exchange(mend_, nullptr)();
    }
    if (choices_.follows) mark_ends();  // Otherwise the signal could come before the process is ready for it.
    const auto process = start();
    if (choices_.follows) {
      if (!test::wait_until([&] { return !process->running() || has_read_all(*process); }))
        throw Violation("no progress");
      process->signal(SIGTERM);
    }
    expect_exit(0, *process);
    compare();
  }

  /// A run that follows its input goes on once it has parked the flawed row's table.
  void run_into_flaw() {
    if (choices_.follows) mark_ends();
    const auto process = start();
    if (choices_.follows) {
      const auto has_parked = [&] { return contains(process->err(), "is parked") && has_read_all(*process); };
      if (!test::wait_until([&] { return !process->running() || has_parked(); })) throw Violation("no progress");
      if (process->running()) process->signal(SIGTERM);
    }
    expect_exit(65, *process);
  }

  /// Ends each input with a row that shows, once it is stored, that the whole input has been read.
  void mark_ends() {
    for (size_t i = 0; i < databases_.size(); ++i) append(input_name(i), choices_.log.write(databases_[i].add_note()));
  }

  void log_changes(size_t input) {
    for (size_t left = 3 + dice_.below(8); left > 0; --left) {
      // Without a dead-letter file, a flaw stops the run or parks a table until somebody mends the input.
      const bool may_be_flawed = choices_.dead_letters || (!mend_ && !(choices_.follows && choices_.multi_table));
      if (may_be_flawed && dice_.percent(7)) {
        log_flawed(input);
      } else {
        append(input_name(input), choices_.log.write(databases_[input].change()));
      }
    }
  }

  void log_flawed(size_t input) {
    const auto flaw = static_cast<Flaw>(1 + dice_.below(3));
    const bool whole = choices_.multi_table || flaw != Flaw::kRefusedByServer;
    Transaction transaction = databases_[input].flawed(flaw, choices_.dead_letters, whole);
    const std::string flawed = choices_.log.write(transaction);
    append(input_name(input), flawed);
    if (choices_.dead_letters) {
      set_aside_.push_back({std::move(transaction), whole});
      return;
    }
    transaction.flaw = Flaw::kNone;
    mend_ = [this, input, flawed, mended = choices_.log.write(transaction)] {
      trace("# mending the bad line");
      for (const auto& file : std::filesystem::directory_iterator(directory_.path())) {
        const std::string name = file.path().filename();
        std::string text = name.starts_with(input_name(input)) ? test::read_file(file.path()) : "";
        if (!contains(text, flawed)) continue;
        replace_all(text, flawed, mended);
        directory_.write(name, text);
      }
    };
  }

  std::unique_ptr<test::Process> start(std::vector<std::string> arguments = {}) {
    server_.sandbox().inject(fmt::format("reject-rows,text={}", kRefusedWord));
    arguments.insert(arguments.begin(), {run_.binary, "run", directory_.path("pipeline.yaml")});
    return std::make_unique<test::Process>(arguments);
  }

  /// Kills the process while one of its requests, or the reply to it, is on its way. The request still arrives.
  void run_and_kill() {
    constexpr const char* kMoments[] = {"commit:hold",
                                        "commit:hold-reply",
                                        "load:hold",
                                        "begin:hold-reply",
                                        "stream-load:hold",
                                        "stream-load:hold-reply",
                                        "sql:hold-reply,statement=ALTER",
                                        "sql:hold-reply,statement=TRUNCATE"};
    const std::string moment = fmt::format("{},skip={}", kMoments[dice_.below(std::size(kMoments))], dice_.below(4));
    sandbox::Sandbox& sandbox = server_.sandbox();
    sandbox.inject(moment);
    const auto process = start();
    const auto is_time = [&] {
      return !process->running() || sandbox.stats().held_requests > 0 || (choices_.follows && has_read_all(*process));
    };
    if (!test::wait_until(is_time)) throw Violation("no progress: " + process->err());
    process->signal(SIGKILL);
    const int exit_code = process->wait();
    trace(fmt::format("# killed at {}: exit {}\n{}", moment, exit_code, process->err()));
    sandbox.clear_faults();
    sandbox.release();
    if (exit_code != 128 + SIGKILL) expect_exit(mend_ ? 65 : 0, *process);
  }

  bool has_read_all(const test::Process& process) {
    return std::ranges::all_of(databases_, [&](const SourceDatabase& database) {
      const SourceTable& notes = database.notes();
      if (contains(process.err(), notes.layout.table + " is parked")) return true;
      try {
        return !server_
                    .rows(fmt::format("SELECT id FROM {} WHERE id = {}", notes.layout.table,
                                      notes.rows.back()[kId].value_or("")))
                    .empty();
      } catch (const sandbox::Error&) {
        return false;  // The table has not been created yet.
      }
    });
  }

  void expect_exit(int expected, test::Process& process) {
    const int exit_code = process.wait();
    trace(fmt::format("# exit {}\n{}{}", exit_code, process.err(), process.out()));
    if (exit_code == expected) return;
    const std::vector<std::string> log = split(process.err(), '\n');
    throw Violation(fmt::format("exit {} instead of {}: {}", exit_code, expected, log.empty() ? "" : log.back()));
  }

  void compare() {
    const std::string path = directory_.path("dead.ndjson");
    const std::string dead_letters = std::filesystem::exists(path) ? test::read_file(path) : "";
    trace("# dead letters\n" + dead_letters);
    std::string difference = table_difference(server_, databases_);
    if (difference.empty()) difference = dead_letter_difference(server_, set_aside_, dead_letters);
    if (!difference.empty()) throw Violation(difference);
  }

  /// Mends the dead letters as a user would, and loads them. Those with a malformed line are left out.
  void feed_back() {
    std::string mended;
    std::string letter;
    for (const std::string& line : split(test::read_file(directory_.path("dead.ndjson")), '\n')) {
      letter += line + '\n';
      if (!line.starts_with(R"({"txn_end")")) continue;
      if (!contains(letter, "\"unparsed\"")) mended += letter;
      letter.clear();
    }
    if (mended.empty()) return;
    replace_all(mended, kBadNumber, "17");
    replace_all(mended, kRefusedWord, "mended");
    append("mended.ndjson", mended);
    write_pipeline("changes*.ndjson", false);
    auto process = start({"--input", directory_.path("mended.ndjson")});
    for (size_t stops = 0; process->wait() == 65 && may_stop_at_moved_row(stops, process->err()); ++stops) {
      remove_named_line(process->err());
      process = start({"--input", directory_.path("mended.ndjson")});
    }
    expect_exit(0, *process);
    if (auto difference = feed_back_difference(server_, databases_, set_aside_); !difference.empty())
      throw Violation(difference);
  }

  /// Nothing tells where a letter's row is once it has changed its key, so starsink is right to ask.
  [[nodiscard]] bool may_stop_at_moved_row(size_t earlier_stops, const std::string& log) const {
    const auto has_moved = [](const SourceDatabase& database) { return database.moves_past_letters() > 0; };
    size_t rows = 0;
    for (const SetAside& letter : set_aside_) {
      for (const Statement& statement : letter.transaction.statements) rows += statement.changes.size();
    }
    return earlier_stops < rows && std::ranges::any_of(databases_, has_moved) &&
           contains(log, "has given this dead letter's row another key");
  }

  /// Takes the way out that such a stop names.
  void remove_named_line(const std::string& log) {
    constexpr std::string_view kPlace = "mended.ndjson:";
    trace("# removing the line that this names\n" + log);
    std::string_view rest = std::string_view(log).substr(std::min(log.rfind(kPlace), log.size()));
    const size_t line = take_prefix(rest, kPlace) ? parse_number<size_t>(take_digits(rest)).value_or(0) : 0;
    std::vector<std::string> lines = split(test::read_file(directory_.path("mended.ndjson")), '\n');
    if (line == 0 || line > lines.size()) throw Violation("the stop names no line: " + log);
    lines.erase(lines.begin() + static_cast<std::ptrdiff_t>(line - 1));
    directory_.write("mended.ndjson", join(lines, "\n") + '\n');
  }

  const PipelineRun& run_;
  Dice dice_;
  const Choices choices_{dice_};
  test::TestServer server_;
  test::TempDir directory_;
  std::vector<SourceDatabase> databases_;
  std::vector<SetAside> set_aside_;
  std::function<void()> mend_;  ///< Set while the input has a flaw that will stop the run.
};

}  // namespace

std::string run_pipeline_scenario(uint64_t seed, const PipelineRun& run) { return PipelineScenario(seed, run).play(); }

}  // namespace starsink::simulation
