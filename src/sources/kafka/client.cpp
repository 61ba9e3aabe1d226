#include "sources/kafka/client.h"

#include <fmt/format.h>

#include <array>
#include <span>

#include "base/text.h"
#include "config/reference.h"
#include "sources/kafka/properties.h"

namespace starsink::sources::kafka {
namespace {

std::span<const rd_kafka_topic_partition_t> elements(const rd_kafka_topic_partition_list_t& list) {
  return {list.elems, static_cast<size_t>(list.cnt)};
}

std::string property_hint(rd_kafka_conf_t* conf, const std::string& name) {
  size_t count = 0;
  const char** dump = rd_kafka_conf_dump(conf, &count);
  std::vector<std::string> names{"bootstrap.servers", "sasl.username", "sasl.password", "ssl.ca.location"};
  for (size_t index = 0; index < count; index += 2) names.emplace_back(dump[index]);
  rd_kafka_conf_dump_free(dump, count);
  const std::string near = nearest(name, names);
  return near.empty() ? "the names are librdkafka's, not the Java client's" : "did you mean '" + near + "'?";
}

}  // namespace

OwnedList to_list(const Offsets& offsets) {
  OwnedList list(rd_kafka_topic_partition_list_new(static_cast<int>(offsets.size())));
  for (const auto& [partition, offset] : offsets) {
    rd_kafka_topic_partition_list_add(list.get(), partition.topic.c_str(), partition.number)->offset = offset;
  }
  return list;
}

OwnedList to_list(const Partitions& partitions, int64_t offset) {
  Offsets offsets;
  for (const auto& partition : partitions) offsets[partition] = offset;
  return to_list(offsets);
}

Partitions partitions_in(const rd_kafka_topic_partition_list_t& list) {
  Partitions partitions;
  for (const auto& element : elements(list)) partitions.push_back({element.topic, element.partition});
  return partitions;
}

std::optional<Offsets> offsets_in(const rd_kafka_topic_partition_list_t& list) {
  Offsets offsets;
  for (const auto& element : elements(list)) {
    if (element.err != RD_KAFKA_RESP_ERR_NO_ERROR) return std::nullopt;
    if (element.offset >= 0) offsets[{element.topic, element.partition}] = element.offset;
  }
  return offsets;
}

std::string safe_text(std::string_view text, const std::vector<std::string>& secrets) {
  return printable(config::without_secrets(text, secrets), 600);
}

OwnedConf make_conf(const config::Settings& settings, std::vector<std::string>& problems) {
  OwnedConf conf(rd_kafka_conf_new());
  for (const auto& [name, value] : effective_properties(settings)) {
    std::array<char, 512> reason{};
    const auto result = rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), reason.data(), reason.size());
    if (result == RD_KAFKA_CONF_OK) continue;
    std::string problem =
        fmt::format("source.properties.{}: {}", printable(name), safe_text(reason.data(), config::secrets(settings)));
    if (result == RD_KAFKA_CONF_UNKNOWN) problem += "; " + property_hint(conf.get(), name);
    problems.push_back(std::move(problem));
  }
  return conf;
}

}  // namespace starsink::sources::kafka
