#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>

#include "base/descriptor.h"
#include "base/text.h"
#include "cli/fixture.h"

namespace starsink::test {
namespace {

class StandardStreams : public CliTest {
 protected:
  void SetUp() override {
    STARSINK_SKIP_ON_REAL_CLUSTER();
    create_log();
    dir.write("input.ndjson", log_rows(1, 1));
  }

  /// In `words`, $1 is the pipeline file and $2 is a pipe that is full and that nobody reads.
  Words shell(const std::string& words) {
    return {"sh", "-c", "exec \"$0\" " + words, starsink_binary(), pipeline_file(), pipe_path_};
  }

  /// Starts a run whose commit hangs, and whose stderr is full.
  std::unique_ptr<Process> start_stuck() {
    pipeline["log.level"] = "error";  // So that it gets as far as the commit.
    server.sandbox().inject("commit:hold");
    auto process = std::make_unique<Process>(shell("run $1 2>$2"));
    EXPECT_TRUE(wait_until([&] { return server.sandbox().stats().held_requests > 0; }));
    return process;
  }

  static bool blocks_sigterm(const Process& process) {
    const std::string status = read_file(fmt::format("/proc/{}/status", process.pid()));
    const uint64_t blocked = std::stoull(status.substr(status.find("SigBlk:") + 7), nullptr, 16);
    return contains(status, "starsink") && (blocked >> (SIGTERM - 1) & 1) != 0;
  }

 private:
  static int open_full_pipe(const std::string& path) {
    mkfifo(path.c_str(), 0600);
    const int pipe = open(path.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC);
    for (const std::string page(4096, 'x'); write(pipe, page.data(), page.size()) > 0;) {
    }
    return pipe;
  }

  const std::string pipe_path_ = dir.path("pipe");
  const Descriptor pipe_{open_full_pipe(pipe_path_)};
};

TEST_F(StandardStreams, OutputThatCannotBeWrittenIsExit74) {
  exactly_once();
  for (const std::string command : {"--help", "--version", "init -", "run $1 --dry-run", "run $1 --json", "check $1",
                                    "status $1 --json", "reset $1 --yes", "sandbox --mysql-port 0 --http-port 0"}) {
    EXPECT_THAT(run_process(shell(command + " >/dev/full")), exits(74, HasSubstr("stdout: No space left"))) << command;
  }
  EXPECT_THAT(run_process(shell("init - >&-")), exits(74, HasSubstr("cannot write to stdout")));
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(logged(), "1");
}

TEST_F(StandardStreams, ARunsOwnErrorComesBeforeItsLostSummary) {
  dir.write("input.ndjson", "not JSON\n");
  EXPECT_THAT(run_process(shell("run $1 --json >/dev/full")),
              exits(65, AllOf(HasSubstr("input.ndjson"), HasSubstr("cannot write to stdout"))));
}

TEST_F(StandardStreams, AClosedStdinIsAnError) {
  EXPECT_THAT(run_process(shell("run $1 --input - <&-")), exits(74, HasSubstr("stdin: cannot read it")));
}

TEST_F(StandardStreams, NoFileOrSocketTakesTheNumberOfAClosedOne) {
  source["follow"] = "true";
  Process process(shell("run $1 <&- >&- 2>&-"));
  ASSERT_TRUE(becomes_logged("1"));
  for (int number = 0; number < 3; ++number)
    EXPECT_EQ(std::filesystem::read_symlink(fmt::format("/proc/{}/fd/{}", process.pid(), number)), "/dev/null");
  process.signal(SIGTERM);
  EXPECT_EQ(process.wait(), 74);
}

TEST_F(StandardStreams, AFullStderrDoesNotDefeatTheShutdownTimeout) {
  pipeline["shutdown.timeout"] = "1ms";
  const auto process = start_stuck();
  process->signal(SIGTERM);
  EXPECT_EQ(process->wait(), 69);
}

TEST_F(StandardStreams, AFullStderrDoesNotDefeatASecondSignal) {
  pipeline["shutdown.timeout"] = "1h";
  const auto process = start_stuck();
  process->signal(SIGINT);
  process->signal(SIGTERM);
  EXPECT_EQ(process->wait(), 128 + SIGTERM);
}

TEST_F(StandardStreams, AFullStdoutDoesNotKeepAStoppedRunAlive) {
  pipeline["shutdown.timeout"] = "1ms";
  Process process(shell("run $1 >$2"));
  ASSERT_TRUE(becomes_logged("1"));
  // The run has ended once it has closed its sockets.
  ASSERT_TRUE(wait_until([&] {
    std::error_code closed;
    for (const auto& entry : std::filesystem::directory_iterator(fmt::format("/proc/{}/fd", process.pid()))) {
      if (entry.is_socket(closed)) return false;
    }
    return true;
  }));
  process.signal(SIGTERM);
  EXPECT_THAT(process.wait(), testing::AnyOf(74, 69));  // Its thread may not have reported that within the 1 ms.
  EXPECT_THAT(process.err(), HasSubstr("pipeline.shutdown.timeout"));
}

TEST_F(StandardStreams, AFullStdoutDoesNotKeepAnotherCommandAlive) {
  Process process(shell("sandbox --mysql-port 0 --http-port 0 >$2"));
  ASSERT_TRUE(wait_until([&] { return blocks_sigterm(process); }));
  process.signal(SIGTERM);
  EXPECT_EQ(process.wait(), 74);
  EXPECT_THAT(process.err(), HasSubstr("nothing reads it"));
}

}  // namespace
}  // namespace starsink::test
