#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <utility>

#include "base/text.h"
#include "pipeline/streams/decoding_stream.h"
#include "pipeline/streams/format_options.h"

namespace starsink::pipeline {
namespace {

bool is_replay(const sources::StreamOptions& options) { return options.kind == sources::StreamKind::kDeadLetters; }

formats::DecoderOptions file_decoding(const Job& job, const sources::StreamOptions& options) {
  formats::DecoderOptions decoding = formats::decoder_options(job.settings());
  if (is_replay(options)) decoding = formats::for_dead_letters(std::move(decoding));
  decoding.endless = options.endless;
  decoding.need_positions = job.exactly_once();
  return decoding;
}

/// Reads from the start each time, and under exactly-once skips what is stored.
class FileStream final : public DecodingStream {
 public:
  FileStream(Subtask& home, const sources::StreamOptions& options, const formats::DecoderOptions& decoding,
             std::function<Subtask&(std::string_view)> subtask_for)
      : DecodingStream(home, options, decoding, true),
        subtask_for_(std::move(subtask_for)),
        exactly_once_(job_.exactly_once()),
        by_lsn_(formats::format_named(decoding.format).log_positions != nullptr),
        interleaved_(formats::format_named(decoding.format).has_partitions &&
                     decoding.transactions == formats::Transactions::kMarked && !is_replay(options)) {
    select("0");
  }

  void begin_file(const std::string& path) override {
    DecodingStream::begin_file(path);
    if (!is_replay(options_)) return;
    job_.log(LogLevel::kWarning,
             fmt::format("{} is a dead-letter file. Its rows are older than what was loaded since, and may overwrite "
                         "newer rows",
                         path.empty() ? "the input" : printable(path)));
    // A row that is still bad must not be appended to the file being read, and a pipe may be reading it.
    std::error_code ignored;
    if (path.empty() || std::filesystem::equivalent(path, job_.settings().pipeline.dead_letter, ignored)) {
      set_diverting(false);
      publish_rules(*slot_);
    }
  }

  [[nodiscard]] bool in_transaction() const override {
    return interleaved_ ? first_open() != parts_.end() : DecodingStream::in_transaction();
  }

 private:
  struct Part : PartitionState {
    using PartitionState::PartitionState;
    bool claimed = false;
    uint64_t stored = 0;          ///< The position of its last ended transaction.
    std::string pending_verdict;  ///< Why its transaction is condemned, until it has a row.
  };
  using Parts = std::map<std::string, Part, std::less<>>;  ///< By the format's name for the partition.

  [[nodiscard]] Part& part() const { return static_cast<Part&>(*slot_); }

  void select(std::string_view number) {
    auto found = parts_.find(number);
    if (found == parts_.end()) {
      std::string name = by_lsn_ ? std::string(sources::kLsnPartition) : options_.partition;
      if (interleaved_) name.append("/").append(number);
      Subtask& subtask = interleaved_ ? subtask_for_(number) : home_;
      found = parts_.try_emplace(std::string(number), subtask, std::move(name)).first;
      publish_rules(found->second);
    }
    slot_ = &found->second;
  }

  void on_partition(std::string_view name) override {
    if (interleaved_) select(name);
  }

  void on_begin(std::optional<uint64_t> position) override {
    DecodingStream::on_begin(position);
    lsn_ = position;
  }

  bool admit(const std::vector<TableName>& targets) override {
    if (exactly_once_ && !part().claimed) {
      slot_->subtask.target(targets.front());  // Shows the sink the database in which positions are stored.
      claim();
    }
    if (exactly_once_ && already_stored()) return false;
    if (!part().pending_verdict.empty()) slot_->reject(std::exchange(part().pending_verdict, {}), {}, place_);
    return true;
  }

  [[nodiscard]] bool admits_as_is() const override {
    return part().pending_verdict.empty() && (!exactly_once_ || (part().claimed && !already_stored()));
  }

