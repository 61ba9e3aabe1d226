#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/console.h"
#include "starsink/sandbox.h"

// Each command returns its exit code, or throws an Error that has one.

namespace starsink::cli {

struct RunArguments {
  std::string pipeline;
  std::vector<std::string> inputs;
  bool json = false;
  bool dry_run = false;
  bool sandbox = false;
  std::string sandbox_data;
  std::string sandbox_init;
  std::vector<std::string> sandbox_queries;
};
int run_command(const RunArguments& arguments, Console& console);

struct CheckArguments {
  std::string pipeline;
  std::vector<std::string> inputs;
  bool offline = false;
};
int check_command(const CheckArguments& arguments, Console& console);

struct SelftestArguments {
  std::string pipeline;
  std::string database;
  bool json = false;
};
int selftest_command(const SelftestArguments& arguments, Console& console);

struct StatusArguments {
  std::string pipeline;
  bool json = false;
};
int status_command(const StatusArguments& arguments, Console& console);

struct ResetArguments {
  std::string pipeline;
  std::optional<std::string> partition;
  std::optional<std::string> table;
  std::string holds = "nothing";
  std::string label;
  bool yes = false;
};
int reset_command(const ResetArguments& arguments, Console& console);

struct BenchArguments {
  std::string pipeline;
  std::string database;
  size_t tables = 8;
  size_t row_size = 200;
  uint32_t partitions = 1;
  double rate = 0;
  double duration = 10;
  bool json = false;
  bool sandbox = false;
};
int bench_command(const BenchArguments& arguments, Console& console);

struct SandboxArguments {
  sandbox::Options options{.http_port = 8030, .mysql_port = 9030};
  std::string init;
  std::vector<std::string> faults;
};
int sandbox_command(const SandboxArguments& arguments, Console& console);

struct InitArguments {
  std::string path = "pipeline.yaml";
};
int init_command(const InitArguments& arguments, Console& console);

}  // namespace starsink::cli
