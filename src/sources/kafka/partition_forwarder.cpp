#include <map>
#include <string>
#include <utility>

#include "sources/kafka/forwarder.h"

namespace starsink::sources::kafka {
namespace {

class PartitionForwarder final : public Forwarder {
 public:
  PartitionForwarder(SourceContext& context, VisibleOffsets& visible)
      : context_(context), visible_(visible), exactly_once_(is_exactly_once(context.settings())) {}

  size_t subtask_of(const TopicPartition& partition) override { return context_.subtask_for(partition.name()); }

  void open(const OwnedPartitions& gained) override {
    if (exactly_once_) claim(context_.writer(gained.front()->subtask), gained);
    for (const auto& owned : gained) {
      const auto describe = [partition = owned->partition](uint64_t place) {
        return describe_record(partition, static_cast<int64_t>(place) - 1);
      };
      std::atomic<uint64_t>& visible = visible_.of(owned->partition);
      owned->stream = std::make_unique<PartitionStream>(
          context_,
          ChangeSinkOptions{.subtask = owned->subtask, .partition = owned->partition.name(), .describe = describe},
          visible);
      owned->visible = [&visible] { return static_cast<int64_t>(visible.load()); };
    }
  }

  void write(OwnedPartition& owned, const RecordBatch& batch) override {
    for (size_t index = 0; index < batch.size() && owned.reading; ++index) {
      const RecordBatch::Message entry = batch[index];
      const auto end = static_cast<uint64_t>(entry.offset) + 1;
      owned.stream->write(
          {.text = entry.value, .line = end, .end = end, .key = entry.key, .topic = owned.partition.topic});
    }
  }

  void close(OwnedPartition& owned) override {
    if (!owned.stream) return;
    owned.stream.reset();  // This drops the open transaction, which the next owner reads again.
    Writer& writer = context_.writer(owned.subtask);
    exactly_once_ ? writer.release(owned.partition.name()) : writer.flush();
  }

  void retire(const std::function<bool(const std::string&)>& listed) override {
    if (exactly_once_) context_.writer(0).retire_unlisted(listed);
  }

 private:
  static void claim(Writer& writer, const OwnedPartitions& gained) {
    std::vector<std::string> names;
    // Shared, since the sink may keep a copy of the question for each partition.
    const auto by_name = std::make_shared<std::map<std::string, std::weak_ptr<OwnedPartition>>>();
    for (const auto& owned : gained) (*by_name)[names.emplace_back(owned->partition.name())] = owned;
    const auto positions = writer.claim_all(names, [by_name](const std::string& name) {
      const auto owned = by_name->at(name).lock();
      return owned && owned->assigned;
    });
    for (size_t index = 0; index < gained.size(); ++index) {
      if (positions[index]) gained[index]->stored = static_cast<int64_t>(positions[index]->offset);
    }
  }

  SourceContext& context_;
  VisibleOffsets& visible_;
  const bool exactly_once_;
};

}  // namespace

std::unique_ptr<Forwarder> make_partition_forwarder(SourceContext& context, VisibleOffsets& visible) {
  return std::make_unique<PartitionForwarder>(context, visible);
}

}  // namespace starsink::sources::kafka
