#include <map>
#include <string>
#include <utility>

#include "sources/kafka/reader.h"

namespace starsink::sources::kafka {
namespace {

class PartitionReader final : public Reader {
 public:
  PartitionReader(const config::Settings& settings, Context& context)
      : context_(context), exactly_once_(is_exactly_once(settings)) {}

  size_t lane_of(const TopicPartition& partition) override { return context_.lane_index(partition.name()); }

  void open(const Tenures& tenures) override {
    Lane& lane = context_.lane(tenures.front()->lane);
    if (exactly_once_) claim(lane, tenures);
    for (const auto& tenure : tenures) {
      const auto describe = [partition = tenure->partition](uint64_t place) {
        return describe_record(partition, static_cast<int64_t>(place) - 1);
      };
      tenure->stream =
          lane.open({.kind = StreamKind::kLog, .partition = tenure->partition.name(), .describe = describe});
      tenure->visible = [stream = tenure->stream.get()] { return static_cast<int64_t>(stream->visible_offset()); };
    }
  }

  void write(Tenure& tenure, const Batch& batch) override {
    for (size_t index = 0; index < batch.size() && tenure.reading; ++index) {
      const Batch::Entry entry = batch[index];
      const auto end = static_cast<uint64_t>(entry.offset) + 1;
      tenure.stream->write(
          {.text = entry.value, .line = end, .end = end, .key = entry.key, .topic = tenure.partition.topic});
    }
  }

  void close(Tenure& tenure) override {
    const std::unique_ptr<Stream> stream = std::move(tenure.stream);
    if (!stream) return;
    const auto settle = [&] {
      tenure.visible = [offset = static_cast<int64_t>(stream->visible_offset())] { return offset; };
    };
    try {
      context_.lane(tenure.lane).release(tenure.partition.name());
    } catch (...) {
      settle();
      throw;
    }
    settle();
  }

  void retire(const std::function<bool(const std::string&)>& listed) override {
    if (exactly_once_) context_.lane(0).retire_unlisted(listed);
  }

 private:
  static void claim(Lane& lane, const Tenures& tenures) {
    std::vector<std::string> names;
    // Shared, since the sink may keep a copy of the question for each partition.
    const auto by_name = std::make_shared<std::map<std::string, std::weak_ptr<Tenure>>>();
    for (const auto& tenure : tenures) (*by_name)[names.emplace_back(tenure->partition.name())] = tenure;
    const auto positions = lane.claim(names, [by_name](const std::string& name) {
      const auto tenure = by_name->at(name).lock();
      return tenure && tenure->assigned;
    });
    for (size_t index = 0; index < tenures.size(); ++index) {
      if (positions[index]) tenures[index]->stored = static_cast<int64_t>(positions[index]->offset);
    }
  }

  Context& context_;
  const bool exactly_once_;
};

}  // namespace

std::unique_ptr<Reader> make_partition_reader(const config::Settings& settings, Context& context) {
  return std::make_unique<PartitionReader>(settings, context);
}

}  // namespace starsink::sources::kafka
