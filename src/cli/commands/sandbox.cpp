#include <fmt/format.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/local_sandbox.h"
#include "cli/signals.h"
#include "sandbox/faults.h"
#include "starsink/error.h"

namespace starsink::cli {
namespace {

/// Refuses a wrong fault text before the sandbox opens its ports or changes its data directory.
void check_faults(const std::vector<std::string>& faults) try {
  for (const auto& fault : faults) sandbox::Fault::parse(fault);
} catch (const sandbox::Error& error) {
  throw Error(ErrorKind::kUsage, fmt::format("--fault: {}", error.what()));
}

/// Returns the `password` line of the `sink` block, or nothing if the password is empty.
std::string password_line(std::string password) {
  if (password.empty()) return "";
  // In a pipeline file, "${" starts a variable, so a literal one is written "$${".
  replace_all(password, "${", "$${");
  return fmt::format("  password: {}\n", json_string(password));
}

}  // namespace

int sandbox_command(const SandboxArguments& arguments, Console& console) {
  check_faults(arguments.faults);
  const sandbox::Options& options = arguments.options;

  Signals signals;
  const auto sandbox = start_sandbox(options, arguments.init);
  for (const auto& fault : arguments.faults) sandbox->inject(fault);
  console.print(
      fmt::format("This is the starsink sandbox, a local stand-in. It is not StarRocks; it acts as version {}.\n"
                  "Its tables are {}. For a pipeline file:\n\n"
                  "sink:\n  type: starrocks\n  jdbc-url: {}\n  load-url: {}\n  username: {}\n{}\n"
                  "To query it: mariadb -h 127.0.0.1 -P {} -u {}{}\nCtrl-C stops it.\n",
                  options.version, options.data_directory.empty() ? "in memory" : "in " + options.data_directory,
                  sandbox->jdbc_url(), sandbox->load_url(), options.username, password_line(options.password),
                  sandbox->mysql_port(), options.username, options.password.empty() ? "" : " -p"));
  while (!signals.wait(std::chrono::hours(1))) {
  }
  return 0;
}

}  // namespace starsink::cli
