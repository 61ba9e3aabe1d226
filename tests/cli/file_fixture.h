#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <initializer_list>
#include <string>

#include "base/text.h"
#include "cli/fixture.h"

namespace starsink::test {

/// A wal2json transaction that inserts these ids into `log`.
inline std::string wal(int lsn, std::initializer_list<int> ids) {
  std::string text = fmt::format("{{\"action\":\"B\",\"lsn\":\"0/{:X}\"}}\n", lsn);
  for (const int id : ids) {
    text += fmt::format(R"({{"action":"I","schema":"public","table":"log","pk":[],)"
                        R"("columns":[{{"name":"id","type":"bigint","value":{}}}]}})"
                        "\n",
                        id);
  }
  return text + fmt::format("{{\"action\":\"C\",\"lsn\":\"0/{:X}\"}}\n", lsn);
}

/// Runs a test in per-table mode with and without a job name, and under exactly-once. The table `log` has no key, so a
/// lost row and a doubled one both show.
class FileTest : public CliTest, public testing::WithParamInterface<std::string> {
 protected:
  FileTest() {
    create_log();
    if (is_exactly_once()) {
      exactly_once();
      return;
    }
    sink[kMultiTable] = "false";
    if (GetParam() == "Named") pipeline["name"] = "job";
  }

  static bool is_exactly_once() { return GetParam() == "ExactlyOnce"; }

  /// Runs a script in the test's directory.
  void shell(const std::string& script) {
    ASSERT_THAT(run_process({"sh", "-ec", script}, {}, {.directory = dir.path()}), exits(0));
  }

  /// Runs the command that an error message gives as the way out.
  void reset_as_advised(const std::string& message) {
    const size_t start = message.rfind(".yaml --");
    ASSERT_NE(start, std::string::npos) << message;
    const std::string rest = message.substr(message.find(' ', start) + 1);
    ASSERT_THAT(starsink("reset", split(rest.substr(0, rest.find('\'')) + " --yes", ' ')), exits(0));
  }
};

inline auto all_modes() { return testing::Values("Unnamed", "Named", "ExactlyOnce"); }
inline std::string mode_name(const testing::TestParamInfo<std::string>& info) { return info.param; }

}  // namespace starsink::test
