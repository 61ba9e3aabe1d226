#include "sources/kafka/partition_forwarder.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/assertion.h"

namespace starsink::sources::kafka {
namespace {

formats::DecoderOptions endless_decoding(const config::Settings& settings) {
  formats::DecoderOptions decoding = formats::decoder_options(settings);
  decoding.endless = true;
  return decoding;
}

class PartitionForwarder final : public Forwarder {
 public:
  PartitionForwarder(SourceContext& context, VisibleOffsets& visible) : context_(context), visible_(visible) {}

  void open(const OwnedPartitions& gained) override {
    claim(context_.writer(gained.front()->subtask), gained);
    for (const auto& owned : gained) {
      const auto describe = [partition = owned->partition](uint64_t place) {
        return describe_record(partition, static_cast<int64_t>(place) - 1);
      };
      std::atomic<uint64_t>& visible = visible_.of(owned->partition);
      owned->stream = std::make_unique<PartitionStream>(context_,
                                                        ChangeSinkOptions{.subtask = owned->subtask,
                                                                          .partition = owned->partition.name(),
                                                                          .traits = {.in_step = &owned->in_step},
                                                                          .can_be_read_again = true,
                                                                          .describe = describe},
                                                        visible);
      owned->visible = [&visible] { return static_cast<int64_t>(visible.load()); };
    }
  }

  void recall(OwnedPartition& owned, const RecordBatch& batch) override {
    for (size_t index = 0; index < batch.size() && owned.reading; ++index)
      owned.stream->recall({.text = batch[index].value, .key = batch[index].key, .topic = owned.partition.topic});
  }

  void write(OwnedPartition& owned, const RecordBatch& batch) override {
    // The group's offset follows the visible one, and would skip these records if it had passed them.
    STARSINK_ASSERT(owned.visible() <= batch[0].offset);
    auto& stream = static_cast<PartitionStream&>(*owned.stream);
    stream.preview().offer([&batch, &owned](const formats::RecordVisit& visit) {
      for (size_t index = 0; index < batch.size(); ++index) {
        const RecordBatch::Message record = batch[index];
        const auto end = static_cast<uint64_t>(record.offset) + 1;
        if (!visit({.text = record.value, .line = end, .end = end, .key = record.key, .topic = owned.partition.topic}))
          return;
      }
    });
    for (size_t index = 0; index < batch.size() && owned.reading; ++index)
      stream.forward(batch[index], owned.partition.topic);
    stream.preview().offer({});
  }

  void close(OwnedPartition& owned) override {
    if (!owned.stream) return;
    owned.stream.reset();  // This drops the open transaction, which the next owner reads again.
    context_.writer(owned.subtask).release(owned.partition.name());
  }

  void retire(const std::function<bool(const std::string&)>& listed) override {
    context_.writer(0).retire_unlisted(listed);
  }

 private:
  void claim(Writer& writer, const OwnedPartitions& gained) const {
    std::vector<std::string> names;
    // The map is shared, because the sink may copy the callback for each partition.
    const auto by_name = std::make_shared<std::map<std::string, std::weak_ptr<OwnedPartition>>>();
    for (const auto& owned : gained) (*by_name)[names.emplace_back(owned->partition.name())] = owned;
    const auto still_assigned = [by_name](const std::string& name) {
      const auto owned = by_name->at(name).lock();
      return owned && owned->assigned;
    };
    // Under at-least-once the group's offsets say where to start, and keyless tables skip what they hold.
    const bool exactly_once = is_exactly_once(context_.settings());
    const auto stored = writer.resume(names, {.keep = KeepPosition::kNever,
                                              .check_targets = exactly_once,
                                              .either_semantic = true,
                                              .still_assigned = still_assigned,
                                              .stands_alone = true});
    for (size_t index = 0; index < gained.size(); ++index) {
      OwnedPartition& owned = *gained[index];
      const auto take = [&owned](const Position& position) {
        const auto offset = static_cast<int64_t>(position.offset);
        owned.fingerprints[offset] = parse_fingerprint(Position::stable_part(position.note));
        return offset;
      };
      for (const TablePosition& table : stored[index].tables)
        owned.keyless_offset = std::max(owned.keyless_offset, take(table.position));
      if (exactly_once && stored[index].position) owned.stored = take(*stored[index].position);
      owned.group_may_lead = stored[index].from_at_least_once;
      if (!owned.stored && owned.keyless_offset == 0) continue;
      const Marks marks = writer.read_marks(names[index]);
      // The mark's offset is the end of a record.
      if (marks.contains(kRecallMark)) owned.recall_from = static_cast<int64_t>(marks.at(kRecallMark).offset) - 1;
    }
  }

  SourceContext& context_;
  VisibleOffsets& visible_;
};

}  // namespace

PartitionStream::PartitionStream(SourceContext& context, const ChangeSinkOptions& options,
                                 std::atomic<uint64_t>& visible)
    : RecordStream(context, endless_decoding(context.settings()), options), visible_(visible) {
  ends_at_every_record_ = true;
  sink_options_.traits.repeats = true;
  destination_ = open(options.partition, options.subtask);
  current_ = &destination_;
  visible_ = 0;
}

void PartitionStream::forward(const RecordBatch::Message& record, std::string_view topic) {
  const auto end = static_cast<uint64_t>(record.offset) + 1;
  previous_record_ = std::exchange(current_record_, {end, record.fingerprint()});
  write({.text = record.value, .line = end, .end = end, .key = record.key, .topic = topic});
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

void PartitionStream::divert(const std::string& reason, std::string_view text, formats::BadRecord standing) {
  if (format_.has_partitions && standing == formats::BadRecord::kNotLast) inner_is_open_ = true;
  RecordStream::divert(reason, text, standing);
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
  Position position{offset};
  const ReadRecord& last = offset == current_record_.end ? current_record_ : previous_record_;
  if (offset == last.end) position.note = fmt::format("{:x}", last.fingerprint);
  destination_.commit(std::move(position), done, is_autocommit());
}

std::unique_ptr<Forwarder> make_partition_forwarder(SourceContext& context, VisibleOffsets& visible) {
  return std::make_unique<PartitionForwarder>(context, visible);
}

}  // namespace starsink::sources::kafka
