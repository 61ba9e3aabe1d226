#pragma once

#include <memory>
#include <vector>

#include "config/settings.h"
#include "sources/source.h"
#include "starsink/error.h"

namespace starsink::sources {

/// A member of the pipeline's consumer group. It connects in `run`. Throws kConfig on a property that librdkafka does
/// not know or that would break the guarantees.
std::unique_ptr<Source> make_kafka_source(const config::Settings& settings);

/// Every problem with the Kafka settings and, unless `offline`, with the brokers and topics. Joins no group.
std::vector<Error> check_kafka_source(const config::Settings& settings, bool offline);

}  // namespace starsink::sources
