#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "starsink/sandbox.h"
#include "support/process.h"
#include "support/temp_dir.h"

namespace starsink::bench {

/// What the measured processes of one trial have used.
struct Usage {
  double cpu_seconds = 0;
  size_t peak_bytes = 0;
  size_t bound_bytes = 0;  ///< The memory that docs/guarantees.md allows for this buffer and input.
};

/// Runs the real binary on one generated input, against a sandbox of its own. That has the database `d`, with the
/// tables `t (id, n, s)`, keyed on `id`, and `log (id)`, which has no key. A run that fails throws.
class Trial {
 public:
  using Options = std::map<std::string, std::string>;
  /// Gives line `number`, from 0, without its line break.
  using Lines = std::function<std::string(uint64_t number)>;

  Trial();

  void write(uint64_t count, const Lines& lines, const std::string& file = "input.ndjson");
  void append(const std::string& file, const std::string& line) const { directory_.append(file, line + '\n'); }
  /// For input that is in no file.
  void note_line(const std::string& line) { longest_line_ = std::max(longest_line_, line.size()); }

  /// Runs the pipeline to its end without measuring it.
  void prepare();
  /// Runs the pipeline to its end, and expects it to report this many rows.
  void run(uint64_t rows);
  void dry_run(uint64_t rows);
  /// Runs the pipeline while `feed` does, and then stops it.
  void serve(const std::function<void(test::Process&)>& feed);
  /// Waits until the table has this many rows.
  void await_rows(const std::string& table, uint64_t rows);

  [[nodiscard]] Usage usage() const;

  sandbox::Sandbox server;
  Options source{{"path", "input.ndjson"}};
  Options sink{{"sink.transaction.multi-table.enabled", "true"}};
  Options pipeline;
  std::string tables;  ///< The entries of the `tables` block.
  std::string routes;  ///< Those of the `route` block.
  size_t buffer_bytes = size_t{4} << 20;
  size_t bytes_beyond_bound = 0;  ///< What the manual adds to the bound for this kind of input.

 private:
  [[nodiscard]] std::vector<std::string> command() const;
  void run_counted(const std::vector<std::string>& words, uint64_t rows);
  /// Returns what the process has printed.
  std::string measure(const std::vector<std::string>& words, const std::function<void(test::Process&)>& meanwhile);

  test::TempDir directory_;
  size_t longest_line_ = 0;
  Usage usage_;
};

}  // namespace starsink::bench
