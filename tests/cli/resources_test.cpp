#include <fmt/format.h>

#include "base/text.h"
#include "cli/fixture.h"

namespace starsink::test {
namespace {

/// RLIMIT_NPROC does not bind root, so these tests leave no address space for a thread's stack instead.
class Resources : public CliTest {
 protected:
  void SetUp() override {
    STARSINK_SKIP_ON_REAL_CLUSTER();
    create_log();
    dir.write("input.ndjson", log_rows(1, 1));
  }

  Finished limited(Words limits, const std::string& command = "run") {
    limits.insert(limits.begin(), "prlimit");
    limits.insert(limits.end(), {starsink_binary(), command, pipeline_file()});
    return run_process(limits);
  }

  static auto names_threads() {
    return exits(71, AllOf(HasSubstr("cannot start a thread"), HasSubstr("ulimit -u"),
                           HasSubstr("pipeline.parallelism"), Not(HasSubstr("internal"))));
  }
};

/// A sanitizer needs more address space, and more descriptors, than these tests allow.
class ScarceResources : public Resources {
 protected:
  void SetUp() override {
    if (kSanitized) GTEST_SKIP() << "not under a sanitizer";
    Resources::SetUp();
  }
};

TEST_F(Resources, ConnectionsStayWithinTheLimitOnOpenFiles) {
  std::string input;
  for (int i = 0; i < 40; ++i) {
    server.create_table(fmt::format("t{}", i), "id INT NOT NULL", "id");
    input += fmt::format("{{\"table\":\"public.t{}\",\"row\":{{\"id\":1}}}}\n", i);
  }
  dir.write("input.ndjson", input);
  sink[kInterval] = "60000";
  const Finished run = limited({"--nofile=48"});
  EXPECT_THAT(run, exits(0, AllOf(HasSubstr("48 open files lowers sink.max-requests-in-flight from 128 to 3"),
                                  Not(HasSubstr("trying again")))));
  EXPECT_THAT(run.out, HasSubstr("40 rows into 40 tables"));
}

TEST_F(ScarceResources, EachLimitOnOpenFilesIsEnoughOrIsNamed) {
  sink["sink.retry.timeout"] = "1ms";
  pipeline["metrics.listen"] = "127.0.0.1:0";
  int limit = 5;
  for (Finished run; limit < 30 && (run = limited({fmt::format("--nofile={}", limit)})).exit_code != 0; ++limit) {
    EXPECT_THAT(run.exit_code, testing::AnyOf(69, 71)) << limit;
    EXPECT_THAT(run.err, AllOf(HasSubstr("out of file descriptors"), HasSubstr(fmt::format("The limit is {}", limit)),
                               Not(HasSubstr("-url"))));
  }
  EXPECT_GT(limit, 5);
  EXPECT_EQ(logged(), "1");
}

TEST_F(ScarceResources, NoThreadAtAllIsExit71InEachCommand) {
  for (const char* command : {"run", "check", "status", "selftest", "bench"})
    EXPECT_THAT(limited({"--as=2000000000:", "--stack=4000000000:"}, command), names_threads()) << command;
  EXPECT_EQ(logged(), "");
}

TEST_F(ScarceResources, ALackOfAnyLaterThreadIsExit71) {
  source = {{"type", "http"}, {"format", "events"}, {"listen", "127.0.0.1:0"}};
  pipeline["parallelism"] = "2";
  // The threads are: two of `run`, two that commit, one for SQL, one for the network, and two for requests.
  constexpr size_t kStack = size_t{4} << 30;
  for (size_t threads = 1; threads < 8; ++threads) {
    EXPECT_THAT(limited({fmt::format("--as={}:", threads * kStack + kStack / 2), fmt::format("--stack={}:", kStack)}),
                names_threads())
        << threads;
  }
}

TEST_F(ScarceResources, TooLittleMemoryIsExit71) {
  const std::string line = R"({"table":"public.log","row":{"id":1,"note":")" + std::string(40 << 20, 'x') + "\"}}\n";
  dir.write("input.ndjson", line);
  pipeline["dead-letter"] = "dead.ndjson";
  EXPECT_THAT(limited({"--data=32000000", "--stack=1000000"}),
              exits(71, AllOf(HasSubstr("out of memory"), HasSubstr(kBufferSize), Not(HasSubstr("internal")))));
  EXPECT_EQ(logged(), "");
}

}  // namespace
}  // namespace starsink::test
