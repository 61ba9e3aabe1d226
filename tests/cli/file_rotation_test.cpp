// A followed file keeps its position in every mode, whatever rotation does and whenever it does it.

#include <unistd.h>

#include <csignal>

#include "base/text.h"
#include "cli/file_fixture.h"

namespace starsink::test {
namespace {

class FileRotation : public FileTest {
 protected:
  FileRotation() {
    source["path"] = "log";
    source["follow"] = "true";
  }

  void follow_until(const std::string& ids) {
    const auto process = start();
    EXPECT_TRUE(becomes_logged(ids)) << process->err();
    stop(*process);
    EXPECT_EQ(logged(), ids);
  }
};

TEST_P(FileRotation, ARestartFinishesTheRotatedCopiesOldestFirst) {
  dir.write("log.1", log_rows(99, 99));
  dir.write("log", log_rows(1, 1));
  follow_until("1");
  dir.append("log", log_rows(2, 2));
  shell("mv log.1 log.3; mv log log.2; gzip log.2 log.3");
  dir.write("log.1", log_rows(3, 3));
  dir.write("log", log_rows(4, 4));
  follow_until("1-4");
  dir.append("log", log_rows(5, 5));
  shell("mv log log.old");
  follow_until("1-5");
}

TEST_P(FileRotation, AKeyedTableLosesNoRowEither) {
  server.execute("DROP TABLE log");
  server.create_table("log", "id BIGINT NOT NULL, note VARCHAR(10)", "id");
  dir.write("log", log_rows(1, 1));
  follow_until("1");
  dir.append("log", log_rows(2, 2));
  shell("cp log log.1");
  dir.write("log", log_rows(3, 3));
  follow_until("1-3");
}

TEST_P(FileRotation, ANewFileMayStartLikeTheOneThatWasRenamed) {
  dir.write("log", log_rows(1, 1));
  follow_until("1");
  shell("mv log log.1");
  dir.write("log", log_rows(1, 2));
  follow_until("1 1-2");
}

TEST_P(FileRotation, CopyAndTruncateLosesNoRowThatIsInTheCopy) {
  source["path"] = "log*";
  dir.write("log", log_rows(1, 1));
  const auto process = start();
  ASSERT_TRUE(becomes_logged("1"));
  process->signal(SIGSTOP);
  dir.append("log", log_rows(2, 2));
  shell("cp log log.1");
  dir.write("log", log_rows(3, 5));
  process->signal(SIGCONT);
  ASSERT_TRUE(becomes_logged("1-5")) << process->err();

  // Row 6 is written between the copy and the truncation.
  shell("mv log.1 log.2; cp log log.1");
  dir.append("log", log_rows(6, 6));
  ASSERT_TRUE(becomes_logged("1-6")) << process->err();
  dir.write("log", log_rows(7, 7));
  ASSERT_TRUE(becomes_logged("1-7")) << process->err();
  stop(*process);
  dir.append("log", log_rows(8, 8));
  follow_until("1-8");
}

TEST_P(FileRotation, AFileThatIsGoneWithoutACopyStopsTheRun) {
  dir.write("log", log_rows(1, 1));
  follow_until("1");
  shell("rm log");
  dir.write("log", log_rows(3, 3));
  const Finished run = starsink("run");
  EXPECT_THAT(run, exits(65, HasSubstr("later rows may be missing")));
  EXPECT_EQ(logged(), "1");
  reset_as_advised(run.err);
  follow_until("1 3");
}

TEST_P(FileRotation, AnOlderCopyThatIsPackedLaterIsNotLoadedAgain) {
  source["path"] = "log*";
  dir.write("log", log_rows(1, 1));
  auto process = start();
  ASSERT_TRUE(becomes_logged("1"));
  shell("mv log log.1");
  dir.write("log", log_rows(2, 2));
  ASSERT_TRUE(becomes_logged("1-2"));
  shell("gzip -c log.1 > log.1.gz; rm log.1; mv log.1.gz log.2.gz; mv log log.1");
  dir.write("log", log_rows(3, 3));
  ASSERT_TRUE(becomes_logged("1-3")) << process->err();
  stop(*process);

  dir.append("log", log_rows(4, 4));
  process = start();
  ASSERT_TRUE(becomes_logged("1-4"));
  process->signal(SIGSTOP);
  shell("mv log.2.gz log.3.gz; mv log.1 log.2; gzip log.2; mv log log.1");
  dir.write("log", log_rows(5, 5));
  process->signal(SIGCONT);
  ASSERT_TRUE(becomes_logged("1-5")) << process->err();
  dir.append("log", log_rows(6, 6));
  ASSERT_TRUE(becomes_logged("1-6")) << process->err();
  stop(*process);
}

TEST_P(FileRotation, QuickRotationsSkipNoFile) {
  dir.write("log", log_rows(1, 1));
  const auto process = start();
  ASSERT_TRUE(becomes_logged("1"));
  for (int id = 2; id <= 12; ++id) {
    std::filesystem::rename(dir.path("log"), dir.path(fmt::format("log-202601{:02}", id)));
    dir.write("log", log_rows(id, id));
  }
  ASSERT_TRUE(becomes_logged("1-12")) << process->err();
  stop(*process);
}

TEST_P(FileRotation, ATransactionThatARotationSplitsIsStoredOnce) {
  source["transactions"] = "marked";
  const std::string end = R"(,"txn_end":true)";
  dir.write("log", log_rows(1, 1, end) + log_rows(2, 2));
  follow_until("1");
  shell("mv log log.1");
  dir.write("log", log_rows(3, 3, end));
  follow_until("1-3");
  shell("rm log.1");
  dir.append("log", log_rows(4, 4, end));
  follow_until("1-4");
}

TEST_P(FileRotation, Wal2jsonRestartsInAFileThatBeginsInsideATransaction) {
  source["format"] = "wal2json";
  const std::string split = wal(0x20, {2, 3});
  const size_t cut = split.rfind(R"({"action":"I")");
  dir.write("log", wal(0x10, {1}));
  follow_until("1");
  dir.append("log", split.substr(0, cut));
  shell("mv log log.1");
  dir.write("log", split.substr(cut));
  follow_until("1-3");
  dir.append("log", wal(0x30, {4}));
  follow_until("1-4");

  shell("rm log log.1");
  dir.write("log", wal(0x50, {6}));
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("later rows may be missing")));
}

