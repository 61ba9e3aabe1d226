#include "sources/kafka/transactions/assembler.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "base/text.h"
#include "kafka/debezium_records.h"
#include "starsink/error.h"

namespace starsink::sources::kafka {
namespace {

using test::debezium_end;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

const TopicPartition kOrders0{"shop.public.orders", 0};
const TopicPartition kOrders1{"shop.public.orders", 1};
const TopicPartition kItems0{"shop.public.items", 0};
const TopicPartition kMarks0{"shop.transaction", 0};

/// Topics in memory, and an assembler whose output is each transaction's row ids.
class Assembling : public testing::Test, public Assembler::Output {
 protected:
  using Ids = std::vector<int>;
  static constexpr int kStatement = -1;
  static constexpr int kOvertaken = -2;

  Assembling() {
    settings_.source.kafka.topics = {kOrders0.topic, kItems0.topic};
    settings_.source.kafka.transaction_topic = kMarks0.topic;
    restart();
  }

  /// As after a crash: only the note is kept.
  void restart() {
    open_.clear();
    assembler_.emplace(settings_, memory_limit_, note_.empty() ? TopicsPosition{} : TopicsPosition::parse(note_),
                       *this);
    for (const auto& partition : {kOrders0, kOrders1, kItems0, kMarks0}) {
      const int64_t next = read_[partition] = assembler_->open(partition).value_or(0);
      if (next == 0) continue;
      EXPECT_EQ(assembler_->fingerprint(partition),
                RecordBatch::Message{.value = logs_[partition][next - 1]}.fingerprint());
    }
  }

  bool read_one(const TopicPartition& partition) {
    int64_t& offset = read_[partition];
    if (offset >= std::ssize(logs_[partition])) return false;
    RecordBatch batch;
    batch.add({.offset = offset, .value = logs_[partition][offset]});
    ++offset;
    assembler_->add(partition, batch);
    return true;
  }

  void arrive(const TopicPartition& partition, const std::string& value) {
    logs_[partition].push_back(value);
    read_one(partition);
  }

  /// Its id is 100 times `xid`, plus `order`.
  static std::string row(const TopicPartition& partition, int xid, int order) {
    const std::string table = partition == kItems0 ? "items" : "orders";
    return test::debezium_row(table, xid * 100 + order, test::debezium_place(xid, order));
  }
  void arrive(const TopicPartition& partition, int xid, int order) { arrive(partition, row(partition, xid, order)); }

  /// A record of the orders table from a binlog. Its id is its position.
  static std::string logged(const std::string& op, int position, const std::string& transaction = "null") {
    return fmt::format(R"({{"after":{{"id":{0}}},"source":{{"db":"public","table":"orders","file":"b.1","pos":{0}}},)"
                       R"("op":"{1}","transaction":{2}}})",
                       position, op, transaction);
  }

  void write(const TopicPartition& /*partition*/, const RecordBatch::Message& record) override {
    open_.push_back(std::stoi(std::string(record.value.substr(record.value.find("\"id\":") + 5))));
  }
  void write_statement(const TopicPartition& /*partition*/, const RecordBatch::Message& /*record*/,
                       bool overtaken) override {
    open_.push_back(overtaken ? kOvertaken : kStatement);
  }
  void end(const TopicsPosition& progress) override {
    if (!open_.empty()) released_.push_back(std::exchange(open_, {}));
    note_ = progress.note();
  }
  void warn(const std::string& message) override { warnings_.push_back(message); }

