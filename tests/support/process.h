#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/temp_dir.h"
#include "support/wait.h"

namespace starsink::test {

/// A sanitizer's own memory hides how much a program uses.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool kSanitized = true;
#elif defined(__has_feature)
// NOLINTNEXTLINE(misc-redundant-expression): both sides are 0 in a build without sanitizers.
inline constexpr bool kSanitized = __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
#else
inline constexpr bool kSanitized = false;
#endif

struct ProcessOptions {
  std::map<std::string, std::string> env;  ///< Added to this process's environment.
  std::string directory;                   ///< The working directory; empty keeps ours.
};

/// A child process whose stdin is a pipe and whose output is captured. Killed on destruction.
/// A sanitizer's report on its stderr fails this program, whatever exit code the test expected.
class Process {
 public:
  /// `arguments[0]` is the program, looked up in PATH. Throws if it cannot start.
  explicit Process(const std::vector<std::string>& arguments, const ProcessOptions& options = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  /// Blocks while the pipe is full. False if the child closed it, or took nothing for `kPatience`.
  bool write_stdin(std::string_view bytes);
  void close_stdin();
  void signal(int number);
  bool running();
  /// The exit code, or 128 plus the signal that ended it. Throws, with its stderr, if it outlives `limit`.
  int wait(std::chrono::milliseconds limit = kPatience);

  /// What it has written so far.
  std::string out() const { return read_file(files_.path("stdout")); }
  std::string err() const { return read_file(files_.path("stderr")); }
  /// The highest resident size seen. It is sampled by this call, and every 10 ms during wait().
  std::size_t peak_rss_bytes();
  pid_t pid() const { return pid_; }

 private:
  TempDir files_;
  pid_t pid_ = -1;
  int stdin_ = -1;
  std::optional<int> exit_code_;
  std::size_t peak_rss_bytes_ = 0;
};

struct Finished {
  int exit_code = 0;
  std::string out;
  std::string err;
  std::size_t peak_rss_bytes = 0;
};

/// Runs a program to its end, with `input` as its whole stdin.
Finished run_process(const std::vector<std::string>& arguments, std::string_view input = {},
                     const ProcessOptions& options = {});

/// The `starsink` binary of the build that this test program belongs to.
std::string starsink_binary();

}  // namespace starsink::test