INSTANTIATE_TEST_SUITE_P(In, FileRotation, all_modes(), mode_name);

class FollowedFiles : public CliTest {
 protected:
  FollowedFiles() {
    source["follow"] = "true";
    create_log();
  }
};

TEST_F(FollowedFiles, MayBeMoreThanTheProcessCanHaveOpen) {
  source["path"] = "in/*";
  for (int id = 1; id <= 150; ++id) dir.write(fmt::format("in/p{}", id), log_rows(id, id));
  Process process({"sh", "-c", R"(ulimit -n 100; exec "$0" run "$1")", starsink_binary(), pipeline_file()});
  ASSERT_TRUE(becomes_logged("1-150")) << process.err();
  process.signal(SIGSTOP);
  dir.append("in/p1", log_rows(151, 151));
  dir.append("in/p2", log_rows(152, 152));
  std::filesystem::rename(dir.path("in/p2"), dir.path("in/done"));
  dir.append("in/p3", log_rows(153, 153));
  ASSERT_THAT(run_process({"gzip", dir.path("in/p3")}), exits(0));
  process.signal(SIGCONT);
  ASSERT_TRUE(becomes_logged("1-153")) << process.err();
  stop(process);
  EXPECT_EQ(logged(), "1-153");
}

TEST_F(FollowedFiles, DeletingOneDoesNotFenceAnotherSubtask) {
  exactly_once();
  source["path"] = "in/*";
  source["transactions"] = "marked";
  pipeline["parallelism"] = "2";
  const auto in_partitions = [](int first, int last) {
    std::string lines;
    for (int id = first; id <= last; ++id)
      lines += log_rows(id, id, fmt::format(R"(,"partition":{},"txn_end":true)", id % 4));
    return lines;
  };
  dir.write("in/a", in_partitions(1, 20));
  const auto process = start();
  ASSERT_TRUE(becomes_logged("1-20"));
  std::filesystem::remove(dir.path("in/a"));
  ASSERT_TRUE(wait_until([&] { return contains(starsink("status").out, "tombstone"); }));
  // A file that comes back is claimed anew, which a subtask that had kept its claims would not do.
  dir.write("in/a", in_partitions(1, 24));
  ASSERT_TRUE(becomes_logged("1-24")) << process->err();
  stop(*process);
}

TEST_F(FollowedFiles, AOneOffInputLeavesTheLiveJobAlone) {
  exactly_once();
  dir.write("input.ndjson", log_rows(1, 1));
  const auto live = start();
  ASSERT_TRUE(becomes_logged("1"));
  source["follow"] = "false";
  EXPECT_THAT(starsink("run", {"--input", dir.write("extra", log_rows(2, 2))}), exits(0));
  dir.append("input.ndjson", log_rows(3, 3));
  ASSERT_TRUE(becomes_logged("1-3")) << live->err();
  stop(*live);
}

TEST_F(FollowedFiles, AOneOffWal2jsonInputIsRefusedBesideTheLiveJob) {
  exactly_once();
  source["format"] = "wal2json";
  dir.write("input.ndjson", wal(0x9000, {1}));
  const auto live = start();
  ASSERT_TRUE(becomes_logged("1"));
  const Words snapshot{"--input", dir.write("snapshot", wal(1, {2}))};
  EXPECT_THAT(starsink("run", snapshot), exits(78, HasSubstr("another pipeline.name")));
  source["follow"] = "false";
  pipeline["name"] = "one-off";
  EXPECT_THAT(starsink("run", snapshot), exits(0));
  dir.append("input.ndjson", wal(0x9100, {3}));
  ASSERT_TRUE(becomes_logged("1-3")) << live->err();
  stop(*live);
}

TEST_F(FollowedFiles, ASuccessorThatCannotBeReadYetIsWaitedFor) {
  dir.write("input.ndjson", log_rows(1, 1));
  Words command{starsink_binary(), "run", pipeline_file()};
  if (getuid() == 0) command.insert(command.begin(), {"setpriv", "--bounding-set=-dac_override,-dac_read_search"});
  Process process(command);
  ASSERT_TRUE(becomes_logged("1")) << process.err();
  std::filesystem::permissions(dir.write("next", log_rows(2, 2)), std::filesystem::perms::none);
  std::filesystem::rename(dir.path("input.ndjson"), dir.path("input.ndjson.1"));
  std::filesystem::rename(dir.path("next"), dir.path("input.ndjson"));
  ASSERT_TRUE(wait_until([&] { return contains(process.err(), "waiting for the permission"); }));
  std::filesystem::permissions(dir.path("input.ndjson"), std::filesystem::perms::owner_read);
  ASSERT_TRUE(becomes_logged("1-2"));
  stop(process);
}

}  // namespace
}  // namespace starsink::test
