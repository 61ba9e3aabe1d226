#include "kafka/mock/cluster.h"

#include <array>
#include <map>
#include <memory>
#include <stdexcept>

namespace starsink::test {
namespace {

constexpr int kMockTimeoutMs = 60'000;

void expect_success(rd_kafka_resp_err_t error) {
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) throw std::runtime_error(rd_kafka_err2str(error));
}

rd_kafka_t* new_client(rd_kafka_type_t type, std::map<std::string, std::string> properties) {
  std::array<char, 512> reason{};
  rd_kafka_conf_t* conf = rd_kafka_conf_new();
  properties["log_level"] = "0";
  for (const auto& [name, value] : properties) {
    rd_kafka_conf_set(conf, name.c_str(), value.c_str(), reason.data(), reason.size());
  }
  rd_kafka_t* client = rd_kafka_new(type, conf, reason.data(), reason.size());
  if (client == nullptr) throw std::runtime_error(reason.data());
  return client;
}

auto one_offset(const std::string& topic, int partition, int64_t offset) {
  std::shared_ptr<rd_kafka_topic_partition_list_t> list(rd_kafka_topic_partition_list_new(1),
                                                        rd_kafka_topic_partition_list_destroy);
  rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = offset;
  return list;
}

}  // namespace

MockKafka::MockKafka(int brokers)
    : host_(new_client(RD_KAFKA_PRODUCER, {})),
      cluster_(rd_kafka_mock_cluster_new(host_, brokers)),
      producer_(new_client(
          RD_KAFKA_PRODUCER,
          {{"bootstrap.servers", address()}, {"max.in.flight", "1"}, {"reconnect.backoff.max.ms", "200"}})) {}

MockKafka::~MockKafka() {
  if (outsider_ != nullptr) rd_kafka_destroy(outsider_);
  rd_kafka_destroy(producer_);
  rd_kafka_mock_cluster_destroy(cluster_);
  rd_kafka_destroy(host_);
}

void MockKafka::create_topic(const std::string& topic, int partitions) {
  expect_success(rd_kafka_mock_topic_create(cluster_, topic.c_str(), partitions, 1));
}

void MockKafka::produce(const std::string& topic, int partition, const std::optional<std::string>& value,
                        const std::string& key) {
  const std::unique_ptr<rd_kafka_topic_t, decltype(&rd_kafka_topic_destroy)> handle(
      rd_kafka_topic_new(producer_, topic.c_str(), nullptr), rd_kafka_topic_destroy);
  std::string bytes = value.value_or("");
  if (rd_kafka_produce(handle.get(), partition, RD_KAFKA_MSG_F_COPY | RD_KAFKA_MSG_F_BLOCK,
                       value ? bytes.data() : nullptr, bytes.size(), key.empty() ? nullptr : key.data(), key.size(),
                       nullptr) != 0) {
    expect_success(rd_kafka_last_error());
  }
}

void MockKafka::flush() { expect_success(rd_kafka_flush(producer_, kMockTimeoutMs)); }

int64_t MockKafka::committed(const std::string& group, const std::string& topic, int partition) {
  const auto list = one_offset(topic, partition, RD_KAFKA_OFFSET_INVALID);
  expect_success(rd_kafka_committed(outsider(group), list.get(), kMockTimeoutMs));
  return list->elems[0].offset < 0 ? -1 : list->elems[0].offset;
}

void MockKafka::commit(const std::string& group, const std::string& topic, int partition, int64_t offset) {
  committed(group, topic, partition);  // Finds the coordinator.
  expect_success(rd_kafka_commit(outsider(group), one_offset(topic, partition, offset).get(), 0));
}

rd_kafka_t* MockKafka::outsider(const std::string& group) {
  if (group != outsider_group_) {
    if (outsider_ != nullptr) rd_kafka_destroy(outsider_);
    outsider_ = new_client(RD_KAFKA_CONSUMER, {{"bootstrap.servers", address()}, {"group.id", group}});
    outsider_group_ = group;
  }
  return outsider_;
}

}  // namespace starsink::test
