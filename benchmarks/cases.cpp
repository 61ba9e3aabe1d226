#include "cases.h"

#include <fmt/format.h>

namespace starsink::bench {
namespace {

constexpr const char* kRate = "million_rows_per_s";
constexpr const char* kCpu = "cpu_ns_per_row";
constexpr const char* kMemory = "peak_mb";
constexpr const char* kOurs = "starsink";

Contender built_in(Rig& rig, std::string name, const std::string& program, const Words& job, Link link = {}) {
  return {std::move(name), [=, &rig] { return rig.run(program, job, link); }};
}

/// Makes a case that runs the same job with the library and with the `--outside` command, if one is given.
Case against_outside(Rig& rig, const std::string& name, const Words& job, std::vector<Target> targets) {
  Case made{name, {built_in(rig, kOurs, "library", job)}};
  if (rig.options().outside.empty()) return made;
  made.contenders.push_back({kOutside, [=, &rig] { return rig.run_outside(name, job); }});
  made.targets = std::move(targets);
  made.targets.push_back({kMemory, kOurs, kOutside, Target::kAtMost, 0.2});
  return made;
}

Case append_only(Rig& rig) {
  const Words job{"table-prefix=append", "sink.validate-rows=false"};
  Case made = against_outside(rig, "append", job, {{kCpu, kOurs, kOutside, Target::kAtMost, 0.25}});
  made.contenders.push_back(built_in(rig, "floor", "floor", job));
  made.targets.push_back({kRate, kOurs, "floor", Target::kAtLeast, 0.85});
  return made;
}

Case exactly_once(Rig& rig) {
  return {"exactly-once",
          {built_in(rig, "at-least-once", "library", {}),
           built_in(rig, "exactly-once", "library", {"sink.semantic=exactly-once"})},
          {{kRate, "exactly-once", "at-least-once", Target::kAtLeast, 0.9}}};
}

Case latency(Rig& rig) {
  return {"latency",
          {built_in(rig, kOurs, "latency", {"sink.buffer-flush.interval-ms=50", "rate=500"})},
          {{"p99_ms", kOurs, "", Target::kAtMost, 50 + 15}}};
}

Case round_trips(Rig& rig) {
  const Link slow{.reply_delay = std::chrono::milliseconds(20)};
  const Words job{"tables=200", fmt::format("reply-delay-ms={}", slow.reply_delay.count())};
  return {"round-trips", {built_in(rig, kOurs, "flush", job, slow)}, {{"round_trips", kOurs, "", Target::kAtMost, 10}}};
}

Case file(Rig& rig, const std::string& format) {
  return {format,
          {{kOurs, [=, &rig] { return rig.run_sidecar(format); }},
           {"simdjson", [=, &rig] { return rig.parse_file(format); }}},
          {{kCpu, kOurs, "simdjson", Target::kAtMost, 2.5}}};
}

Case tenfold(Rig& rig, const std::string& what, uint64_t base, const Words& job = {}) {
  Case made{"tenfold-" + what};
  for (const uint64_t count : {base, 10 * base}) {
    Words words = job;
    words.push_back(fmt::format("{}={}", what, count));
    made.contenders.push_back(built_in(rig, words.back(), "library", words));
  }
  const std::string& large = made.contenders[1].name;
  const double memory_bound = static_cast<double>(Config().buffer_size) * 2 / 1e6 + 48;
  made.targets = {{kCpu, large, made.contenders[0].name, Target::kAtMost, 1.5},
                  {kMemory, large, "", Target::kAtMost, memory_bound}};
  return made;
}

Case idle(Rig& rig) {
  return {"idle",
          {{kOurs, [&rig] { return rig.run_idle(); }}},
          {{kMemory, kOurs, "", Target::kAtMost, 30}, {"cpu_percent", kOurs, "", Target::kAtMost, 0.1}}};
}

Case compression(Rig& rig, double megabits) {
  Case made{fmt::format("link-{}-mbit", megabits)};
  for (const std::string codec : {"none", "lz4", "zstd"}) {
    // A full default buffer would take the slowest link ten seconds to drain.
    const Words job{"sink.compression=" + codec, "sink.transaction.multi-table.buffer-size=16mb", "warm-up=0"};
    made.contenders.push_back(built_in(rig, codec, "library", job, {.megabits = megabits}));
  }
  return made;
}

}  // namespace

std::vector<Case> all_cases(Rig& rig) {
  const Target fivefold{kRate, kOurs, kOutside, Target::kAtLeast, 5};
  return {
      append_only(rig),
      against_outside(
          rig, "defaults", {},
          {{kRate, kOurs, kOutside, Target::kAtLeast, 1.5}, {kCpu, kOurs, kOutside, Target::kAtMost, 2.0 / 3}}),
      against_outside(rig, "partitions", {"partitions=64"}, {fivefold}),
      against_outside(rig, "tables", {"tables=200"}, {fivefold}),
      exactly_once(rig),
      latency(rig),
      round_trips(rig),
      file(rig, "events"),
      file(rig, "debezium-json"),
      file(rig, "wal2json"),
      tenfold(rig, "rows", static_cast<uint64_t>(rig.options().seconds * 1e6), {"warm-up=0", "seconds=200"}),
      tenfold(rig, "tables", 20),
      tenfold(rig, "partitions", 64),
      idle(rig),
      compression(rig, 100),
      compression(rig, 1000),
      compression(rig, 10'000),
  };
}

}  // namespace starsink::bench
