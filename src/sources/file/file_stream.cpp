#include "sources/file/file_stream.h"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <utility>
#include <vector>

#include "base/assertion.h"
#include "base/text.h"

namespace starsink::sources::file {
namespace {

/// A place has the line number in these low bits, and the file's number above them.
constexpr int kLineBits = 40;

formats::DecoderOptions file_decoding(const config::Settings& settings, const FileStreamOptions& options) {
  formats::DecoderOptions decoding = formats::decoder_options(settings);
  decoding.endless = options.endless;
  decoding.need_positions = is_exactly_once(settings);
  return options.dead_letter_path ? formats::for_dead_letters(decoding) : decoding;
}

}  // namespace

struct FileStream::Labels {
  std::mutex mutex;
  std::vector<std::string> by_number;
};

FileStream::FileStream(SourceContext& context, FileStreamOptions options)
    : RecordStream(context, file_decoding(context.settings(), options), {}),
      options_(std::move(options)),
      labels_(std::make_shared<Labels>()),
      exactly_once_(is_exactly_once(context.settings())),
      log_(format_.log_positions),
      interleaved_(format_.has_partitions && !options_.dead_letter_path &&
                   context.settings().source.transactions == formats::Transactions::kMarked) {
  sink_options_.describe = [labels = labels_](uint64_t place) {
    const std::scoped_lock lock(labels->mutex);
    const uint64_t file = place >> kLineBits;
    return fmt::format("{}:{}", file < labels->by_number.size() ? printable(labels->by_number[file]) : "input",
                       place - (file << kLineBits));
  };
  if (const auto& path = options_.dead_letter_path) {
    sink_options_.traits.from_dead_letters = true;
    context.log(
        LogLevel::kWarning,
        fmt::format("{} is a dead-letter file. Its rows are older than what was loaded since, and may overwrite "
                    "newer rows",
                    path->empty() ? "the input" : printable(*path)));
    // A row that is still bad must not be appended to the file being read, and a pipe may be reading that file.
    std::error_code ignored;
    if (path->empty() || std::filesystem::equivalent(*path, context.settings().pipeline.dead_letter, ignored)) {
      sink_options_.bad_rows = BadRows::kStop;
    }
  }
  select("0");
}

uint64_t FileStream::begin_file(const std::string& label) {
  if (format_.has_header) reset_decoder();
  const std::scoped_lock lock(labels_->mutex);
  auto& labels = labels_->by_number;
  if (labels.empty() || labels.back() != label) labels.push_back(label);
  return labels.size() - 1;
}

void FileStream::write(Record record, uint64_t file, uint64_t offset) {
  record.line |= file << kLineBits;
  record.end = offset != 0 ? offset : offset_ + 1;
  STARSINK_DEBUG_ASSERT(record.end > offset_);
  RecordStream::write(record);
}

bool FileStream::in_transaction() const {
  return std::ranges::any_of(partitions_, [](const auto& entry) { return entry.second.began_at.has_value(); });
}

void FileStream::finish() {
  finish_decoding();
  if (!in_transaction()) return;
  if (!interleaved_) {
    throw Error(ErrorKind::kBadData,
                fmt::format("the input ends inside the open transaction that began at {}. It is not stored, and all "
                            "before it are; supply the rest of it",
                            describe(*current_->began_at)));
  }
  constexpr size_t kMostNamed = 10;
  std::vector<std::string> unfinished;
  for (const auto& [name, each] : partitions_) {
    if (!each.began_at || unfinished.size() == kMostNamed) continue;
    unfinished.push_back(fmt::format("partition {}, which began at {}", printable(name), describe(*each.began_at)));
  }
  throw Error(ErrorKind::kBadData,
              fmt::format("the input ends inside the open transaction of {}. It is not stored, and the complete ones "
                          "are; end it with \"txn_end\":true",
                          join(unfinished, ", and that of ")));
}

void FileStream::select(std::string_view name) {
  auto found = partitions_.find(name);
  if (found == partitions_.end()) {
    std::string stored_name = log_ != nullptr ? std::string(log_->partition) : options_.partition;
    if (interleaved_) stored_name.append("/").append(name);
    Destination opened = open(stored_name, interleaved_ ? context_.subtask_for(name) : 0);
    found = partitions_.emplace(name, FilePartition{std::move(opened), std::move(stored_name)}).first;
  }
  current_ = &found->second;
}

void FileStream::on_partition(std::string_view name) {
  if (interleaved_) select(name);
}

void FileStream::on_begin(std::optional<uint64_t> position) {
  RecordStream::on_begin(position);
  open_log_position_ = position;
}

bool FileStream::on_unparsed_row(const Shape& shape, std::string_view text) {
  const bool admitted = !exactly_once_ || (partition().claimed && !already_stored());
  return admitted && partition().pending_rejection.empty() && try_upsert(shape, text);
}

bool FileStream::admit(const Shape& shape) {
  FilePartition& current = partition();
  if (exactly_once_ && !current.claimed) {
    if (!current.sink->has_target(shape)) return true;
    // The claim needs the progress database, which this table may be the first to name.
    current.sink->look_up_target(shape.table);
    claim();
  }
  if (exactly_once_ && already_stored()) return false;
  if (!current.pending_rejection.empty() && current.sink->has_target(shape)) {
    current.sink->reject(std::exchange(current.pending_rejection, {}), std::nullopt, place_);
  }
  return true;
}

void FileStream::claim() {
  FilePartition& current = partition();
  const auto stored = current.writer->claim(current.name);
  current.claimed = true;
  if (!stored) return;
  current.stored = stored->offset;
  if (log_ != nullptr || !options_.on_resume) return;
  try {
    options_.on_resume(current.name, *stored);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kBadData) throw FatalDataError(error.what());
    throw;
  }
}

