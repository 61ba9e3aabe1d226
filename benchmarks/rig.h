#pragma once

#include <string>
#include <vector>

#include "contenders.h"
#include "server.h"
#include "support/temp_dir.h"

namespace starsink::bench {

using Words = std::vector<std::string>;

struct RigOptions {
  double seconds = 2;
  bool count_rows = false;
  std::string outside;        ///< A shell command that runs as an additional contender.
  double outside_limit = 60;  ///< The seconds after which that command counts as hung.
  Words settings;             ///< NAME=VALUE, for every contender.
  std::string wrapper;        ///< A command to run starsink's contenders under.
};

/// Runs contenders against the server, each in a new process, and checks what arrived. A failed run throws.
class Rig {
 public:
  explicit Rig(RigOptions options);

  [[nodiscard]] const RigOptions& options() const { return options_; }
  /// Creates a job's tables, and returns its arguments for this server. Those in `own` override the defaults.
  Words prepare(const Words& own);

  /// Runs one of the contenders that are built into this program.
  Figures run(const std::string& contender, const Words& own, Link link = {});
  Figures run_outside(const std::string& case_name, const Words& own);
  /// Measures `starsink run` on a generated file.
  Figures run_sidecar(const std::string& format);
  Figures parse_file(const std::string& format);
  /// Measures `starsink run` while it follows a file that has stopped growing.
  Figures run_idle();

 private:
  Words command(const std::string& program, bool wrapped, const Words& arguments) const;
  Words sidecar_command(const std::string& format, const std::string& path, bool follow);
  std::string change_file(const std::string& format);
  [[nodiscard]] uint64_t file_rows() const;
  void check_delivery(Figures figures, bool compressed) const;

  RigOptions options_;
  Server server_;
  test::TempDir directory_;
  std::map<std::string, size_t> tables_made_;  ///< By prefix.
  std::string file_format_;                    ///< The format of the one generated file that is kept.
};

}  // namespace starsink::bench
