#pragma once

#include <librdkafka/rdkafka.h>
// The mock's header must come second.
#include <librdkafka/rdkafka_mock.h>

#include <cstdint>
#include <optional>
#include <string>

namespace starsink::test {

/// librdkafka's mock cluster on loopback, with a producer. A partition keeps only its last 5 MB.
class MockKafka {
 public:
  explicit MockKafka(int brokers = 1);
  ~MockKafka();
  MockKafka(const MockKafka&) = delete;
  MockKafka& operator=(const MockKafka&) = delete;

  [[nodiscard]] std::string address() const { return rd_kafka_mock_cluster_bootstraps(cluster_); }
  /// For scripted errors and outages.
  [[nodiscard]] rd_kafka_mock_cluster_t* cluster() const { return cluster_; }

  void create_topic(const std::string& topic, int partitions);
  /// Queues a record; one without a value is a tombstone.
  void produce(const std::string& topic, int partition, const std::optional<std::string>& value,
               const std::string& key = {});
  /// Returns once the cluster has every queued record.
  void flush();
  /// The group's offset, or -1.
  int64_t committed(const std::string& group, const std::string& topic, int partition);
  /// For a group that has had no member yet.
  void commit(const std::string& group, const std::string& topic, int partition, int64_t offset);

 private:
  rd_kafka_t* outsider(const std::string& group);

  rd_kafka_t* host_;
  rd_kafka_mock_cluster_t* cluster_;
  rd_kafka_t* producer_;
  rd_kafka_t* outsider_ = nullptr;
  std::string outsider_group_;
};

}  // namespace starsink::test
