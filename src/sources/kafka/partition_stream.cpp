#include "sources/kafka/partition_stream.h"

#include "base/assertion.h"

namespace starsink::sources::kafka {
namespace {

formats::DecoderOptions endless_decoding(const config::Settings& settings) {
  formats::DecoderOptions decoding = formats::decoder_options(settings);
  decoding.endless = true;
  return decoding;
}

}  // namespace

PartitionStream::PartitionStream(SourceContext& context, const ChangeSinkOptions& options,
                                 std::atomic<uint64_t>& visible)
    : RecordStream(context, endless_decoding(context.settings()), options),
      visible_(visible),
      exactly_once_(is_exactly_once(context.settings())) {
  ends_at_every_record_ = true;
  sink_options_.traits.repeats = true;
  destination_ = open(options.partition, options.subtask);
  current_ = &destination_;
  visible_ = 0;
}

void PartitionStream::on_partition(std::string_view name) {
  if (name == inner_partition_) return;
  if (inner_is_open_) others_open_.insert(inner_partition_);
  inner_partition_ = name;
  inner_is_open_ = others_open_.erase(inner_partition_) > 0;
}

bool PartitionStream::on_unparsed_row(const Shape& shape, std::string_view text) {
  return inner_is_open_ && try_upsert(shape, text);
}

bool PartitionStream::admit(const Shape& shape) {
  if (format_.has_partitions && !inner_is_open_) inner_is_open_ = destination_.sink->has_target(shape);
  return true;
}

void PartitionStream::end_at(uint64_t offset, std::optional<uint64_t> /*log_position*/) {
  inner_is_open_ = false;
  if (!others_open_.empty()) return;
  if (offset <= committed_ && !destination_.sink->has_changes()) return destination_.abort();
  // The group's offset follows `visible_`, so it must never pass a transaction that has not ended.
  STARSINK_DEBUG_ASSERT(visible_ <= committed_);
  committed_ = offset;
  // This lambda is small enough for std::function to hold without allocating.
  const auto done = [visible = &visible_, offset](const Error* error) {
    if (error == nullptr && offset > *visible) *visible = offset;
  };
  destination_.commit(exactly_once_ ? std::optional(Position{offset}) : std::nullopt, done, is_lone_record());
}

}  // namespace starsink::sources::kafka
