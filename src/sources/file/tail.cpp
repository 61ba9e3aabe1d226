#include "sources/file/tail.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace starsink::sources::file {
namespace {

/// How much is read between two reports of the lag.
constexpr uint64_t kLagStep = uint64_t{4} << 20;

}  // namespace

void FileSourceState::flush() const {
  for (size_t i = 0; i < context.parallelism(); ++i) context.writer(i).request_flush();
  for (size_t i = 0; i < context.parallelism(); ++i) context.writer(i).flush();
}

Tail::Tail(FileSourceState& state, Input input, std::unique_ptr<InputFile> file)
    : state_(state),
      input_(std::move(input)),
      file_(std::move(file)),
      dead_letters_(file_->holds_dead_letters()),
      follows_(state.settings.source.follow && !file_->is_pipe() && !dead_letters_),
      by_offset_(state.exactly_once && (dead_letters_ || state.log_positions == nullptr)),
      framing_{.csv = state.framing.csv && !dead_letters_,
               .max_record_bytes = state.framing.max_record_bytes,
               .encoding = dead_letters_ ? "" : state.framing.encoding},
      write_([this](const Record& record) { return write(record); }) {
  if (by_offset_) {
    resume_by_offset();
  } else if (follows_ && state.exactly_once) {
    resume_by_log_position();
  }
  open_stream();
  begin(std::move(file_));
}

Tail::~Tail() {
  if (watch_ >= 0) state_.waiter.unwatch(watch_);
  state_.context.set_lag(input_.name, std::nullopt);
}

// The positions of all the file's partitions are checked before any record is written. A check at the claim alone
// would miss a partition that the file no longer has, and would come after other partitions had stored rows.
void Tail::resume_by_offset() {
  if (file_->is_pipe()) {
    throw Error(ErrorKind::kConfig, fmt::format("{} holds dead letters, which under exactly-once resume by their "
                                                "place in a file; give the file's path to --input",
                                                printable(file_->label())));
  }
  std::vector<FileCheckpoint> checkpoints;
  for (const auto& stored : state_.stored) {
    if (!belongs_to(stored.partition, input_.name)) continue;
    // Some tables may have stored rows beyond the position, and the file must still hold those rows too.
    for (const auto& position : {stored.position, stored.ahead}) {
      if (!position) continue;
      checked_.push_back(*position);
      checkpoints.push_back(FileCheckpoint::of(*position));
      checkpoint_.base = std::max(checkpoint_.base, checkpoints.back().base);
    }
  }
  std::erase_if(checkpoints, [&](const FileCheckpoint& checkpoint) { return checkpoint.base < checkpoint_.base; });
  const FileMatch match = checkpoints.empty() ? FileMatch::kSame : compare(*file_, framing_, checkpoints);
  if (match == FileMatch::kSame) return;

  auto copies = follows_ ? rotated_copies(input_.path) : std::vector<Input>{};
  for (; !copies.empty(); copies.pop_back()) {
    auto copy = InputFile::open(copies.back().path, state_.waiter);
    if (!copy || compare(*copy, framing_, checkpoints) != FileMatch::kSame) continue;
    file_ = std::move(copy);
    return;
  }
  refuse(match);
}

// If the file was rotated while starsink was not running, the stored log position is in a rotated copy.
void Tail::resume_by_log_position() {
  const formats::LogPositions& log = *state_.log_positions;
  const auto stored = std::ranges::find(state_.stored, log.partition, &PartitionProgress::partition);
  if (stored == state_.stored.end() || !stored->position || input_.from_glob) return;
  for (auto copies = rotated_copies(input_.path); !copies.empty(); copies.pop_back()) {
    const auto position = first_log_position(log, *file_, framing_);
    if (position && *position <= stored->position->offset) return;
    if (auto copy = InputFile::open(copies.back().path, state_.waiter)) file_ = std::move(copy);
  }
}

// The claim can return a later position than was read at the start, if an earlier process was still committing.
void Tail::check_stored(const Position& position) {
  const FileCheckpoint stored = FileCheckpoint::of(position);
  if (stored.base < checkpoint_.base || std::ranges::find(checked_, position) != checked_.end()) return;
  const FileMatch match = stored.base > checkpoint_.base ? FileMatch::kDifferent : compare(*file_, framing_, {stored});
  if (match != FileMatch::kSame) refuse(match);
}

void Tail::refuse(FileMatch match) const {
  throw Error(
      ErrorKind::kBadData,
      fmt::format("{}: this file was {} after job '{}' loaded from it, or source.encoding has changed, so its "
                  "stored position does not fit. Put the original back; or, to load it from its start, give it a new "
                  "name or run 'starsink reset {} --partition {}'",
                  printable(input_.path), match == FileMatch::kShorter ? "cut short or replaced" : "replaced",
                  printable(state_.settings.sink.job_name), printable(state_.settings.file), printable(input_.name)));
}

