#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <fstream>
#include <iostream>

#include "base/text.h"
#include "cases.h"
#include "report.h"

namespace starsink::bench {
namespace {

struct Arguments {
  RigOptions rig;
  Words cases;
  Words contenders;
  int repetitions = 3;
  std::string json_path;
  std::string chart_path;
};

bool chosen(const Words& names, const std::string& name) {
  return names.empty() || std::ranges::find(names, name) != names.end();
}

std::vector<Case> chosen_cases(Rig& rig, const Words& names) {
  std::vector<Case> cases = all_cases(rig);
  Words known;
  for (const auto& each : cases) known.push_back(each.name);
  for (const auto& name : names) {
    if (!chosen(known, name))
      throw std::runtime_error(fmt::format("no case '{}'; choose from {}", name, join(known, ", ")));
  }
  std::erase_if(cases, [&](const Case& each) { return !chosen(names, each.name); });
  return cases;
}

void keep_contenders(Case& measured, const Words& names) {
  std::erase_if(measured.contenders, [&](const Contender& contender) { return !chosen(names, contender.name); });
  std::erase_if(measured.targets, [&](const Target& target) {
    return !chosen(names, target.contender) || (!target.against.empty() && !chosen(names, target.against));
  });
}

/// Runs the contenders in turn. Returns false if a run failed, unless it was the `--outside` command's.
bool measure(Case& measured, int repetitions) {
  bool sound = true;
  for (int repetition = 0; repetition < repetitions; ++repetition) {
    for (auto& contender : measured.contenders) {
      try {
        contender.runs.push_back(contender.run());
      } catch (const std::exception& error) {
        fmt::print(stderr, "{}, {}: {}\n", measured.name, contender.name, error.what());
        contender.runs.emplace_back();
        sound = sound && contender.name == kOutside;
      }
    }
  }
  return sound;
}

void save(const std::string& path, const std::string& text) {
  if (!path.empty() && !(std::ofstream(path) << text << std::flush)) throw std::runtime_error("cannot write " + path);
}

int run_cases(const Arguments& arguments) {
  Rig rig(arguments.rig);
  std::vector<Case> cases = chosen_cases(rig, arguments.cases);
  bool sound = true;
  for (auto& measured : cases) {
    fmt::print(stderr, "Running {}\n", measured.name);
    keep_contenders(measured, arguments.contenders);
    sound = measure(measured, arguments.repetitions) && sound;
  }
  fmt::print("{}", as_tables(cases));
  save(arguments.json_path, as_json(cases));
  save(arguments.chart_path, as_chart(cases));
  return sound ? 0 : 1;
}

int serve(const RigOptions& options, double seconds) {
  Rig rig(options);
  rig.prepare({"table-prefix=append"});
  rig.prepare({"tables=200"});
  std::cout << join(rig.prepare({}), " ") << '\n' << std::flush;
  std::this_thread::sleep_for(Seconds(seconds));
  return 0;
}

int run_contender(const Words& words) {
  const std::map<std::string, Figures (*)(const Job&)> programs{{"floor", run_floor},
                                                                {"library", run_library},
                                                                {"latency", run_latency},
                                                                {"flush", run_flush},
                                                                {"simdjson", run_simdjson}};
  for (const auto& [name, value] : programs.at(words.at(0))(Job(words))) fmt::print("{} {}\n", name, value);
  return 0;
}

int run(int argc, char** argv) {
  Arguments arguments;
  Words job;
  double serve_seconds = 0;
  CLI::App app("Measures the client against a server that discards rows. See docs/performance.md.", "scripts/bench");
  app.option_defaults()->always_capture_default();
  app.add_option("--cases", arguments.cases, "Only these cases")->delimiter(',');
  app.add_option("--contenders", arguments.contenders, "Only these contenders")->delimiter(',');
  app.add_option("--repetitions", arguments.repetitions, "Runs of each contender")->check(CLI::Range(1, 100));
  app.add_option("--seconds", arguments.rig.seconds, "Of one run; files grow with it")->check(CLI::Range(0.01, 60.0));
  app.add_option("--set", arguments.rig.settings, "NAME=VALUE for every contender, such as a sink.* option");
  app.add_option("--outside", arguments.rig.outside, "A command that joins the first four cases as 'peer'");
  app.add_option("--outside-limit", arguments.rig.outside_limit, "Seconds after which that command counts as hung");
  app.add_option("--wrap", arguments.rig.wrapper, "Run starsink's contenders under this, such as 'perf record'");
  app.add_flag("--count-rows", arguments.rig.count_rows, "Read bodies and check the row counts exactly; slower");
  app.add_option("--json", arguments.json_path, "Also write the results to this file");
  app.add_option("--chart", arguments.chart_path, "Write an SVG chart to this file");
  app.add_option("--serve", serve_seconds, "Print a job's arguments, and only run the server, for this many seconds");
  app.add_subcommand("contender", "Run one contender on a job's arguments")->add_option("WORDS", job)->required();
  CLI11_PARSE(app, argc, argv);
  if (!job.empty()) return run_contender(job);
  return serve_seconds > 0 ? serve(arguments.rig, serve_seconds) : run_cases(arguments);
}

}  // namespace
}  // namespace starsink::bench

int main(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    return starsink::bench::run(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
