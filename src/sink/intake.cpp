#include "sink/intake.h"

#include <fmt/format.h>

#include <algorithm>

namespace starsink::sink {

uint32_t Intake::look_up_partition(uint32_t number) {
  constexpr uint32_t kLargestListed = 65535;

  const uint32_t partition = appender.partition(std::to_string(number));
  if (number <= kLargestListed) {
    small_numbers_.resize(std::max<size_t>(small_numbers_.size(), number + 1), kUnknown);
    small_numbers_[number] = partition;
  }
  return partition;
}

void Intake::refuse_end_without_position() {
  throw Error(ErrorKind::kUsage,
              "a claimed partition's transaction needs a position; end it with Writer::end_transaction");
}

LogTags Intake::untagged() {
  if (untagged_ == kUnknown) untagged_ = appender.partition("default");
  LogTags alone = origin(untagged_, true, 0);
  alone.per_row = true;
  return alone;
}

OpenTable& Intake::adopt(const std::shared_ptr<SharedTable>& table, SchemaRef schema) {
  const auto [open, is_new] = tables.try_emplace(table, *table, schema);
  if (!is_new) open->second.set_schema(std::move(schema));
  open->second.owner = this;
  return open->second;
}

void Intake::demand_exactly_once(const char* call) const {
  if (context.config.semantic != Semantic::kExactlyOnce) {
    throw Error(ErrorKind::kUsage, fmt::format("Writer::{} needs sink.semantic: exactly-once", call));
  }
}

}  // namespace starsink::sink