  config::Settings settings_;
  size_t memory_limit_ = 1 << 20;
  std::optional<Assembler> assembler_;
  std::map<TopicPartition, std::vector<std::string>> logs_;
  Offsets read_;
  Ids open_;
  std::vector<Ids> released_;
  std::string note_;
  std::vector<std::string> warnings_;
};

TEST_F(Assembling, TransactionsGoOutInEndOrderWithTheirRowsInTotalOrder) {
  arrive(kMarks0, debezium_end(9, {{"orders", 1}, {"items", 1}}));
  arrive(kMarks0, debezium_end(8, {{"orders", 1}}));
  arrive(kOrders1, 8, 1);
  arrive(kItems0, 9, 2);
  EXPECT_THAT(released_, IsEmpty());

  arrive(kOrders0, 9, 1);
  EXPECT_THAT(released_, ElementsAre(Ids{901, 902}, Ids{801}));
}

TEST_F(Assembling, RepeatsAreNeitherCountedNorReleasedAgainEvenAfterARestart) {
  arrive(kMarks0, debezium_end(1, {{"orders", 2}}));
  arrive(kOrders0, 1, 1);
  arrive(kOrders0, 1, 1);
  EXPECT_THAT(released_, IsEmpty());
  arrive(kOrders0, 1, 2);

  restart();
  arrive(kOrders0, 1, 2);
  arrive(kMarks0, debezium_end(1, {{"orders", 2}}));
  EXPECT_THAT(released_, ElementsAre(Ids{101, 102}));
  EXPECT_THAT(note_,
              testing::MatchesRegex("kafka/2 shop.public.orders-0=0:4:[0-9a-f]+ shop.transaction-0=0:2:[0-9a-f]+ #1"));
}

TEST_F(Assembling, ATombstoneIsNotCountedAndItsOffsetIsPassed) {
  arrive(kMarks0, debezium_end(1, {{"orders", 2}}));
  arrive(kOrders0, 1, 1);
  arrive(kOrders0, "");
  EXPECT_THAT(released_, IsEmpty());
  arrive(kOrders1, 1, 2);
  EXPECT_THAT(released_, ElementsAre(Ids{101, 102}));
  EXPECT_THAT(note_, HasSubstr("orders-0=0:2:"));
}

TEST_F(Assembling, ASnapshotRowWaitsOnlyForTheRowsBeforeItInItsPartition) {
  arrive(kOrders0, 1, 1);
  arrive(kOrders0, test::debezium_row("orders", 7));
  arrive(kOrders1, test::debezium_row("orders", 8));
  EXPECT_THAT(released_, ElementsAre(Ids{8}));
  arrive(kMarks0, debezium_end(1, {{"orders", 1}}));
  EXPECT_THAT(released_, ElementsAre(Ids{8}, Ids{101, 7}));
}

TEST_F(Assembling, AStatementGoesBetweenTheTransactionsAroundItAndOnlyOnce) {
  arrive(kMarks0, debezium_end(1, {{"orders", 1}}));
  arrive(kOrders0, logged("t", 20));
  arrive(kOrders0, logged("r", 25));
  arrive(kOrders0, logged("c", 30, test::debezium_place(2, 1)));
  arrive(kMarks0, debezium_end(2, {{"orders", 1}}));
  EXPECT_THAT(released_, IsEmpty());
  arrive(kOrders1, logged("c", 10, test::debezium_place(1, 1)));
  EXPECT_THAT(released_, ElementsAre(Ids{10}, Ids{kStatement}, Ids{25}, Ids{30}));

  released_.clear();
  restart();
  assembler_->note_stored(logs_[kOrders0].back());
  arrive(kOrders1, logged("t", 20));
  arrive(kOrders1, logged("t", 28));
  EXPECT_THAT(released_, ElementsAre(Ids{kOvertaken}));
}

TEST_F(Assembling, ATruncateIsOvertakenWhateverItsTableIsCalled) {
  int position = 0;
  for (const char* name : {R"("_PostToTag")", R"("_orders_old")"}) {
    const auto renamed = [&](std::string record) {
      replace_all(record, R"("orders")", name);
      return record;
    };
    position += 100;
    released_.clear();
    assembler_->note_stored(renamed(logged("c", position + 30)));
    arrive(kOrders1, renamed(logged("t", position + 20)));
    assembler_->wait(2 * settings_.source.kafka.transaction_timeout, true);
    EXPECT_THAT(released_, ElementsAre(Ids{kOvertaken})) << name;
  }
}

TEST_F(Assembling, MariaDbsTruncateNeedsNoEndRecord) {
  arrive(kOrders0, logged("c", 10, test::debezium_place(1, 1)));
  arrive(kOrders1, logged("t", 20, test::debezium_place(2, 1)));
  arrive(kMarks0, debezium_end(1, {{"orders", 1}}));
  assembler_->wait(2 * settings_.source.kafka.transaction_timeout, true);
  EXPECT_THAT(released_, ElementsAre(Ids{10}, Ids{kStatement}));
}

TEST_F(Assembling, PastTheMemoryLimitATablesRowsKeepTheirOrderAcrossPartitions) {
  memory_limit_ = 2000;
  restart();
  Ids expected(60);
  std::iota(expected.begin(), expected.end(), 1);
  for (const int order : expected) {
    const std::string place = fmt::format(R"({{"id":"1:7","total_order":{0},"data_collection_order":{0}}})", order);
    logs_[order % 20 == 1 ? kOrders1 : kOrders0].push_back(test::debezium_row("orders", order, place));
  }
  arrive(kMarks0, debezium_end(1, {{"orders", 60}}));
  while ((assembler_->wants(kOrders0) && read_one(kOrders0)) || (assembler_->wants(kOrders1) && read_one(kOrders1)))
    ASSERT_LT(assembler_->memory(), 2 * memory_limit_);
  EXPECT_THAT(released_, ElementsAre(expected));
}

TEST_F(Assembling, AnExcludedTableIsNotAwaited) {
  settings_.source.tables_exclude = "public.items";
  restart();
  arrive(kOrders0, 1, 1);
  arrive(kMarks0, debezium_end(1, {{"orders", 1}, {"items", 5}}));
  EXPECT_THAT(released_, ElementsAre(Ids{101}));
}

TEST_F(Assembling, ATableWithoutATopicIsAwaitedOnlyOnceAndItsLateRowIsNotLost) {
  arrive(kOrders0, 1, 1);
  arrive(kMarks0, debezium_end(1, {{"orders", 1}, {"audit", 1}}));
  EXPECT_THAT(released_, IsEmpty());
  assembler_->wait(AwaitedTables::kGrace, true);
  arrive(kOrders0, 2, 1);
  arrive(kMarks0, debezium_end(2, {{"orders", 1}, {"audit", 1}}));
  EXPECT_THAT(released_, ElementsAre(Ids{101}, Ids{201}));

  arrive(kOrders1, test::debezium_row("audit", 5, test::debezium_place(2, 2)));
  EXPECT_THAT(released_, ElementsAre(Ids{101}, Ids{201}, Ids{5}));
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("public.audit")));
}

