#include <csignal>
#include <filesystem>

#include "base/text.h"
#include "cli/fixture.h"

namespace starsink::test {
namespace {

class Follow : public CliTest {
 protected:
  Follow() {
    source["follow"] = "true";
    create_log();
  }

  /// Renames the input, and dates it so that rotated copies have a clear order.
  void rotate_to(const std::string& name) {
    std::filesystem::rename(dir.path("input.ndjson"), dir.path(name));
    std::filesystem::last_write_time(dir.path(name), first_rotation_ + std::chrono::seconds(++rotations_));
  }

 private:
  const std::filesystem::file_time_type first_rotation_ = std::filesystem::file_time_type::clock::now();
  int rotations_ = 0;
};

TEST_F(Follow, WaitsForTheFileAndForTheRestOfALine) {
  const auto process = start();
  ASSERT_TRUE(wait_until([&] { return contains(process->err(), "no such file yet"); }));
  const std::string line = log_rows(3, 3);
  dir.append("input.ndjson", log_rows(1, 2) + line.substr(0, 20));
  ASSERT_TRUE(becomes_logged("1-2"));
  dir.append("input.ndjson", line.substr(20) + line.substr(0, 9));
  ASSERT_TRUE(becomes_logged("1-3"));
  stop(*process);
}

TEST_F(Follow, ADebeziumDeleteDoesNotWaitForeverForAKeyChange) {
  source["format"] = "debezium-json";
  server.create_table("t", "id INT NOT NULL", "id");
  server.execute("INSERT INTO t VALUES (1)");
  dir.write("input.ndjson",
            R"({"op":"d","before":{"id":1},"source":{"table":"t","db":")" + server.database() + "\"}}\n");
  const auto process = start();
  EXPECT_TRUE(wait_until([&] { return server.rows("SELECT id FROM t").empty(); })) << process->err();
  stop(*process);
}

TEST_F(Follow, ReadsARotatedFileToItsEndFirst) {
  dir.write("input.ndjson", log_rows(1, 2));
  const auto process = start();
  ASSERT_TRUE(becomes_logged("1-2"));
  rotate_to("input.ndjson.1");
  dir.write("input.ndjson", "");
  dir.append("input.ndjson.1", log_rows(3, 3));
  ASSERT_TRUE(becomes_logged("1-3"));
  dir.append("input.ndjson.1", log_rows(4, 4));
  dir.append("input.ndjson", log_rows(5, 6));
  ASSERT_TRUE(becomes_logged("1-6"));
  stop(*process);
  EXPECT_THAT(process->err(), Not(HasSubstr("warning")));
}

TEST_F(Follow, MissesNoFileWhenItFallsSeveralRotationsBehind) {
  dir.write("input.ndjson", log_rows(1, 1));
  const auto process = start();
  ASSERT_TRUE(becomes_logged("1"));
  process->signal(SIGSTOP);
  for (int id = 2; id <= 4; ++id) {
    rotate_to("input.ndjson-2026010" + std::to_string(id));
    dir.write("input.ndjson", log_rows(id, id));
  }
  process->signal(SIGCONT);
  ASSERT_TRUE(becomes_logged("1-4"));
  stop(*process);
}

TEST_F(Follow, DoesNotReadThePackedCopyOfARotatedFileAgain) {
  dir.write("input.ndjson", log_rows(1, 2));
  const auto process = start();
  ASSERT_TRUE(becomes_logged("1-2"));
  const std::string packed = run_process({"gzip"}, log_rows(1, 2)).out;
  rotate_to("input.ndjson.1");
  for (const auto& copy :
       {dir.write("input.ndjson.1.gz", packed), dir.write("input.ndjson.1.part", packed.substr(0, 30))}) {
    std::filesystem::last_write_time(copy, std::filesystem::file_time_type::clock::now() + std::chrono::hours(1));
  }
  dir.write("input.ndjson", log_rows(3, 3));
  ASSERT_TRUE(becomes_logged("1-3"));
  stop(*process);
}

TEST_F(Follow, StopsAtATruncationWithNoCopyEvenIfTheFileHasRegrown) {
  dir.write("input.ndjson", log_rows(1, 2));
  auto process = start();
  ASSERT_TRUE(becomes_logged("1-2"));
  process->signal(SIGSTOP);
  dir.write("input.ndjson", log_rows(4, 6));
  process->signal(SIGCONT);
  EXPECT_EQ(process->wait(), 65);
  EXPECT_THAT(process->err(), HasSubstr("input.ndjson: this file was cut short"));
  dir.write("input.ndjson.1", log_rows(1, 3));
  process = start();
  ASSERT_TRUE(becomes_logged("1-6"));
  stop(*process);
}

TEST_F(Follow, GoesOnAfterAnEditThatLeavesTheLoadedRowsAsTheyWere) {
  dir.write("input.ndjson", log_rows(1, 2));
  const auto process = start();
  ASSERT_TRUE(becomes_logged("1-2"));
  std::filesystem::rename(dir.write("edited", log_rows(1, 1, R"(,"op":"upsert")") + log_rows(2, 3)),
                          dir.path("input.ndjson"));
  ASSERT_TRUE(becomes_logged("1-3")) << process->err();
  stop(*process);
}

TEST_F(Follow, TakesNewFilesOfAGlobAndKeepsTheirTransactionsApart) {
  source["path"] = "in/*";
  source["transactions"] = "marked";
  const std::string end = R"(,"txn_end":true)";
  dir.write("in/a", log_rows(1, 1, end) + log_rows(2, 2));
  const auto process = start();
  ASSERT_TRUE(becomes_logged("1"));
  dir.write("in/b", log_rows(4, 4, end));
  ASSERT_TRUE(becomes_logged("1 4"));
  std::filesystem::rename(dir.path("in/b"), dir.path("in/b.done"));
  dir.append("in/a", log_rows(3, 3, end));
  dir.write("in/c", log_rows(5, 5, end));
  ASSERT_TRUE(becomes_logged("1-5"));
  stop(*process);
  EXPECT_EQ(logged(), "1-5");
}

TEST_F(Follow, ExactlyOnceResumesAcrossRotationsSeenAndUnseen) {
  exactly_once();
  dir.write("input.ndjson", log_rows(1, 2));
  auto process = start();
  ASSERT_TRUE(becomes_logged("1-2"));
  rotate_to("input.ndjson.2");
  dir.write("input.ndjson", log_rows(3, 3));
  ASSERT_TRUE(becomes_logged("1-3"));
  process.reset();

  dir.append("input.ndjson", log_rows(4, 4));
  rotate_to("input.ndjson.1");
  dir.write("input.ndjson", log_rows(5, 5));
  process = start();
  ASSERT_TRUE(becomes_logged("1-5"));
  stop(*process);

  dir.append("input.ndjson", log_rows(6, 6));
  source["follow"] = "false";
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(logged(), "1-6");
}

TEST_F(Follow, ExactlyOnceGoesOnInALongerCopyAndStopsAtAShorterFile) {
  exactly_once();
  dir.write("input.ndjson", log_rows(1, 3));
  const auto process = start();
  ASSERT_TRUE(becomes_logged("1-3"));
  std::filesystem::rename(dir.write("copy", log_rows(1, 5)), dir.path("input.ndjson"));
  ASSERT_TRUE(becomes_logged("1-5"));
  std::filesystem::resize_file(dir.path("input.ndjson"), log_rows(1, 2).size());
  EXPECT_EQ(process->wait(), 65);
  EXPECT_THAT(process->err(), HasSubstr("input.ndjson: this file was cut short"));
  EXPECT_EQ(logged(), "1-5");
}

TEST_F(Follow, ExactlyOnceRetiresADeletedFileAndGoesOnInARenamedOne) {
  exactly_once();
  source["path"] = "in/*";
  dir.write("in/a", log_rows(1, 1));
  dir.write("in/b", log_rows(2, 2));
  const auto process = start();
  ASSERT_TRUE(becomes_logged("1-2"));
  std::filesystem::remove(dir.path("in/a"));
  ASSERT_TRUE(wait_until([&] { return contains(starsink("status").out, "tombstone"); }));
  std::filesystem::rename(dir.path("in/b"), dir.path("in/c"));
  dir.append("in/c", log_rows(3, 3));
  ASSERT_TRUE(becomes_logged("1-3"));
  stop(*process);
  source["follow"] = "false";
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(logged(), "1-3");
}

TEST_F(Follow, Wal2jsonFindsItsLsnInARotatedCopy) {
  exactly_once();
  source["format"] = "wal2json";
  dir.write("input.ndjson", pgbench_transactions(0, 100));
  source["follow"] = "false";
  ASSERT_THAT(starsink("run"), exits(0));
  // The rotation falls inside a transaction.
  const std::string rest = pgbench_transactions(100, 300);
  const size_t cut = rest.find("{\"action\":\"I\"", rest.size() / 2);
  dir.append("input.ndjson", rest.substr(0, cut));
  rotate_to("input.ndjson.1");
  dir.write("input.ndjson", rest.substr(cut));
  source["follow"] = "true";
  const auto process = start();
  ASSERT_TRUE(wait_until([&] { return pgbench_sums() == Words(4, "-37887") || !process->running(); }));
  stop(*process);
  expect_pgbench_tables();
}

}  // namespace
}  // namespace starsink::test
