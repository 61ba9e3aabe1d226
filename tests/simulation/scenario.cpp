#include "simulation/scenario.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <list>
#include <map>
#include <set>

#include "base/text.h"
#include "simulation/world.h"
#include "sink/buffer/appender.h"
#include "sink/commit/committer.h"
#include "sink/protocol/startup.h"

namespace starsink::simulation {
namespace {

using transport::Task;

// Source transaction n of a partition adds (partition, n) to the keyless table `log`, and sets the partition's row of
// `latest` to n. Partitions 0 and 1 can be read again from any position. Each process also has one of its own, which
// cannot.
constexpr int kSharedPartitions = 2;
constexpr int kStormMs = 3000;

constexpr std::array kScriptedFaults = {"commit:false-ok",
                                        "commit:lock-timeout",
                                        "commit:slow-commit,delay=400",
                                        "commit:publish-delay,delay=900",
                                        "commit:publish-timeout,delay=900",
                                        "commit:compaction-score",
                                        "commit:ingestion-slowdown",
                                        "commit:load-timeout",
                                        "commit:no-rows-imported",
                                        "commit:restart-leader",
                                        "load:txn-not-exists",
                                        "load:cut-off-body",
                                        "load:wrong-load-bytes",
                                        "route:ok-without-load",
                                        "begin:label-exists",
                                        "stream-load:late-request,delay=900",
                                        "stream-load:publish-timeout,delay=300"};

/// What has been written, acknowledged and seen, and the first promise that was broken.
class Auditor {
 public:
  Auditor(World& world, bool whole_transactions, bool replays)
      : world_(world), whole_transactions_(whole_transactions), replays_(replays) {}

  void flag(const std::string& what) {
    if (violation.empty()) violation = what;
  }

  void inspect() {
    std::map<int, int> latest;
    for (const auto& row : world_.cluster.query("SELECT p, n FROM db.latest").rows)
      latest[number(row[0])] = number(row[1]);
    for (const auto& row :
         world_.cluster.query("SELECT p, COUNT(*), COUNT(DISTINCT n), MAX(n) FROM db.log GROUP BY p").rows) {
      const int partition = number(row[0]);
      const int highest = number(row[3]);
      if (row[1] != row[2]) flag(fmt::format("duplicate in partition {}", partition));
      if (number(row[2]) != highest) flag(fmt::format("rows missing from partition {}", partition));
      if (whole_transactions_ && !replays_ && latest[partition] != highest)
        flag(fmt::format("half a transaction in partition {}", partition));
      logged_[partition] = highest;
    }
    for (const auto& [partition, n] : latest) {
      if (!replays_ && n < latest_[partition]) flag(fmt::format("key {} went back", partition));
      if (whole_transactions_ && n > logged_[partition])
        flag(fmt::format("half a transaction in partition {}", partition));
      latest_[partition] = std::max(n, latest_[partition]);
    }
  }

  void acknowledge(int partition, int n) {
    if (std::min(logged_[partition], latest_[partition]) < n)
      flag(fmt::format("rows missing from partition {} were acknowledged", partition));
    acknowledged[partition] = std::max(acknowledged[partition], n);
  }

  void allow_replays() { replays_ = true; }
  [[nodiscard]] int logged(int partition) { return logged_[partition]; }

  std::string violation;
  std::map<int, int> acknowledged;

 private:
  static int number(const std::optional<std::string>& text) { return std::stoi(text.value()); }

