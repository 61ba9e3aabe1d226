#include <map>
#include <string>
#include <utility>

#include "sources/kafka/reader.h"

namespace starsink::sources::kafka {
namespace {

class PartitionReader final : public Reader {
 public:
  PartitionReader(const config::Settings& settings, Host& host)
      : host_(host), exactly_once_(is_exactly_once(settings)) {}

  size_t lane_of(const TopicPartition& partition) override { return host_.lane_index(partition.name()); }

  void open(const Tenures& tenures) override {
    Lane& lane = host_.lane(tenures.front()->lane);
    if (exactly_once_) claim(lane, tenures);
    for (const auto& owned : tenures) {
      const auto describe = [partition = owned->partition](uint64_t place) {
        return describe_record(partition, static_cast<int64_t>(place) - 1);
      };
      owned->stream = lane.open({.kind = StreamKind::kLog, .partition = owned->partition.name(), .describe = describe});
      owned->visible = [stream = owned->stream.get()] { return static_cast<int64_t>(stream->visible_offset()); };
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
    const std::unique_ptr<Stream> stream = std::move(owned.stream);
    if (!stream) return;
    const auto settle = [&] {
      owned.visible = [offset = static_cast<int64_t>(stream->visible_offset())] { return offset; };
    };
    try {
      host_.lane(owned.lane).release(owned.partition.name());
    } catch (...) {
      settle();
      throw;
    }
    settle();
  }

  void retire(const std::function<bool(const std::string&)>& listed) override {
    if (exactly_once_) host_.lane(0).retire_unlisted(listed);
  }

 private:
  static void claim(Lane& lane, const Tenures& tenures) {
    std::vector<std::string> names;
    // Shared, since the sink may keep a copy of the question for each partition.
    const auto by_name = std::make_shared<std::map<std::string, std::weak_ptr<OwnedPartition>>>();
    for (const auto& owned : tenures) (*by_name)[names.emplace_back(owned->partition.name())] = owned;
    const auto positions = lane.claim(names, [by_name](const std::string& name) {
      const auto owned = by_name->at(name).lock();
      return owned && owned->assigned;
    });
    for (size_t index = 0; index < tenures.size(); ++index) {
      if (positions[index]) tenures[index]->stored = static_cast<int64_t>(positions[index]->offset);
    }
  }

  Host& host_;
  const bool exactly_once_;
};

}  // namespace

std::unique_ptr<Reader> make_partition_reader(const config::Settings& settings, Host& host) {
  return std::make_unique<PartitionReader>(settings, host);
}

}  // namespace starsink::sources::kafka
