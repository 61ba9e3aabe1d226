#include "sources/file/tail.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "sources/file/file_source.h"

namespace starsink::sources::file {
namespace {

/// How much is read between two reports of the lag.
constexpr uint64_t kLagStep = uint64_t{4} << 20;

}  // namespace

void SharedByTails::flush() const {
  for (size_t i = 0; i < host.lane_count(); ++i) host.lane(i).request_flush();
  for (size_t i = 0; i < host.lane_count(); ++i) host.lane(i).flush();
}

Tail::Tail(SharedByTails& run, Input input, std::unique_ptr<InputFile> file)
    : run_(run),
      input_(std::move(input)),
      file_(std::move(file)),
      dead_letters_(formats::is_dead_letter_file(file_->start())),
      follows_(run.settings.source.follow && !file_->is_pipe() && !dead_letters_),
      by_place_(run.exactly_once() && (dead_letters_ || !run.by_lsn())),
      framing_{.csv = run.framing.csv && !dead_letters_, .max_record_bytes = run.framing.max_record_bytes},
      write_([this](const Record& record) { return write(record); }) {
  if (by_place_) {
    resume_by_place();
  } else if (follows_ && run.exactly_once()) {
    resume_by_lsn();
  }
  open_feed();
  begin(std::move(file_));
}

Tail::~Tail() {
  if (watch_ >= 0) run_.waiter.unwatch(watch_);
  run_.host.set_lag(input_.name, std::nullopt);
}

// Every partition's position is checked before a record is written: one that the file no longer holds is never
// claimed, and one that lies further on would be met only after the others had loaded rows.
void Tail::resume_by_place() {
  if (file_->is_pipe()) {
    throw Error(ErrorKind::kConfig, fmt::format("{} holds dead letters, which under exactly-once resume by their "
                                                "place in a file; give the file's path to --input",
                                                printable(file_->label())));
  }
  std::vector<FileCheckpoint> marks;
  for (const auto& stored : run_.stored) {
    if (!belongs_to(stored.partition, input_.name)) continue;
    // Rows that some tables have beyond the position are known by their place too.
    for (const auto& position : {stored.position, stored.ahead}) {
      if (!position) continue;
      checked_.push_back(*position);
      marks.push_back(FileCheckpoint::of(*position));
      mark_.base = std::max(mark_.base, marks.back().base);
    }
  }
  std::erase_if(marks, [&](const FileCheckpoint& mark) { return mark.base < mark_.base; });
  const Match match = marks.empty() ? Match::kSame : compare(*file_, framing_, marks);
  if (match == Match::kSame) return;

  auto copies = follows_ ? rotated_copies(input_.path) : std::vector<Input>{};
  for (; !copies.empty(); copies.pop_back()) {
    auto copy = InputFile::open(copies.back().path, run_.waiter);
    if (!copy || compare(*copy, framing_, marks) != Match::kSame) continue;
    file_ = std::move(copy);
    return;
  }
  refuse(match);
}

// If the file was rotated while nobody followed it, the stored LSN lies in a rotated copy.
void Tail::resume_by_lsn() {
  const auto stored = std::ranges::find(run_.stored, kLsnPartition, &PartitionProgress::partition);
  if (stored == run_.stored.end() || !stored->position || input_.from_glob) return;
  for (auto copies = rotated_copies(input_.path); !copies.empty(); copies.pop_back()) {
    const auto lsn = first_lsn(*file_);
    if (lsn && *lsn <= stored->position->offset) return;
    if (auto copy = InputFile::open(copies.back().path, run_.waiter)) file_ = std::move(copy);
  }
}

// A claim can find a later position than the start did, since an earlier process may have been committing still.
void Tail::check_stored(const Position& position) {
  const FileCheckpoint stored = FileCheckpoint::of(position);
  if (stored.base < mark_.base || std::ranges::find(checked_, position) != checked_.end()) return;
  const Match match = stored.base > mark_.base ? Match::kDifferent : compare(*file_, framing_, {stored});
  if (match != Match::kSame) refuse(match);
}

void Tail::refuse(Match match) const {
  throw Error(
      ErrorKind::kBadData,
      fmt::format("{}: this file was {} after job '{}' loaded from it, so its stored position does not fit. "
                  "Put the original back; or, to load it from its start, give it a new name or run "
                  "'starsink reset {} --partition {}'",
                  printable(input_.path), match == Match::kShorter ? "cut short or replaced" : "replaced",
                  printable(run_.settings.sink.job_name), printable(run_.settings.file), printable(input_.name)));
}

void Tail::open_feed() {
  // Followed files grow side by side, so their transactions must be kept apart. Those of wal2json come in turn.
  const bool own = by_place_ || dead_letters_ || (follows_ && !run_.by_lsn());
  auto& feed = own ? own_feed_ : run_.common_feed;
  if (!feed) {
    StreamOptions options{.kind = dead_letters_ ? StreamKind::kDeadLetters : StreamKind::kFile,
                          .endless = own ? follows_ : run_.endless,
                          .partition = by_place_ ? input_.name : file_->label()};
    if (by_place_) {
      options.note = [this](uint64_t offset) { return (offset == mark_.offset() ? mark_ : previous_mark_).note(); };
      options.on_resume = [this](const std::string&, const Position& stored) { check_stored(stored); };
    }
    feed = std::make_unique<Feed>(run_.host.lane(0), std::move(options));
  }
  feed_ = feed.get();
}

void Tail::begin(std::unique_ptr<InputFile> file) {
  file_number_ = feed_->begin_file(file->label(), file->is_pipe());
  read_from(std::move(file));
}

void Tail::read_from(std::unique_ptr<InputFile> file) {
  reader_.reset();
  file_ = std::move(file);
  reader_.emplace(*file_, framing_);
  if (!follows_) return;
  if (watch_ >= 0) run_.waiter.unwatch(watch_);
  watch_ = run_.waiter.watch_file(file_->label());
}

bool Tail::write(const Record& record) {
  run_.waiter.throw_if_stopped();
  if (by_place_) {
    if (record.end <= skip_until_) return true;
    if (mark_.end != 0) previous_mark_ = mark_;
    mark_.advance(record);
  }
  feed_->write(record, file_number_, by_place_ ? mark_.offset() : 0);
  if (--run_.records_left == 0) throw Stopped{};
  return true;
}

void Tail::read(uint64_t limit) {
  uint64_t step_end = 0;
  do {
    step_end = std::min(limit, reader_->offset() + kLagStep);
    reader_->read(write_, step_end);
    if (file_->is_pipe()) continue;
    const uint64_t size = status().size;
    run_.host.set_lag(input_.name, size - std::min(size, reader_->offset()));
  } while (reader_->offset() == step_end && step_end < limit);
}

void Tail::finish_file() {
  // The pipeline may be appending to a dead-letter file that is fed back; those rows are not read again.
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
  if (own_feed_) own_feed_->stream().finish();
}

void Tail::catch_up() {
  while (true) {
    read(status().size);
    if (reader_->cut_short()) {
      start_over();
    } else if (auto next = successor()) {
      rotate(std::move(next));
    } else {
      return feed_->stream().idle();
    }
  }
}

void Tail::start_over() {
  if (by_place_) refuse(Match::kShorter);
  run_.host.log(LogLevel::kWarning,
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
    auto file = InputFile::open(copy.path, run_.waiter);
    // It may also be this file again, packed or still being packed.
    const auto content = file ? FileCheckpoint::of_whole(*file, framing_) : std::nullopt;
    if (content && content != FileCheckpoint::of_whole(*file_, framing_)) return file;
    if (!content && copy.status->size != 0) {
      run_.host.log(LogLevel::kWarning,
                    fmt::format("{} is newer than the file that was rotated, but is not complete, so it is not "
                                "read. If it holds other rows, give it to --input",
                                printable(copy.path)));
    }
  }
  return InputFile::open(input_.path, run_.waiter);
}

void Tail::rotate(std::unique_ptr<InputFile> next) {
  // Editors and rsync replace a file with a longer copy of itself, which is no new input.
  if (by_place_ && mark_.end != 0 && compare(*next, framing_, {mark_}) == Match::kSame) {
    skip_until_ = mark_.end;
    read_from(std::move(next));
    return;
  }
  finish_file();
  if (by_place_) {
    // Once one partition has a position in the new file, a restart reads no other partition's rows from the old one.
    if (formats::format_of(run_.settings).has_partitions) feed_->stream().finish();
    run_.flush();
    if (mark_.end != 0) previous_mark_ = mark_;
    mark_ = {.base = mark_.offset()};
    skip_until_ = 0;
  }
  run_.host.log(LogLevel::kDebug, fmt::format("{} was rotated", printable(input_.path)));
  begin(std::move(next));
}

}  // namespace starsink::sources::file