TEST_F(Assembling, AfterJoiningOnlyTheEarlierEndsGoWithoutRowsThatNoPartitionCanStillBring) {
  assembler_->join_before(1);
  arrive(kMarks0, debezium_end(1, {{"orders", 1}, {"items", 1}}));
  arrive(kMarks0, debezium_end(2, {{"orders", 1}, {"items", 1}}));
  arrive(kOrders0, 2, 1);
  arrive(kItems0, 1, 2);
  assembler_->note_drained(kOrders1);
  EXPECT_THAT(released_, IsEmpty());
  assembler_->note_drained(kItems0);
  EXPECT_THAT(released_, ElementsAre(Ids{102}));
  arrive(kItems0, 2, 2);
  EXPECT_THAT(released_, ElementsAre(Ids{102}, Ids{201, 202}));
}

TEST_F(Assembling, APatternAwaitsATableWhoseTopicItHasNotFoundYet) {
  settings_.source.kafka.topic_pattern = R"(shop\.public\..*)";
  restart();
  arrive(kOrders0, 1, 1);
  arrive(kMarks0, debezium_end(1, {{"orders", 1}, {"brand_new", 1}}));
  assembler_->wait(2 * AwaitedTables::kGrace, true);
  EXPECT_THAT(released_, IsEmpty());
}

TEST_F(Assembling, ARowWithoutAnEndTimesOutOnlyOnceTheTransactionTopicIsRead) {
  arrive(kOrders0, 1, 1);
  assembler_->wait(2 * settings_.source.kafka.transaction_timeout, false);
  EXPECT_THAT(
      [&] { assembler_->wait(Duration(1), true); },
      ThrowsMessage<Error>(HasSubstr("transaction 1, with a row at shop.public.orders-0 offset 0, has no END")));
}

