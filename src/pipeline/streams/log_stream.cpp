#include <atomic>
#include <set>
#include <utility>

#include "pipeline/streams/decoding_stream.h"
#include "pipeline/streams/format_options.h"

namespace starsink::pipeline {
namespace {

/// A broker's partition, which its source resumes at the stored offset.
class LogStream final : public DecodingStream {
 public:
  LogStream(Subtask& home, sources::StreamOptions options, const formats::DecoderOptions& decoding)
      : DecodingStream(home, std::move(options), decoding, true),
        own_slot_(home, options_.partition),
        visible_(job_.visible_offset(options_.partition)) {
    slot_ = &own_slot_;
    visible_ = 0;
    publish_rules(own_slot_);
  }

  [[nodiscard]] uint64_t visible_offset() const override { return visible_; }

 private:
  // One offset covers all the partitions of `events`, so transactions that overlap end together.

  void on_partition(std::string_view name) override {
    if (name == current_) return;
    if (current_is_open_) others_open_.insert(current_);
    current_ = name;
    current_is_open_ = others_open_.erase(current_) > 0;
  }

  bool admit(const std::vector<TableName>& /*targets*/) override {
    current_is_open_ = true;
    return true;
  }

  [[nodiscard]] bool admits_as_is() const override { return current_is_open_; }

  void on_idle() override { end_at(offset_, std::nullopt); }

  void end_at(uint64_t offset, std::optional<uint64_t> /*lsn*/) override {
    current_is_open_ = false;
    if (!others_open_.empty()) return;
    if (offset <= ended_ && !slot_->written) return slot_->abort();
    ended_ = offset;
    // Small enough to cost no allocation.
    const auto done = [visible = &visible_, offset](const Error* error) {
      if (error == nullptr && offset > *visible) *visible = offset;
    };
    slot_->end(job_.exactly_once() ? std::optional(Position{offset}) : std::nullopt, done, ends_per_row());
  }

  PartitionState own_slot_;
  std::atomic<uint64_t>& visible_;
  uint64_t ended_ = 0;
  std::string current_ = "0";
  bool current_is_open_ = false;
  std::set<std::string> others_open_;
};

}  // namespace

std::unique_ptr<sources::Stream> open_log_stream(Subtask& home, sources::StreamOptions options) {
  formats::DecoderOptions decoding = formats::decoder_options(home.job().settings());
  decoding.endless = true;
  return std::make_unique<LogStream>(home, std::move(options), decoding);
}

}  // namespace starsink::pipeline
