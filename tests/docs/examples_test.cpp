#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>

#include "support/process.h"
#include "support/test_server.h"

namespace starsink::test {
namespace {

std::string example(const char* name) {
  return std::filesystem::path(starsink_binary()).parent_path() / "examples" / name;
}

class Examples : public testing::Test {
 protected:
  void SetUp() override {
    // They write to a database of a fixed name.
    STARSINK_SKIP_ON_REAL_CLUSTER();
    server_.emplace().execute("CREATE DATABASE shop");
  }

  std::optional<TestServer> server_;
  TempDir files_;
};

TEST_F(Examples, TheFirstProgramCommitsTwoTablesUnderOneLabel) {
  server_->execute(
      "CREATE TABLE shop.orders (id INT NOT NULL, total DOUBLE) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)");
  server_->execute("CREATE TABLE shop.items (id INT NOT NULL, order_id INT) PRIMARY KEY (id) DISTRIBUTED BY HASH (id)");
  const auto pipeline = files_.write("p.yaml", server_->sink_yaml({{"sink.transaction.multi-table.enabled", "true"}}));
  const Finished run = run_process({example("first_program"), pipeline});
  EXPECT_EQ(run.exit_code, 0);
  EXPECT_EQ(run.out + run.err, "") << "the library has no output of its own";
  EXPECT_EQ(server_->value("SELECT total FROM shop.orders o JOIN shop.items i ON i.order_id = o.id"), "9.5");
  EXPECT_EQ(server_->sandbox().stats().labels_committed, 1U);
}

TEST_F(Examples, TheTypedValuesArriveAsTheyWereGiven) {
  server_->execute(
      "CREATE TABLE shop.reviews (id BIGINT NOT NULL, body VARCHAR(200), photo VARBINARY(100), price DECIMAL(8,2), "
      "rating DOUBLE, verified BOOLEAN, bought_on DATE, delivered_at DATETIME, posted_at DATETIME, reply VARCHAR(200)) "
      "PRIMARY KEY (id) DISTRIBUTED BY HASH (id)");
  const auto pipeline = files_.write("p.yaml", server_->sink_yaml() + "pipeline:\n  local-time-zone: Europe/Berlin\n");
  const Finished run = run_process({example("typed_values"), pipeline});
  EXPECT_EQ(run.exit_code, 0) << run.err;
  EXPECT_EQ(server_->rows("SELECT * FROM shop.reviews"),
            (Rows{{"1", "The box said \"fragile\".\nIt was not.", std::string("\x89PNG\r\n\0", 7), "19.90", "4.5", "1",
                   "2024-06-28", "2024-07-01 09:15:00", "2024-07-01 20:30:00", "NULL"}}));
}

TEST_F(Examples, TheResumableJobStoresEachReadingOnceAcrossAKill) {
  server_->execute("CREATE TABLE shop.readings (shard INT, n INT) DUPLICATE KEY (shard) DISTRIBUTED BY HASH (shard)");
  const auto pipeline = [&](const std::string& parallelism) {
    return files_.write("p.yaml", server_->sink_yaml({{"sink.transaction.multi-table.enabled", "true"},
                                                      {"sink.transaction.multi-table.buffer-size", "16kb"},
                                                      {"sink.semantic", "exactly-once"}}) +
                                      "pipeline:\n  name: readings\n  parallelism: " + parallelism + "\n");
  };
  server_->sandbox().inject("commit:hold-reply,skip=5");
  Process first({example("resumable_job"), pipeline("2"), "1000"});
  ASSERT_TRUE(wait_until([&] { return server_->sandbox().stats().held_requests == 1; })) << first.err();
  first.signal(SIGKILL);
  first.wait();
  EXPECT_NE(server_->value("SELECT COUNT(*) FROM shop.readings"), "4000");

  const Finished second = run_process({example("resumable_job"), pipeline("3"), "1000"});
  EXPECT_EQ(second.exit_code, 0) << second.err;
  EXPECT_EQ(server_->rows("SELECT COUNT(*), COUNT(DISTINCT shard * 10000 + n) FROM shop.readings"),
            (Rows{{"4000", "4000"}}));
}

}  // namespace
}  // namespace starsink::test