  void claim() {
    const auto stored = slot_->subtask.writer().claim(slot_->name);
    part().claimed = true;
    if (!stored) return;
    part().stored = stored->offset;
    if (by_lsn_ || !options_.on_resume) return;
    try {
      options_.on_resume(slot_->name, *stored);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kBadData) throw Halt(error.what());
      throw;
    }
  }

  /// Whether an earlier run has dealt with the current record.
  [[nodiscard]] bool already_stored() const {
    if (!by_lsn_) return offset_ <= part().stored;
    return lsn_ ? *lsn_ <= part().stored : last_lsn_ < part().stored;
  }

  void end_at(uint64_t offset, std::optional<uint64_t> lsn) override {
    lsn_.reset();
    last_lsn_ = lsn.value_or(last_lsn_);
    part().pending_verdict.clear();
    if (!exactly_once_) return slot_->written ? slot_->end({}, {}, ends_per_row()) : slot_->abort();
    if (by_lsn_ && !lsn && slot_->written) {
      throw Error(ErrorKind::kConfig,
                  fmt::format("{}: exactly-once resumes wal2json by commit LSN, and this row has none. Leave "
                              "source.transactions unset, and use include-transaction=1 and include-lsn=1",
                              describe(place_)));
    }
    const uint64_t position = by_lsn_ ? lsn.value_or(0) : offset;
    if (!part().claimed || position <= part().stored) return slot_->abort();
    slot_->end(Position{position, by_lsn_ || !options_.note ? std::string() : options_.note(offset)}, {},
               ends_per_row());
    part().stored = position;
  }

  void divert(const std::string& reason, const std::string& line) override {
    // Nothing tells which partition a malformed line belongs to, so it condemns every open transaction.
    for (auto& [number, other] : parts_) {
      if (&other != slot_ && other.written) other.reject(reason, {}, place_);
    }
    if (exactly_once_ && !part().claimed && home_.writer().knows_progress_database()) claim();
    if (part().claimed && already_stored()) return;
    const bool inside = inside_transaction();
    if (inside && (part().claimed || !exactly_once_)) return DecodingStream::divert(reason, line);
    write_dead_letter(reason, line);
    if (inside || may_open_transaction(line)) {
      part().pending_verdict = reason;
    } else if (!by_lsn_ && part().pending_verdict.empty()) {
      end_at(offset_, std::nullopt);
    }
  }

  void throw_if_failed() const override {
    for (const auto& [number, each] : parts_) each.subtask.writer().throw_if_failed();
  }

  [[nodiscard]] Parts::const_iterator first_open() const {
    return std::find_if(parts_.begin(), parts_.end(), [](const auto& each) { return each.second.began_at; });
  }

  void throw_if_open() const override {
    if (!interleaved_) return DecodingStream::throw_if_open();
    constexpr size_t kMostNamed = 10;
    std::vector<std::string> open;
    for (auto each = first_open(); each != parts_.end() && open.size() < kMostNamed; ++each) {
      if (!each->second.began_at) continue;
      open.push_back(
          fmt::format("partition {}, which began at {}", printable(each->first), describe(*each->second.began_at)));
    }
    if (open.empty()) return;
    throw Error(ErrorKind::kBadData,
                fmt::format("the input ends inside the open transaction of {}. It is not stored, and the complete ones "
                            "are; end it with \"txn_end\":true",
                            join(open, ", and that of ")));
  }

  const std::function<Subtask&(std::string_view)> subtask_for_;
  const bool exactly_once_;
  const bool by_lsn_;
  const bool interleaved_;
  Parts parts_;
  std::optional<uint64_t> lsn_;  ///< Of the open transaction.
  uint64_t last_lsn_ = 0;        ///< Of the last that ended.
};

}  // namespace

std::unique_ptr<sources::Stream> open_file_stream(Subtask& home, const sources::StreamOptions& options,
                                                  std::function<Subtask&(std::string_view)> subtask_for) {
  return std::make_unique<FileStream>(home, options, file_decoding(home.job(), options), std::move(subtask_for));
}

}  // namespace starsink::pipeline
