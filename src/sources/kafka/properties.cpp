#include "sources/kafka/properties.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <functional>
#include <string_view>

#include "base/small_file.h"
#include "base/text.h"
#include "formats/format.h"

namespace starsink::sources::kafka {
namespace {

struct Reserved {
  std::string_view name;
  std::string_view value;
  std::string_view harmless;  ///< Another value that is accepted, because it asks for what starsink does anyway.
  std::string_view reason;
};

constexpr std::string_view kCommitsFollow = "offsets are committed only after StarRocks has their rows";

constexpr std::array<Reserved, 6> kReserved{{
    {"enable.auto.commit", "false", "0", kCommitsFollow},
    {"enable.auto.offset.store", "false", "0", kCommitsFollow},
    {"isolation.level", "read_committed", "read_committed", "rows of aborted Kafka transactions must not be stored"},
    {"auto.offset.reset", "error", "earliest",
     "an offset that is out of range must stop the run, and source.startup-mode says where a new partition starts"},
    {"enable.partition.eof", "false", "0", "a topic has no end"},
    {"log.queue", "true", "1", "librdkafka's messages go to starsink's log"},
}};

/// librdkafka takes a topic's properties with or without this prefix.
std::string_view without_topic_prefix(std::string_view name) {
  constexpr std::string_view kPrefix = "topic.";
  return name.starts_with(kPrefix) ? name.substr(kPrefix.size()) : name;
}

const Reserved* find_reserved(std::string_view name) {
  const auto* found = std::ranges::find(kReserved, without_topic_prefix(name), &Reserved::name);
  return found == kReserved.end() ? nullptr : found;
}

void add_transaction_problems(const config::Settings& settings, std::vector<std::string>& problems) {
  if (!formats::format_of(settings).has_transaction_topic) {
    problems.emplace_back("source.transaction-topic is Debezium's; set source.format: debezium-json, or remove it");
  }
  if (!settings.sink.multi_table) {
    problems.emplace_back(
        "source.transaction-topic cannot make several tables visible at once without "
        "sink.transaction.multi-table.enabled: true");
  }
}

}  // namespace

Properties effective_properties(const config::Settings& settings) {
  Properties properties{
      {"client.id", "starsink"},
      {"group.id", "starsink-" + settings.sink.job_name},
      {"queued.max.messages.kbytes", "8192"},
      {"queued.min.messages", "30000"},
      {"topic.metadata.refresh.interval.ms", "30000"},
      {"log.connection.close", "false"},
  };
  for (const auto& [name, value] : settings.source.kafka.properties) {
    if (find_reserved(name) == nullptr) properties[name] = value;
  }
  for (const Reserved& reserved : kReserved) properties[std::string(reserved.name)] = reserved.value;
  return properties;
}

std::map<std::string, uint64_t> tls_file_hashes(const config::KafkaSettings& settings) {
  std::map<std::string, uint64_t> hashes;
  for (const auto& [name, path] : settings.properties) {
    if (!name.starts_with("ssl.") || !name.ends_with(".location")) continue;
    // A pipe is left to librdkafka, since reading would consume it.
    const auto content = is_regular_file(path) ? read_small_file(path, kLargestCertificateFile) : std::nullopt;
    hashes[name] = content ? std::hash<std::string>()(*content) : 0;
  }
  return hashes;
}

std::vector<std::string> setting_problems(const config::Settings& settings) {
  const config::KafkaSettings& kafka = settings.source.kafka;
  std::vector<std::string> problems;
  for (const auto& [name, value] : kafka.properties) {
    const Reserved* reserved = find_reserved(name);
    if (reserved != nullptr && !equals_ignoring_case(value, reserved->value) &&
        !equals_ignoring_case(value, reserved->harmless)) {
      problems.push_back(
          fmt::format("source.properties.{} cannot be '{}': {}; remove it", name, printable(value), reserved->reason));
    }
  }
  const auto tls =
      std::ranges::find_if(kafka.properties, [](const auto& entry) { return entry.first.starts_with("ssl"); });
  if (tls != kafka.properties.end() && !kafka.properties.contains("security.protocol")) {
    problems.push_back(
        fmt::format("source.properties.{} is set, but Kafka would be read in plain text; set "
                    "properties.security.protocol to SSL or SASL_SSL, or to PLAINTEXT if you mean that",
                    printable(tls->first)));
  }
  const auto group = kafka.properties.find("group.id");
  if (group == kafka.properties.end() ? settings.sink.job_name.empty() : group->second.empty()) {
    problems.emplace_back("the Kafka source needs a consumer group; set pipeline.name or source.properties.group.id");
  }
  for (const std::string& topic : kafka.topics) {
    if (topic.starts_with('^')) {
      problems.push_back(fmt::format("source.topics: '{}' is a pattern; use source.topic-pattern", printable(topic)));
    }
  }
  if (formats::format_of(settings).has_header && settings.source.formats.csv_header) {
    problems.emplace_back(
        "a Kafka partition resumes past any CSV header; set source.csv.header: false, and send one row a record, with "
        "the table's columns in order");
  }
  if (!kafka.transaction_topic.empty()) add_transaction_problems(settings, problems);
  return problems;
}

}  // namespace starsink::sources::kafka
