#include <fmt/format.h>

#include "base/text.h"
#include "cli/commands/commands.h"
#include "cli/runner/preflight.h"
#include "cli/summary.h"
#include "config/loader.h"
#include "formats/format.h"

namespace starsink::cli {

int check_command(const CheckArguments& arguments, Console& console) {
  config::Loaded loaded = config::read_settings(arguments.pipeline, formats::with_encoding_check());
  if (!arguments.inputs.empty()) loaded.settings.source.paths = arguments.inputs;
  console.configure(loaded.settings);

  // With an option unread, the server would be judged by settings that the user did not mean.
  const bool offline = arguments.offline || !loaded.problems.empty();
  using enum Scope;
  const Scope scope = !loaded.source_read ? kSettings : offline ? kInput : kServer;
  Findings findings;
  if (loaded.readable) findings = preflight(loaded.settings, scope, console.hooks());
  std::vector<Error> problems;
  for (const auto& problem : loaded.problems) problems.emplace_back(ErrorKind::kConfig, problem);
  problems.insert(problems.end(), findings.problems.begin(), findings.problems.end());

  // Stdout is a valid SQL script.
  for (const auto& note : findings.notes) console.print(fmt::format("-- {}\n", console.masked(note)));
  if (!findings.ddl.empty()) {
    console.print(loaded.settings.sink.send_ddl ? "-- a run would send:\n" : "-- an administrator must run:\n");
    console.print(sql_script(findings.ddl));
  }
  for (const auto& problem : problems) console.log(LogLevel::kError, problem.what());
  console.print(fmt::format("-- {}: {}{}\n", printable(arguments.pipeline),
                            problems.empty() ? "ok" : counted(problems.size(), "problem"),
                            offline ? "; the server was not asked" : ""));
  return problems.empty() ? 0 : problems.front().exit_code();
}

}  // namespace starsink::cli
