#include <fmt/format.h>

#include <ctime>

#include "base/text.h"
#include "kafka/debezium_records.h"
#include "kafka/kafka_job.h"
#include "sources/kafka/record_times.h"

namespace starsink::test {
namespace {

class KafkaLag : public KafkaJob {
 protected:
  KafkaLag() { pipeline_["metrics.listen"] = "127.0.0.1:0"; }

  /// It is -1 while the process has no such metric.
  double lag() {
    const std::string log = processes_.back().err();
    const size_t from = log.find("http://", log.find("monitoring on "));
    if (from == std::string::npos) return -1;
    const std::string url = log.substr(from, log.find('\n', from) - from);
    const std::string page = run_process({"curl", "--silent", "--noproxy", "*", url}).out;
    const std::string name = "\nstarsink_source_lag_seconds ";
    return contains(page, name) ? std::stod(page.substr(page.find(name) + name.size())) : -1;
  }
};

TEST_F(KafkaLag, ComesFromTheDatabasesTimeOrElseKafkasAndIsZeroWhenIdle) {
  source_["format"] = "debezium-json";
  other_blocks_ = "route:\n  - source-table: public.log\n    sink-table: test.log\n";
  kafka_.create_topic("log", 1);
  const auto produce = [&](int id, const std::string& time) {
    std::string row = debezium_row("log", id);
    replace_all(row, R"("op":"r")", R"("op":"c")");
    replace_all(row, R"("db":)", time + R"("db":)");
    kafka_.produce("log", 0, row);
    kafka_.flush();
  };
  produce(1, "");
  start();
  ASSERT_TRUE(has_ids(1, 1));
  ASSERT_TRUE(eventually([&] { return lag() == 0; }));

  const auto expect_lag_while_held = [&](int id, const std::string& time, double least) {
    server_.sandbox().inject("commit:hold,table=log");
    produce(id, time);
    ASSERT_TRUE(eventually([&] { return server_.sandbox().stats().held_requests > 0 && lag() > least; }));
    EXPECT_LT(lag(), least + 300);
    server_.sandbox().release();
    ASSERT_TRUE(eventually([&] { return lag() == 0; }));
  };
  expect_lag_while_held(2, "", 0.3);
  expect_lag_while_held(3, fmt::format(R"("ts_ms":{}000,)", std::time(nullptr) - 3600), 3600);
}

TEST(RecordTimes, ARecordAfterALongPauseDoesNotInheritTheLastOnesTime) {
  using namespace std::chrono_literals;
  sources::kafka::RecordTimes times;
  sources::kafka::RecordBatch batch;
  batch.add({.offset = 7, .time_ms = 1000});
  times.add(batch, nullptr, {});
  times.advance(7, false, UtcTime(2s));
  EXPECT_EQ(times.oldest_unstored(), UtcTime(1s));
  times.advance(8, true, UtcTime(3s));
  EXPECT_EQ(times.oldest_unstored(), UtcTime(1s)) << "it is still behind";
  times.advance(8, false, UtcTime(4s));
  EXPECT_EQ(times.oldest_unstored(), std::nullopt);
  times.advance(8, true, UtcTime(1h));
  EXPECT_EQ(times.oldest_unstored(), UtcTime(1h));
}

}  // namespace
}  // namespace starsink::test