  World& world_;
  bool whole_transactions_;
  bool replays_;
  std::map<int, int> logged_;
  std::map<int, int> latest_;
};

/// Where a process starts a shared partition under at-least-once: as for a whole file, a Kafka group, or a database.
enum class Start { kAtTheBeginning, kAtTheAcknowledged, kAtTheStoredPosition };

struct Stage {
  World& world;
  Auditor& auditor;
  Config config;
  int transactions = 0;  ///< In each shared partition.
  bool assigned_by_group = false;
  bool per_row = false;
  Start start = Start::kAtTheBeginning;
  bool calm = false;  ///< No other process runs, and an operator is at hand.
  std::array<int, kSharedPartitions> assignee{};
};

/// A process with one subtask, which reads the shared partitions that it is given and one of its own.
class Process {
 public:
  Process(Stage& stage, int id, std::vector<int> partitions)
      : stage_(stage),
        id_(id),
        io_(std::make_unique<FakeIo>(stage.world, fmt::format("P{}", id), stage.world.below(2))),
        context_(labelled(stage.config, id),
                 {.log = [this](LogLevel,
                                std::string_view line) { stage_.world.trace(fmt::format("P{} logs {}", id_, line)); }}),
        log_(size_t{64} << 10, [] {}),
        appender_(context_.config, log_),
        committer_(*io_, context_, log_) {
    if (stage.world.chance(0.3))
      io_->plan_streak(stage.world.below(2), stage.world.chance(0.6) ? 7 : stage.world.below(10));
    for (const int partition : partitions) stage.assignee.at(partition) = id;
    committer_.spawn(run(std::move(partitions)));
  }
  ~Process() { io_.reset(); }

  [[nodiscard]] bool finished() const { return finished_; }
  [[nodiscard]] std::optional<Error> failure() const { return log_.unreported_failure(); }

 private:
  static Config labelled(Config config, int id) {
    config.label_prefix = fmt::format("p{}", id);
    return config;
  }

  Task<> run(std::vector<int> partitions) {
    co_await sink::connect_to_server(committer_.session());
    for (const char* name : {"log", "latest"}) {
      sink::SharedTable& shared = *shared_.emplace_back(context_.table({"db", name}));
      const sink::SchemaRef schema = co_await committer_.admin().open(shared);
      tables_.emplace_back(shared, schema);
    }
    std::map<int, int> read = co_await resume(partitions);
    const int own = 100 + id_;
    // Like the HTTP source's anonymous requests, this partition is never read again, so it has no claim. The auditor
    // still demands that the sink's own retries double none of its rows.
    appender_.allow_duplicates(appender_.partition(std::to_string(own)));
    for (bool more = true; more && !log_.failed();) {
      more = false;
      for (const int partition : partitions) {
        if (read[partition] >= stage_.transactions) continue;
        more = true;
        if (stage_.world.chance(0.8)) write(partition, ++read[partition]);
      }
      if (stage_.world.chance(0.3)) write(own, ++read[own]);
      co_await transport::sleep(*io_, stage_.world.up_to(150));
    }
    transport::Signal flushed;
    io_->after({}, [&] {
      committer_.flush([&](const Error* error) {
        if (error == nullptr) io_->after({}, [&] { flushed.notify(); });
      });
    });
    co_await flushed;
    if (committer_.ledger() != nullptr) co_await committer_.between_commits(committer_.ledger()->close());
    finished_ = true;
  }

  Task<std::map<int, int>> resume(const std::vector<int>& partitions) {
    std::vector<std::string> names;
    names.reserve(partitions.size());
    for (const int partition : partitions) names.push_back(std::to_string(partition));
    const bool exactly_once = committer_.ledger() != nullptr;
    const bool keeps = exactly_once || stage_.start == Start::kAtTheStoredPosition;
    ResumeOptions options{.keep = keeps ? KeepPosition::kAlways : KeepPosition::kNever, .check_targets = keeps};
    if (stage_.assigned_by_group) {
      // A member that has been stalled believes for a while that it still has its partitions.
      options.still_assigned = [this](const std::string& name) {
        return stage_.assignee.at(std::stoi(name)) == id_ || stage_.world.chance(0.3);
      };
    }
    std::vector<StoredPositions> stored;
    const auto claim = [&]() -> Task<> { stored = co_await committer_.positions().resume(names, options); };
    co_await committer_.between_commits(claim());
    if (stage_.calm && !exactly_once) {
      co_await decide_doubts(names);
      co_await committer_.between_commits(claim());
    }
    std::map<int, int> read;
    if (!exactly_once && stage_.start == Start::kAtTheAcknowledged) read = stage_.auditor.acknowledged;
    for (size_t i = 0; i < names.size(); ++i) {
      appender_.set_claimed(appender_.partition(names[i]), true);
      if (keeps) read[partitions[i]] = static_cast<int>(stored[i].position.value_or(Position()).offset);
    }
    co_return read;
  }

