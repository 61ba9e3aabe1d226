#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "sources/connector.h"
#include "sources/kafka/properties.h"
#include "sources/kafka/start.h"
#include "sources/kafka/topics.h"

namespace starsink::sources::kafka {
namespace {

class KafkaSettingsTest : public testing::Test {
 protected:
  KafkaSettingsTest() {
    settings_.source.type = "kafka";
    settings_.sink.job_name = "bank";
    kafka_.topics = {"orders"};
  }

  std::string problems() const {
    std::string text;
    for (const Error& error : connector_for(settings_.source).check(settings_, true)) {
      EXPECT_EQ(error.exit_code(), 78);
      text += error.what();
    }
    return text;
  }

  /// In a partition that ends at 90, and whose first record after any time is at 40.
  int64_t start(StartFacts facts) const {
    facts.offsets_at = [&](const TopicPartitions&, int64_t time) {
      return Offsets{{orders_, time == kLatest ? 90 : 40}};
    };
    return choose_starts(settings_, {orders_}, facts).value().at(orders_);
  }

  config::Settings settings_;
  config::KafkaSettings& kafka_ = settings_.source.kafka;
  const TopicPartition orders_{"orders", 0};
};

TEST_F(KafkaSettingsTest, PropertiesPassThroughOverOurDefaults) {
  kafka_.properties = {{"auto.offset.reset", "earliest"}, {"client.id", "mine"}, {"enable.auto.commit", "false"}};
  EXPECT_EQ(problems(), "");
  EXPECT_THAT(effective_properties(settings_),
              testing::IsSupersetOf(Properties{{"group.id", "starsink-bank"},
                                               {"client.id", "mine"},
                                               {"auto.offset.reset", "error"},
                                               {"isolation.level", "read_committed"}}));
}

TEST_F(KafkaSettingsTest, PropertiesThatWouldBreakTheGuaranteesAreRefusedByName) {
  kafka_.properties = {{"enable.auto.commit", "true"},          {"enable.auto.offset.store", "true"},
                       {"isolation.level", "read_uncommitted"}, {"auto.offset.reset", "latest"},
                       {"topic.auto.offset.reset", "latest"},   {"max.poll.records", "500"},
                       {"session.timeout.ms", "soon"}};
  for (const auto& property : kafka_.properties) {
    EXPECT_THAT(problems(), testing::HasSubstr("source.properties." + property.first));
  }
  EXPECT_THROW(connector_for(settings_.source).make(settings_, {}), Error);
}

TEST_F(KafkaSettingsTest, TlsPropertiesNeedTheProtocolWrittenOut) {
  kafka_.properties = {{"ssl.ca.location", "ca.pem"}};
  EXPECT_THAT(problems(), testing::HasSubstr("would be read in plain text"));
  kafka_.properties["security.protocol"] = "PLAINTEXT";
  EXPECT_EQ(problems(), "");
}

TEST_F(KafkaSettingsTest, SettingsThatKafkaCannotServeAreAllListed) {
  settings_.sink.job_name.clear();
  settings_.source.format = "csv";
  kafka_.topic_pattern = "(";
  kafka_.transaction_topic = "shop.transaction";
  for (const char* option : {"pipeline.name", "csv.header", "topic-pattern", "debezium-json", "multi-table"}) {
    EXPECT_THAT(problems(), testing::HasSubstr(option));
  }
}

TEST_F(KafkaSettingsTest, ANewPartitionStartsWhereTheModeSays) {
  EXPECT_EQ(start({}), kEarliest);
  kafka_.startup_mode = config::StartupMode::kLatest;
  EXPECT_EQ(start({}), 90);
  EXPECT_EQ(start({.appeared = {orders_}}), kEarliest);
  kafka_.startup_mode = config::StartupMode::kTimestamp;
  kafka_.startup_timestamp_ms = 1'700'000'000'000;
  EXPECT_EQ(start({}), 40);
  EXPECT_EQ(start({.committed = {{orders_, 7}}}), 7);
  EXPECT_EQ(start({.committed = {{orders_, 7}}, .remembered = {{orders_, 9}}}), 9);
}

TEST_F(KafkaSettingsTest, UnderExactlyOnceOnlyAStoredPositionMakesAPartitionOld) {
  settings_.sink.semantic = Semantic::kExactlyOnce;
  EXPECT_EQ(start({.stored = {{orders_, 3}}, .committed = {{orders_, 7}}}), 3);
  EXPECT_EQ(start({.committed = {{orders_, 7}}}), 7);
  kafka_.startup_mode = config::StartupMode::kEarliest;
  EXPECT_EQ(start({.committed = {{orders_, 7}}}), kEarliest);
}

TEST(KafkaListing, ATopicThatTheBrokersCannotDescribeKeepsAllItsPartitions) {
  const TopicMetadata listing{{{"a-1", 2}, {"leaderless", 0}}};
  EXPECT_TRUE(listing.has("a-1-1"));
  EXPECT_FALSE(listing.has("a-1-2"));
  EXPECT_FALSE(listing.has("a-1"));
  EXPECT_TRUE(listing.has("leaderless-17"));
}

}  // namespace
}  // namespace starsink::sources::kafka