bool FileStream::already_stored() const {
  if (log_ == nullptr) return offset_ <= partition().stored;
  return open_log_position_ ? *open_log_position_ <= partition().stored : last_log_position_ < partition().stored;
}

void FileStream::end_at(uint64_t offset, std::optional<uint64_t> log_position) {
  FilePartition& current = partition();
  open_log_position_.reset();
  last_log_position_ = log_position.value_or(last_log_position_);
  current.pending_rejection.clear();
  if (!exactly_once_) return current.commit({}, {}, is_autocommit());
  if (log_ != nullptr && !log_position && current.sink->has_changes()) {
    throw Error(ErrorKind::kConfig, fmt::format("{}: {}", describe(place_), log_->remedy));
  }
  const uint64_t position = log_ != nullptr ? log_position.value_or(0) : offset;
  STARSINK_DEBUG_ASSERT(current.claimed || !current.sink->has_changes());
  if (!current.claimed || position <= current.stored) return current.abort();
  current.commit(Position{position, log_ != nullptr || !options_.note ? std::string() : options_.note(offset)}, {},
                 is_autocommit());
  current.stored = position;
}

void FileStream::divert(const std::string& reason, std::string_view text) {
  FilePartition& current = partition();
  // Nothing tells which partition a malformed line belongs to, so every open transaction is rejected.
  for (auto& [name, other] : partitions_) {
    if (&other != &current && other.sink->has_changes()) other.sink->reject(reason, std::nullopt, place_);
  }
  if (exactly_once_ && !current.claimed && current.writer->knows_progress_database()) claim();
  if (current.claimed && already_stored()) return;
  const bool inside = inside_transaction();
  if (inside && (current.claimed || !exactly_once_)) return reject(reason, text);
  current.sink->set_aside(reason, text);
  if (inside || decoder_->may_open_transaction(text)) {
    current.pending_rejection = reason;
  } else if (log_ == nullptr && current.pending_rejection.empty()) {
    end_at(offset_, std::nullopt);
  }
}

}  // namespace starsink::sources::file