  /// Does what the message about a forgotten label asks of an operator.
  Task<> decide_doubts(std::vector<std::string> names) {
    sink::PositionKeeper& keeper = committer_.positions().keeper;
    for (const std::string& name : names) {
      for (const auto& entry : keeper.lanes(name)) {
        const sink::Lane& lane = entry.second;
        if (!lane.in_doubt) continue;
        if (!stage_.world.purges) stage_.auditor.flag("a batch is in doubt, although no label was purged");
        const auto reaches = static_cast<int>(lane.in_doubt->position.value().offset);
        const bool found = stage_.auditor.logged(std::stoi(name)) >= reaches;
        co_await keeper.vouch_for(lane.table, found, std::string(lane.unknowable.value().label()));
      }
    }
  }

  void write(int partition, int n) {
    const sink::LogTags origin{appender_.partition(std::to_string(partition))};
    for (auto& table : tables_) appender_.upsert(table, fmt::format(R"({{"p":{},"n":{}}})", partition, n), origin);
    const bool positioned = partition < kSharedPartitions;
    appender_.end(
        origin.partition, positioned ? std::optional(Position{static_cast<uint64_t>(n)}) : std::nullopt,
        [&auditor = stage_.auditor, partition, n](const Error* error) {
          if (error == nullptr) auditor.acknowledge(partition, n);
        },
        stage_.per_row);
  }

