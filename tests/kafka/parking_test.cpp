// A parked table holds the group's offsets, and the other tables go on.

#include <fmt/format.h>

#include <csignal>

#include "kafka/kafka_job.h"

namespace starsink::test {
namespace {

/// The keyless table `journal` gets into trouble. `log` has no key either, and `stock` has one.
class KafkaParking : public KafkaJob {
 protected:
  void SetUp() override {
    KafkaJob::SetUp();
    if (IsSkipped()) return;
    use_at_least_once();
    sink_.erase("sink.transaction.multi-table.enabled");
    pipeline_["schema.change.behavior"] = "evolve";
    source_["format"] = "events";
    source_["topics"] = "[shop]";
    kafka_.create_topic("shop", 2);
    server_.create_table("journal", "id INT, note VARCHAR(100)");
    server_.create_table("stock", "id INT NOT NULL, note VARCHAR(100)", "id");
  }

  void event(int partition, const std::string& table, const std::string& op, int id = 0, const std::string& note = "") {
    const std::string row = op == "truncate" ? "" : fmt::format(R"(,"row":{{"id":{},"note":"{}"}})", id, note);
    kafka_.produce("shop", partition,
                   fmt::format(R"({{"table":"{}.{}","op":"{}"{}}})", server_.database(), table, op, row));
    kafka_.flush();
  }
  /// Three records in partition 0.
  void step(int n) {
    event(0, "journal", "upsert", n);
    event(0, "log", "upsert", n);
    event(0, "stock", "upsert", 1, std::to_string(n));
  }
  int64_t committed(int partition) { return kafka_.committed(kGroup, "shop", partition); }
  void ignore_deletes() {
    other_blocks_ = "tables:\n  - name: " + server_.database() + ".journal\n    deletes: ignore\n";
  }
};

class KafkaParkingCause : public KafkaParking, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(FoundByTheServer, KafkaParkingCause, testing::Bool());

TEST_P(KafkaParkingCause, HoldsOnlyItsPartitionAndNoOtherTableGoesBack) {
  pipeline_["parallelism"] = "2";
  server_.sandbox().inject("reject-rows,times=always,text=poison");
  step(1);
  event(0, "journal", GetParam() ? "upsert" : "delete", 0, "poison");
  step(2);
  step(3);
  Process& parked = start();
  ASSERT_TRUE(logs(parked, "journal is parked"));
  event(1, "log", "upsert", 4);
  ASSERT_TRUE(has_offset("shop", 1, 1));
  ASSERT_TRUE(has_offset("shop", 0, 3));
  ASSERT_TRUE(has_ids(1, 4));
  ASSERT_TRUE(has_rows("SELECT note FROM stock", {{"3"}}));
  parked.signal(SIGTERM);
  EXPECT_EQ(parked.wait(), 65);
  EXPECT_EQ(committed(0), 3);
  EXPECT_EQ(server_.rows("SELECT id FROM journal"), (Rows{{"1"}}));

  // If `stock` got its rows again, they would replace this value.
  server_.execute("INSERT INTO stock VALUES (1, 'kept')");
  server_.sandbox().clear_faults();
  ignore_deletes();
  Process& mended = start();
  ASSERT_TRUE(has_offset("shop", 0, 10));
  stop(mended);
  EXPECT_EQ(server_.rows("SELECT id FROM journal WHERE id > 0 ORDER BY id"), (Rows{{"1"}, {"2"}, {"3"}}));
  EXPECT_EQ(server_.value("SELECT note FROM stock"), "kept");
  EXPECT_TRUE(has_ids(1, 4));
}

TEST_F(KafkaParking, ATruncateOfAnotherTableHoldsAllPartitionsAndRunsOnce) {
  step(1);
  event(0, "journal", "delete");
  event(0, "stock", "truncate");
  step(2);
  Process& parked = start();
  ASSERT_TRUE(has_rows("SELECT note FROM stock", {{"2"}}));
  event(1, "stock", "upsert", 7, "later");
  ASSERT_TRUE(has_rows("SELECT id FROM stock ORDER BY id", {{"1"}, {"7"}}));
  parked.signal(SIGTERM);
  EXPECT_EQ(parked.wait(), 65);
  EXPECT_LE(committed(1), 0);

  ignore_deletes();
  Process& mended = start();
  ASSERT_TRUE(has_offset("shop", 0, 8));
  ASSERT_TRUE(has_offset("shop", 1, 1));
  stop(mended);
  EXPECT_EQ(server_.rows("SELECT id, note FROM stock ORDER BY id"), (Rows{{"1", "2"}, {"7", "later"}}));
  EXPECT_EQ(server_.rows("SELECT id FROM journal ORDER BY id"), (Rows{{"1"}, {"2"}}));
  EXPECT_TRUE(has_ids(1, 2));
}

TEST_F(KafkaParking, AMemberThatTakesThePartitionOverCatchesUp) {
  step(1);
  event(0, "journal", "delete");
  step(2);
  Process& parked = start();
  ASSERT_TRUE(has_ids(1, 2));
  ignore_deletes();
  Process& mended = start();
  ASSERT_TRUE(logs(mended, "Kafka: reading"));
  step(3);
  ASSERT_TRUE(has_ids(1, 3));
  parked.signal(SIGTERM);
  EXPECT_EQ(parked.wait(), 65);
  ASSERT_TRUE(has_offset("shop", 0, 10));
  stop(mended);
  EXPECT_EQ(server_.rows("SELECT id FROM journal ORDER BY id"), (Rows{{"1"}, {"2"}, {"3"}}));
  EXPECT_EQ(server_.value("SELECT note FROM stock"), "3");
  EXPECT_TRUE(has_ids(1, 3));
}

}  // namespace
}  // namespace starsink::test