TEST_F(Assembling, PastTheMemoryLimitOnlyPartitionsThatCanHelpTheNextTransactionAreWanted) {
  memory_limit_ = 2000;
  restart();
  for (int order = 1; order <= 5; ++order) arrive(kOrders1, 2, order);
  EXPECT_FALSE(assembler_->wants(kOrders1));
  EXPECT_TRUE(assembler_->wants(kMarks0));

  arrive(kMarks0, debezium_end(1, {{"orders", 90}}));
  const size_t before = assembler_->memory();
  for (int order = 1; order < 90; ++order) arrive(kOrders0, 1, order);
  EXPECT_TRUE(assembler_->wants(kOrders0));
  EXPECT_EQ(assembler_->memory(), before);
  EXPECT_THAT(released_, IsEmpty());
  arrive(kOrders0, 1, 90);
  EXPECT_THAT(released_, ElementsAre(testing::SizeIs(90)));
}

TEST_F(Assembling, AnUnlistedPartitionKeepsItsOffsetForTheRetention) {
  arrive(kItems0, test::debezium_row("items", 1));
  const auto listed = [](const std::string& name) { return name != kItems0.name(); };
  const std::chrono::sys_seconds now(std::chrono::seconds(1000));
  EXPECT_THAT(assembler_->retire(listed, now), IsEmpty());
  EXPECT_THAT(note_, testing::MatchesRegex("kafka/2 shop.public.items-0=0:1:[0-9a-f]+@1000"));
  EXPECT_EQ(TopicsPosition::parse(note_).note(), note_);

  EXPECT_THAT(assembler_->retire(listed, now + std::chrono::days(7)), ElementsAre(kItems0.name()));
  EXPECT_EQ(note_, "kafka/2");
}

TEST_F(Assembling, AnyOrderOfArrivalWithCrashesReleasesEachTransactionOnceAndWhole) {
  const std::vector<TopicPartition> partitions{kOrders0, kOrders1, kItems0, kMarks0};
  for (unsigned seed = 0; seed < 100; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    logs_.clear();
    released_.clear();
    note_.clear();
    std::vector<Ids> expected;
    for (int xid = 1; xid <= 12; ++xid) {
      std::map<std::string, int> counts;
      Ids& ids = expected.emplace_back(1 + random() % 5);
      std::iota(ids.begin(), ids.end(), xid * 100 + 1);
      for (const int id : ids) {
        const TopicPartition& partition = partitions[random() % 3];
        logs_[partition].insert(logs_[partition].end(), random() % 6 == 0 ? 2 : 1, row(partition, xid, id % 100));
        ++counts[partition == kItems0 ? "items" : "orders"];
      }
      logs_[kMarks0].push_back(test::debezium_begin(xid));
      logs_[kMarks0].push_back(debezium_end(xid, counts));
    }
    // A tight limit relies on each partition's order; without one, any order must do.
    memory_limit_ = seed % 2 == 0 ? 1500 : 1 << 20;
    if (seed % 2 == 1) std::ranges::shuffle(logs_[kOrders0], random);

    restart();
    for (int turn = 0; turn < 3000 && released_.size() < expected.size(); ++turn) {
      const TopicPartition& partition = partitions[random() % partitions.size()];
      if (assembler_->wants(partition) && read_one(partition) && random() % 40 == 0) restart();
    }
    for (Ids& ids : released_) std::ranges::sort(ids);
    ASSERT_EQ(released_, expected);
  }
}

TEST(KafkaNote, FingerprintsGiveWayToOffsets) {
  TopicsPosition position;
  for (int number = 0; number < 3000; ++number)
    position.partitions["t-" + std::to_string(number)].done.add({0, 5, UINT64_MAX >> 4});
  const TopicsPosition read = TopicsPosition::parse(position.note());
  EXPECT_EQ(read.partitions.at("t-2999").done.resume(), 5);
  EXPECT_EQ(read.partitions.at("t-2999").done.fingerprint(), 0);
}

TEST(KafkaNote, ANewerOrDamagedOneIsRefused) {
  EXPECT_THAT([] { TopicsPosition::parse("kafka/3 whatever"); }, ThrowsMessage<Error>(HasSubstr("format version 3")));
  for (const char* note : {"", "crc 12", "kafka/1 a-0", "kafka/1 a-0=", "kafka/1 a-0=1", "kafka/1 a-0=0:x"}) {
    EXPECT_THAT([&] { TopicsPosition::parse(note); }, ThrowsMessage<Error>(HasSubstr("damaged"))) << note;
  }
}

}  // namespace
}  // namespace starsink::sources::kafka
