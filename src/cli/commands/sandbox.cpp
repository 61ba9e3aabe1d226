#include <fmt/format.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/local_sandbox.h"
#include "cli/signals.h"
#include "starsink/error.h"

namespace starsink::cli {
namespace {

std::vector<sandbox::Fault> parse_faults(const std::vector<std::string>& specs) {
  std::vector<sandbox::Fault> faults;
  try {
    for (const auto& spec : specs) faults.push_back(sandbox::Fault::parse(spec));
  } catch (const sandbox::Error& error) {
    throw Error(ErrorKind::kUsage, fmt::format("--fault: {}", error.what()));
  }
  return faults;
}

sandbox::Options sandbox_options(const SandboxArguments& arguments) {
  sandbox::Options options{.data_directory = arguments.data,
                           .http_port = arguments.http_port,
                           .mysql_port = arguments.mysql_port,
                           .followers = arguments.followers,
                           .seed = arguments.seed,
                           .password = arguments.password,
                           .fault_rate = arguments.fault_rate,
                           .allow_operate = !arguments.no_operate,
                           .sql_select_limit = arguments.sql_select_limit,
                           .deviations = {arguments.deviations.begin(), arguments.deviations.end()}};
  if (!arguments.server_version.empty()) options.version = arguments.server_version;
  options.scan_threads = arguments.scan_threads.value_or(options.scan_threads);
  options.backends = arguments.backends.value_or(options.backends);
  options.time_zone = arguments.time_zone.value_or(options.time_zone);
  return options;
}

/// The password as a line of the `sink` block, if there is one.
std::string password_line(std::string password) {
  if (password.empty()) return "";
  // In a pipeline file, "${" starts a variable and "$${" stands for itself.
  for (size_t at = password.find("${"); at != std::string::npos; at = password.find("${", at + 3))
    password.insert(at, "$");
  return fmt::format("  password: {}\n", json_string(password));
}

}  // namespace

int sandbox_command(const SandboxArguments& arguments, Console& console) {
  const auto faults = parse_faults(arguments.faults);
  const sandbox::Options options = sandbox_options(arguments);

  Signals signals;
  const auto sandbox = start_sandbox(options, arguments.init);
  for (const auto& fault : faults) sandbox->inject(fault);
  console.print(
      fmt::format("This is the starsink sandbox, a local stand-in. It is not StarRocks; it acts as version {}.\n"
                  "Its tables are {}. For a pipeline file:\n\n"
                  "sink:\n  type: starrocks\n  jdbc-url: {}\n  load-url: {}\n  username: {}\n{}\n"
                  "To query it: mariadb -h 127.0.0.1 -P {} -u {}{}\nCtrl-C stops it.\n",
                  options.version, arguments.data.empty() ? "in memory" : "in " + arguments.data, sandbox->jdbc_url(),
                  sandbox->load_url(), options.username, password_line(options.password), sandbox->mysql_port(),
                  options.username, options.password.empty() ? "" : " -p"));
  while (!signals.wait(std::chrono::hours(1))) {
  }
  return 0;
}

}  // namespace starsink::cli
