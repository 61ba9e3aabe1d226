#pragma once

#include <librdkafka/rdkafka.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "sources/kafka/partition.h"

// librdkafka's C objects as values and owners.

namespace starsink::sources::kafka {

template <auto kDestroy>
struct Destroyer {
  void operator()(auto* object) const { kDestroy(object); }
};
template <typename Object, auto kDestroy>
using Owned = std::unique_ptr<Object, Destroyer<kDestroy>>;

using OwnedConf = Owned<rd_kafka_conf_t, rd_kafka_conf_destroy>;
using OwnedQueue = Owned<rd_kafka_queue_t, rd_kafka_queue_destroy>;
using OwnedList = Owned<rd_kafka_topic_partition_list_t, rd_kafka_topic_partition_list_destroy>;

OwnedList to_list(const Offsets& offsets);
OwnedList to_list(const Partitions& partitions, int64_t offset = RD_KAFKA_OFFSET_INVALID);
Partitions partitions_in(const rd_kafka_topic_partition_list_t& list);
/// Less the partitions that have no offset; nothing if one of them has an error.
std::optional<Offsets> offsets_in(const rd_kafka_topic_partition_list_t& list);

/// librdkafka's words as one line, with `secrets` masked.
std::string safe_text(std::string_view text, const std::vector<std::string>& secrets);

/// A configuration with the pipeline's properties. Adds a problem for each that librdkafka refuses.
OwnedConf make_conf(const config::Settings& settings, std::vector<std::string>& problems);

}  // namespace starsink::sources::kafka