void Tail::open_stream() {
  // Followed files grow at the same time, so each needs its own stream to keep their transactions apart. Files with
  // log positions are consecutive parts of one log, so they share a stream.
  const bool own = by_offset_ || dead_letters_ || (follows_ && state_.log_positions == nullptr);
  auto& stream = own ? own_stream_ : state_.common_stream;
  if (!stream) {
    FileStreamOptions options{.partition = by_offset_ ? input_.name : file_->label(),
                              .endless = own ? follows_ : state_.endless};
    if (dead_letters_) options.dead_letter_path = file_->is_pipe() ? "" : file_->label();
    if (by_offset_) {
      options.note = [this](uint64_t offset) {
        return (offset == checkpoint_.offset() ? checkpoint_ : previous_checkpoint_).note();
      };
      options.on_resume = [this](const std::string&, const Position& stored) { check_stored(stored); };
    }
    stream = std::make_unique<FileStream>(state_.context, std::move(options));
  }
  stream_ = stream.get();
}

void Tail::begin(std::unique_ptr<InputFile> file) {
  file_number_ = stream_->begin_file(file->label());
  read_from(std::move(file));
}

void Tail::read_from(std::unique_ptr<InputFile> file) {
  reader_.reset();
  file_ = std::move(file);
  reader_.emplace(*file_, framing_);
  if (!follows_) return;
  if (watch_ >= 0) state_.waiter.unwatch(watch_);
  watch_ = state_.waiter.watch_file(file_->label());
}

bool Tail::write(const Record& record) {
  state_.waiter.throw_if_stopped();
  if (by_offset_) {
    if (record.end <= skip_until_) return true;
    if (checkpoint_.end != 0) previous_checkpoint_ = checkpoint_;
    checkpoint_.advance(record);
  }
  stream_->write(record, file_number_, by_offset_ ? checkpoint_.offset() : 0);
  if (--state_.records_left == 0) throw Stopped{};
  return true;
}

void Tail::read(uint64_t limit) {
  uint64_t step_end = 0;
  do {
    step_end = std::min(limit, reader_->offset() + kLagStep);
    reader_->read(write_, step_end);
    if (file_->is_pipe()) continue;
    const uint64_t size = status().size;
    state_.context.set_lag(input_.name, size - std::min(size, reader_->offset()));
  } while (reader_->offset() == step_end && step_end < limit);
}

void Tail::finish_file() {
  // The pipeline may append to the dead-letter file that it is reading, so reading stops at the present size.
  read(dead_letters_ && !file_->is_pipe() ? status().size : RecordReader::kNoLimit);
  if (reader_->cut_short()) {
    throw Error(ErrorKind::kBadData, fmt::format("{} was cut short or overwritten while it was being read; run again "
                                                 "once it is complete",
                                                 printable(file_->label())));
  }
  reader_->finish(write_);
}

void Tail::finish() {
  finish_file();
  if (own_stream_) own_stream_->finish();
}

void Tail::catch_up() {
  while (true) {
    read(status().size);
    if (reader_->cut_short()) {
      start_over();
    } else if (auto next = successor()) {
      rotate(std::move(next));
    } else {
      return stream_->idle();
    }
  }
}

void Tail::start_over() {
  if (by_offset_) refuse(FileMatch::kShorter);
  state_.context.log(LogLevel::kWarning,
                     fmt::format("{} was cut short, and is read again from its start. Lines written just before may be "
                                 "missed; rotate it by renaming instead",
                                 printable(file_->label())));
  begin(std::move(file_));
}

std::unique_ptr<InputFile> Tail::successor() const {
  const FileStatus current = status();
  const auto named = status_of(input_.path);
  // While the new file is empty, its writer may still have the old one open.
  if (!named || named->identity == current.identity || named->size == 0) return nullptr;
  // A slow server can keep the reader behind for several rotations.
  for (const auto& copy : rotated_copies(input_.path)) {
    if (copy.status->identity == current.identity || copy.status->modified_ns <= current.modified_ns) continue;
    auto file = InputFile::open(copy.path, state_.waiter);
    // The copy may be a compressed version of the current file, and its compression may still be running.
    const auto content = file ? FileCheckpoint::of_whole(*file, framing_) : std::nullopt;
    if (content && content != FileCheckpoint::of_whole(*file_, framing_)) return file;
    if (!content && copy.status->size != 0) {
      state_.context.log(LogLevel::kWarning,
                         fmt::format("{} is newer than the file that was rotated, but is not complete, so it is not "
                                     "read. If it holds other rows, give it to --input",
                                     printable(copy.path)));
    }
  }
  return InputFile::open(input_.path, state_.waiter);
}

void Tail::rotate(std::unique_ptr<InputFile> next) {
  // Editors and rsync replace a file with a longer copy of itself. Only the added records are new then.
  if (by_offset_ && checkpoint_.end != 0 && compare(*next, framing_, {checkpoint_}) == FileMatch::kSame) {
    skip_until_ = checkpoint_.end;
    read_from(std::move(next));
    return;
  }
  finish_file();
  if (by_offset_) {
    // Once any partition has a position in the new file, a restart ignores the old file. So every transaction in the
    // old file must have ended and be committed first.
    if (formats::format_of(state_.settings).has_partitions) stream_->finish();
    state_.flush();
    if (checkpoint_.end != 0) previous_checkpoint_ = checkpoint_;
    checkpoint_ = {.base = checkpoint_.offset()};
    skip_until_ = 0;
  }
  state_.context.log(LogLevel::kDebug, fmt::format("{} was rotated", printable(input_.path)));
  begin(std::move(next));
}

}  // namespace starsink::sources::file