  Stage& stage_;
  int id_;
  bool finished_ = false;
  std::unique_ptr<FakeIo> io_;
  sink::Context context_;
  sink::RowLog log_;
  sink::Appender appender_;
  std::vector<std::shared_ptr<sink::SharedTable>> shared_;
  std::list<sink::WriterTable> tables_;
  sink::Committer committer_;
};

void run_until(World& world, const std::function<bool()>& done) {
  while (!done())
    world.cluster.clock().advance_to(
        world.cluster.clock().next_due().value_or(world.cluster.clock().now() + Duration(100)));
}

void raise_storm(World& world) {
  sandbox::Options& options = world.cluster.options();
  options.fault_rate = world.chance(0.4) ? 0.03 : 0;
  options.followers_lag = world.chance(0.1);
  options.deletes_after_upserts = true;
  if (world.chance(0.3)) options.commit_delay = world.up_to(200);
  world.stall_rate = world.chance(0.5) ? 0.01 : 0.003;
  world.loss_rate = world.chance(0.5) ? 0.03 : 0.005;
  for (int i = world.below(4); i > 0; --i) {
    const char* fault = kScriptedFaults.at(world.below(kScriptedFaults.size()));
    world.after(world.up_to(kStormMs), [&world, fault] { world.cluster.faults().add(fault); });
  }
}

void calm_storm(World& world) {
  world.cluster.options().fault_rate = world.stall_rate = world.loss_rate = 0;
  world.cluster.faults().clear();
}

}  // namespace

Result run_scenario(uint64_t seed, bool tracing) {
  // Two seeds in ten are multi-table at-least-once, and two are per-table.
  const bool exactly_once = seed % 10 >= 4;
  const bool multi_table = exactly_once || seed % 2 == 1;
  // Some have no real transactions, and room for one table under a label, so a table gets ahead of the position.
  const bool per_row = seed % 10 == 9 || seed % 20 == 1;
  const std::array versions = {"4.0.9", "4.1.6", "4.0.7", "4.1.7", "4.0.9", "4.0.9", multi_table ? "4.1.0" : "3.3.16"};
  World world(seed, {.version = versions.at(seed % versions.size()), .followers = 1, .seed = seed, .log_capacity = 1});
  world.tracing = tracing;
  world.purges = exactly_once || world.chance(0.5);
  world.cluster.query(
      "CREATE DATABASE db; CREATE TABLE db.log (p INT, n INT) DUPLICATE KEY (p) DISTRIBUTED BY HASH (p); "
      "CREATE TABLE db.latest (p INT NOT NULL, n INT) PRIMARY KEY (p) DISTRIBUTED BY HASH (p)");

  // Under at-least-once a restart replays the keyed table's rows, but never the keyless table's.
  const int restarts = exactly_once ? 1 + world.below(4) : world.below(5);
  Auditor auditor(world, multi_table && !per_row, !exactly_once && restarts > 0);
  world.cluster.transactions().on_visible = [&](const sandbox::Commit& commit) {
    if (commit.label.find("-state-") == std::string::npos) auditor.inspect();
  };
  Stage stage{world,
              auditor,
              {.jdbc_url = "jdbc:mysql://127.0.0.1:9030",
               .load_urls = {world.chance(0.2) ? "127.0.0.1:8031" : "127.0.0.1:8030"},
               .username = "root",
               .multi_table = multi_table,
               .semantic = exactly_once ? Semantic::kExactlyOnce : Semantic::kAtLeastOnce,
               .job_name = "job",
               .database = "db",
               .flush_interval = Duration(100) + world.up_to(200),
               .max_open_tables = !per_row       ? 0U
                                  : exactly_once ? 3U
                                                 : 1U},
              12 + world.below(20),
              world.chance(0.5),
              per_row,
              static_cast<Start>(world.below(3))};

  raise_storm(world);
  std::list<Process> processes;
  int ids = 0;
  processes.emplace_back(stage, ++ids, std::vector{0, 1});
  for (int i = 0; i < restarts; ++i) {
    world.after(world.up_to(kStormMs), [&] {
      if (world.chance(exactly_once ? 0.25 : 0.6))
        processes.erase(std::next(processes.begin(), world.below(static_cast<int>(processes.size()))));
      processes.emplace_back(stage, ++ids, world.chance(0.4) ? std::vector{world.below(2)} : std::vector{0, 1});
    });
  }
  const auto stopped = [](const Process& process) { return process.finished() || process.failure(); };
  const auto run_for = [&](Duration limit, bool to_the_limit) {
    const Duration end = world.cluster.clock().now() + limit;
    run_until(world, [&] {
      return !auditor.violation.empty() || world.cluster.clock().now() > end ||
             (!to_the_limit && std::ranges::all_of(processes, stopped));
    });
  };
  run_for(Duration(kStormMs), true);
  run_for(Duration(kStormMs), false);
  calm_storm(world);
  run_for(std::chrono::minutes(10), false);
  for (const auto& process : processes) {
    const auto failure = process.failure();
    if (!stopped(process)) auditor.flag("a process is stuck");
    // A greeting is not retried for long. Only a server that forgets labels can leave at-least-once in doubt.
    const bool expected = !failure || failure->kind() == ErrorKind::kTakenOver ||
                          (!exactly_once && world.purges && contains(failure->what(), "are not sent again")) ||
                          std::string_view(failure->what()).starts_with("cannot query");
    if (!expected) auditor.flag(fmt::format("a process failed: {}", failure->what()));
  }

  // A last process, left in peace, must finish the input.
  processes.clear();
  stage.calm = true;
  if (!exactly_once) auditor.allow_replays();
  processes.emplace_back(stage, ++ids, std::vector{0, 1});
  run_for(std::chrono::minutes(10), false);
  if (auditor.violation.empty() && !processes.back().finished()) auditor.flag("the last process did not finish");
  for (int partition = 0; partition < kSharedPartitions; ++partition)
    auditor.acknowledge(partition, stage.transactions);
  return {auditor.violation, world.cluster.stats().labels_committed, world.random()};
}

}  // namespace starsink::simulation
