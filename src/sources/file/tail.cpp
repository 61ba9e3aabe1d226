#include "sources/file/tail.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <iterator>
#include <utility>

#include "base/text.h"
#include "change/letter_header.h"
#include "sources/file/rotated_names.h"
#include "sources/inspection.h"

namespace starsink::sources::file {
namespace {

/// How much is read between two reports of the lag.
constexpr uint64_t kLagStep = uint64_t{4} << 20;
/// How much of a file's end is read one record behind, to learn which record is the last.
constexpr uint64_t kLastBytes = uint64_t{16} << 10;
constexpr size_t kLongestHeldRecord = size_t{1} << 20;
/// A file that is being renamed or rewritten can seem lost for a moment.
constexpr std::chrono::milliseconds kLostGrace{500};

/// Makes the check of a position that a claim returns. That can be later than any which was read at the start, if
/// another process was still committing.
auto position_check(FileSourceState& state, const KnownFile& known, const formats::FramerOptions& framing) {
  return [&state, &known, framing](InputFile& file, const Position& position) {
    const FileCheckpoint stored = FileCheckpoint::of(position);
    if (std::ranges::find(known.positions, position) != known.positions.end()) return;
    // Under at-least-once each table finds its own place in an edited file.
    if (stored.base < known.base && !state.exactly_once) return;
    const Fit fit = stored.base != known.base ? Fit::kOther : compare(file, framing, stored);
    if (!holds(fit)) throw FatalDataError(state.known.misfit(known, file.label(), fit).what());
  };
}

/// Whether the job's own index records which of the file's letters have been fed back.
bool has_own_letters(InputFile& file, const formats::FramerOptions& framing, const std::string& dead_letter_file) {
  if (dead_letter_file.empty()) return false;
  LetterHeader first;
  try {
    RecordReader(file, framing).read([&](const Record& record) {
      first = LetterHeader::parse(record.text);
      return false;
    });
  } catch (const Error&) {
    return false;  // The file's reader reports it, with the place.
  }
  return !first.id.empty() && (first.index.empty() || first.index == letter_index_path(dead_letter_file));
}

/// Whether a table that would keep the file's rows twice has a position in one of its slots.
bool has_rows_in_slots(const KnownFile& known) {
  const std::string prefix = fmt::format("{}/{}", known.partition, kSlotPrefix);
  return std::ranges::any_of(known.tables, [&](const auto& entry) { return entry.first.starts_with(prefix); });
}

}  // namespace

Tail::Tail(FileSourceState& state, Input input)
    : state_(state),
      input_(std::move(input)),
      follows_(state.settings.source.follow),
      framing_(state.framing),
      rotation_(input_.path, framing_, state.waiter),
      write_([this](const Record& record) { return write(record); }) {}

Tail::~Tail() {
  if (watch_ >= 0) state_.waiter.unwatch(watch_);
  state_.context.set_lag(input_.name, std::nullopt);
}

void Tail::catch_up() {
  if (stream_ == nullptr && !open_first()) return;
  if (!follows_) return read_whole();
  while (file_ ? reopen() : open_next()) {
    read(file_->status().size);
    if (reader_->cut_short()) {
      if (!recover()) break;
      continue;
    }
    lost_since_.reset();
    const auto named = status_of(input_.path);
    const bool is_rotated =
        named ? named->identity != file_->status().identity : state_.rotated_paths.contains(input_.path);
    const auto next = is_rotated && input_.copy_of.empty() ? successor(mark()) : Rotation::Successor();
    if (!next.file) {
      stream_->reach_end_of_file();
      break;
    }
    rotate(next);
  }
}

bool Tail::idle() {
  if (stream_ == nullptr || !follows_) return false;
  stream_->idle();
  return stream_->delete_waits();
}

void Tail::read_whole() {
  while (file_->label() != input_.path && input_.path != kStdinPath) {
    read(RecordReader::kNoLimit);
    const auto next = successor(mark());
    if (!next.file) break;
    rotate(next);
  }
  read_to_end();
  stream_->reach_end_of_file();
  const bool can_rotate = !file_->is_pipe() && !dead_letters_ && input_.path != kStdinPath && input_.copy_of.empty();
  put_back(/*rotated=*/false);
  if (own_stream_) own_stream_->finish();
  if (can_rotate && previous_ && state_.bookmarks.marks_inputs() && !stream_->in_transaction())
    state_.bookmarks.mark_input_at_finish(state_.known.name_of(input_), *previous_);
}

void Tail::mark_first_start(const InputFile* live) {
  constexpr uint64_t kTellingRecords = 100;
  const std::string name = state_.known.name_of(input_);
  if (!follows_ || state_.bookmarks.of_input(name)) return;
  FileMark before;
  if (input_.from_glob) {
    // Listing the copies of each of many files would take long.
    if (live == nullptr || !state_.settings.sink.job_name.empty()) return;
    before.modified_ns = live->status().modified_ns - 1;
  } else if (const auto copies = rotated_copies(input_.path); !copies.empty()) {
    before.modified_ns = copies.back().status->modified_ns;
    try {
      if (const auto newest = rotation_.open_listed(copies.back()))
        before.checkpoint = FileCheckpoint::after(*newest, framing_, kTellingRecords);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the time does for a copy that cannot be read.
    }
  }
  before.checkpoint.state = FileCheckpoint::State::kClosed;
  state_.bookmarks.mark_input(name, before);
  if (!input_.from_glob) state_.bookmarks.save();
}

void Tail::mark_rotation() {
  const std::string name = state_.known.name_of(input_);
  if (!follows_ || !previous_ || stream_->in_transaction() || !state_.bookmarks.of_input(name)) return;
  if (!state_.bookmarks.flush_rows()) return;
  FileMark closed = *previous_;
  closed.checkpoint.state = FileCheckpoint::State::kClosed;
  state_.bookmarks.mark_input(name, closed);
}

void Tail::finish() {
  if (file_) {
    read_to_end();
    put_back(/*rotated=*/true);
  }
  if (own_stream_) own_stream_->finish();
}

// Finding the file to read.

bool Tail::open_first() {
  const bool is_stdin = input_.path == kStdinPath;
  if (is_stdin) follows_ = false;
  std::shared_ptr<InputFile> live = follows_ ? rotation_.open_live() : InputFile::open(input_.path, state_.waiter);
  if (!input_.redirected.empty()) live->read_as_file();
  if (!live && !follows_) throw no_such_input(input_);
  if (!live) state_.waiter.watch_file(input_.path);
  if (!live && has_searched_) return false;

  dead_letters_ = live && live->holds_dead_letters();
  if (dead_letters_) framing_ = {.max_record_bytes = framing_.max_record_bytes};
  if (dead_letters_ || (live && live->is_pipe())) follows_ = false;
  if (live && (is_stdin || dead_letters_ || live->is_pipe() || !input_.copy_of.empty())) {
    // A copy that was listed may have been renamed since.
    if (follows_ && live->status().identity != input_.status->identity) return false;
    begin(std::move(live), /*is_newest=*/input_.copy_of.empty());
    return true;
  }

  FirstFile first = find_first_file(state_, input_, rotation_, live.get());
  has_searched_ = true;
  lost_ = first.is_lost ? first : FirstFile();
  follows_gap_ = first.follows_gap;
  if (first.copy) {
    begin(std::move(first.copy), /*is_newest=*/false, first.known);
    is_partial_ |= first.is_partial;
    return true;
  }
  if (first.is_lost) {
    if (live) report_lost();
    return false;
  }
  if (first.all_copies_are_new) previous_ = FileMark();
  if (!previous_) mark_first_start(live.get());
  if (previous_) return open_next();
  if (live) {
    begin(std::move(live), /*is_newest=*/true);
    return true;
  }
  // The input may be written and rotated before the next look. The copies that it has now are from before.
  const auto copies = rotated_copies(input_.path);
  previous_ = copies.empty() ? FileMark() : FileMark{copies.back().status->identity, copies.back().status->modified_ns};
  return false;
}

Rotation::Successor Tail::successor(const FileMark& previous) const {
  auto next = rotation_.successor(previous, [&](const FileIdentity& other) { return state_.held.contains(other); });
  if (!next.file && follows_) state_.waiter.watch_file(input_.path);
  return next;
}

bool Tail::open_next() {
  const auto named = status_of(input_.path);
  if (!input_.copy_of.empty() || (stream_ != nullptr && !named)) return false;
  const auto next = successor(previous_.value_or(FileMark{.modified_ns = started_ns_}));
  if (next.file) begin(next.file, next.in_order || next.file->label() == input_.path);
  return file_ != nullptr;
}

void Tail::close_file() {
  if (file_ && file_->is_open()) file_->close();
}

bool Tail::reopen() {
  if (file_->is_open()) return true;
  const FileStatus closed = file_->status();
  if (status_of(file_->label()) == closed) return false;
  if (file_->reopen(file_->label())) return true;
  const auto has_it = [&](const Input& input) { return input.status && input.status->identity == closed.identity; };
  if (const auto renamed = std::ranges::find_if(state_.inputs, has_it); renamed != state_.inputs.end()) {
    if (renamed->status == closed && !status_of(input_.path)) return false;
    if (file_->reopen(renamed->path)) return true;
  }
  auto copy = progress_->checkpoint.end == 0 ? std::nullopt : rotation_.find_copy(progress_->checkpoint);
  if (!copy && progress_->checkpoint.end != 0 && status_of(input_.path)) {
    copy = rotation_.find_sibling(progress_->checkpoint);
  }
  if (copy && holds(copy->fit)) {
    continue_in(std::move(copy->file));
    return true;
  }
  reader_->finish(write_);
  put_back(/*rotated=*/true);
  return open_next();
}

bool Tail::recover() {
  const FileCheckpoint& checkpoint = progress_->checkpoint;
  if (checkpoint.end == 0) {
    put_back(/*rotated=*/true);
    return true;
  }
  file_->pin_start();
  const Fit fit = compare(*file_, framing_, checkpoint, Search::kThorough);
  auto copy = holds(fit) ? Rotation::Copy{file_, fit} : rotation_.find_copy(checkpoint);
  if (!copy && fit != Fit::kEdited) copy = rotation_.find_sibling(checkpoint);
  if (copy) {
    is_partial_ = !holds(copy->fit);
    continue_in(std::move(copy->file));
    return true;
  }
  if (fit != Fit::kEdited || known_ == nullptr) {
    report_lost();
    return false;
  }
  const auto edited = rotation_.open_live();
  if (edited) read_again(edited);
  return edited != nullptr;
}

void Tail::read_again(std::shared_ptr<InputFile> edited) {
  KnownFile& known = *known_;
  if (state_.exactly_once) throw state_.known.misfit(known, input_.path, Fit::kEdited);
  if (progress_->is_pooled) throw edited_while_pooled(input_.path);
  put_back(/*rotated=*/false);
  stream_->abandon();
  own_stream_.reset();
  stream_ = nullptr;
  known.predates_edit = true;
  begin(std::move(edited), /*is_newest=*/true, &known);
  progress_->edited_in_run = true;
}

void Tail::report_lost() {
  const auto now = std::chrono::steady_clock::now();
  if (!lost_since_) lost_since_ = now;
  if (now - *lost_since_ < kLostGrace) return;
  // Resetting the partition would also forget how far the tables have got in the later files.
  if (lost_.was_passed) throw Error(ErrorKind::kBadData, lost_.lacking.refusal(input_.path, state_.settings.file));
  const KnownFile* known = known_ != nullptr ? known_ : lost_.known;
  if (known == nullptr) known = state_.known.latest(state_.known.name_of(input_));
  const std::string partition = known != nullptr ? known->partition : state_.log_partition();
  throw Error(ErrorKind::kBadData,
              fmt::format("{0}: this file was cut short or replaced, and no copy beside it has the rows that were read "
                          "last, so later rows may be missing. Put the old file back as {0}.1; or, if it had no more "
                          "rows, run 'starsink reset {1} --partition {2}'{3}",
                          printable(input_.path), printable(state_.settings.file), printable(partition),
                          lost_.lacking.remark()));
}

void Tail::rotate(const Rotation::Successor& next) {
  const bool is_live = next.file->label() == input_.path;
  // Editors and rsync replace a file with a changed copy of itself.
  if (const FileCheckpoint& checkpoint = progress_->checkpoint; is_live && checkpoint.end != 0) {
    const bool is_replaced = !next.in_order && file_->status().deleted;
    const Fit fit = compare(*next.file, framing_, checkpoint, is_replaced ? Search::kThorough : Search::kQuick);
    if (holds(fit) && (!next.in_order || checkpoint.is_telling())) return continue_in(next.file);
    if (is_replaced && fit != Fit::kOther && known_ != nullptr && follows_) return read_again(next.file);
  }
  read_to_end();
  put_back(/*rotated=*/true);
  mark_rotation();
  state_.context.log(LogLevel::kDebug, fmt::format("{} was rotated", printable(input_.path)));
  const KnownFile* latest = state_.known.latest(state_.known.name_of(input_));
  begin(next.file, is_live || (next.in_order && (latest == nullptr || latest->was_met())));
}

// Starting and ending a file.

void Tail::begin(std::shared_ptr<InputFile> file, bool is_newest, KnownFile* known) {
  const LogStream* log = dead_letters_ ? nullptr : state_.log_stream(*file);
  const auto progress = std::make_shared<FileProgress>(FileProgress{.label = file->label(), .followed = follows_});
  if (log == nullptr && !file->is_pipe()) {
    Repeats repeats = Repeats::kMayDouble;
    if (!dead_letters_ && state_.repeats_harmlessly(input_)) repeats = Repeats::kUndoneByKeys;
    if (dead_letters_ && has_own_letters(*file, framing_, state_.settings.pipeline.dead_letter))
      repeats = Repeats::kLeftOut;
    const auto found = known != nullptr
                           ? state_.known.take(*known, *file)
                           : state_.known.recognise(name_for(*file, is_newest), *file, framing_, is_newest, repeats);
    // An edit may move transactions to other slots, whose positions would then skip or repeat them.
    if (found.edited && has_rows_in_slots(*found.known))
      throw state_.known.misfit(*found.known, file->label(), Fit::kEdited);
    known_ = found.known;
    known_->progress = progress;
    is_partial_ = found.is_partial;
    if (dead_letters_ || !state_.needs_no_positions(input_)) progress->partition = known_->partition;
    progress->edited = found.edited;
    progress->read_through = known_->read_through;
    progress->checkpoint.base = known_->base;
    if (follows_) progress->checkpoint.state = FileCheckpoint::State::kFollowed;
    if (found.original != nullptr) progress->doubtful_tables = state_.tables_with_rows_of(*found.original);
    progress->doubt = found.doubt;
    progress->verify = position_check(state_, *known_, framing_);
  } else if (log == nullptr && state_.exactly_once) {
    throw Error(ErrorKind::kConfig, fmt::format("{} is a pipe, and under exactly-once its records resume by their "
                                                "place in a file; give a file's path to --input",
                                                printable(file->label())));
  }
  const bool is_new = log != nullptr ? log->furthest == 0 : !progress->partition.empty() && known_->positions.empty();
  if (is_new && progress->doubtful_tables.empty()) {
    progress->doubtful_tables = state_.tables_loaded_without_name(input_, *file);
    progress->doubt = fmt::format(
        "{} has been loaded by a job without a name, whose positions job '{}' does not share. To go on where that "
        "stopped, take pipeline.name out. To load it anew under the name, empty the job's tables first. To store its "
        "rows a second time, first run 'starsink reset' on the pipeline file without the name",
        printable(file->label()), printable(state_.settings.sink.job_name));
  }
  // A file that starts inside a transaction which is stored cannot be decoded from its first record.
  uint64_t fragment_end = 0;
  if (log != nullptr && log->position && !state_.common_stream && !file->is_pipe() &&
      (follows_ || state_.exactly_once)) {
    const FirstMarker first = first_marker(*state_.log_positions, *file, framing_);
    const uint64_t stored = std::exchange(follows_gap_, false) ? log->furthest : log->position->offset;
    if (!first.begins && first.position && *first.position <= stored) fragment_end = first.end;
  }
  progress_ = progress;
  continue_in(std::move(file));
  skip_until_ = fragment_end;
  const bool is_first = stream_ == nullptr;
  if (is_first) open_stream(log);
  stream_->begin_file(progress_);
  state_.samples.offer(stream_->preview(), file_, framing_);
  if (is_first) recall_rotated_copy();
}

void Tail::recall_rotated_copy() {
  if (known_ == nullptr || dead_letters_ || formats::format_of(state_.settings).log_order == nullptr) return;
  const KnownFile* earlier = state_.known.latest(known_->name, known_->generation);
  if (earlier == nullptr || earlier->in_use || !earlier->is_complete()) return;
  // A table that has been emptied since needs the second copy of a change.
  std::vector<TableName> tables;
  for (const auto& [partition, names] : earlier->tables) {
    std::ranges::copy_if(names, std::back_inserter(tables), [&](const TableName& name) {
      const std::optional<Table> table = state_.context.writer(0).find_table(name);
      return table && state_.context.writer(0).has_row(*table).value_or(false);
    });
  }
  if (tables.empty() && !state_.exactly_once) return;
  std::optional<Rotation::Copy> copy;
  try {
    copy = rotation_.find_copy(earlier->furthest());
  } catch (const Error&) {
    return;  // A copy that cannot be read is like one that is gone.
  }
  if (!copy || !holds(copy->fit)) return;
  if (!own_stream_ && state_.finished.contains(copy->file->status().identity)) return;  // The stream has just read it.
  stream_->recall_file(RecordReader(*copy->file, framing_), earlier->furthest().end, tables);
}

// A copy that is older than the last file of the input's name must not count as the next file of that name.
std::string Tail::name_for(const InputFile& file, bool is_newest) const {
  std::string name = state_.known.name_of(input_);
  const KnownFile* latest = state_.known.latest(name);
  if (is_newest || latest == nullptr || latest->was_met() || !file.label().starts_with(input_.path)) return name;
  return name + file.label().substr(input_.path.size());
}

void Tail::open_stream(const LogStream* log) {
  // Followed files grow at the same time, so each needs its own stream to keep their transactions apart. Files with
  // log positions are consecutive parts of one log, so they share a stream.
  const std::string table = dead_letters_ ? "" : table_named_by(input_, state_.settings);
  const bool own = dead_letters_ || !table.empty() || (log == nullptr && (follows_ || state_.exactly_once));
  auto& stream = own ? own_stream_ : state_.common_stream;
  if (!stream) {
    FileStreamOptions options{
        .endless = own ? follows_ : state_.endless,
        .can_be_read_again = !dead_letters_ && std::ranges::none_of(state_.inputs, &Input::is_pipe),
        .log = log,
        .bookmarks = &state_.bookmarks,
        .pools = &state_.pools,
        .resume = std::bind_front(&FileSourceState::resume, &state_),
        .table = table};
    if (dead_letters_)
      options.dead_letter_path = file_->is_pipe() || input_.path == kStdinPath ? input_.redirected : file_->label();
    stream = std::make_unique<FileStream>(state_.context, std::move(options));
  }
  stream_ = stream.get();
}

void Tail::continue_in(std::shared_ptr<InputFile> file) {
  reader_.reset();
  if (file_) state_.held.erase(file_->status().identity);
  file_ = std::move(file);
  reader_.emplace(*file_, framing_);
  skip_until_ = progress_->checkpoint.end;
  progress_->file = file_;
  if (stream_ != nullptr) state_.samples.offer(stream_->preview(), file_, framing_);
  progress_->checkpoint.set_inode(file_->status().identity);
  state_.held.insert(file_->status().identity);
  if (!follows_) return;
  if (watch_ >= 0) state_.waiter.unwatch(watch_);
  watch_ = state_.waiter.watch_file(file_->label());
}

FileMark Tail::mark() const {
  const FileStatus status = file_->status();
  return {status.identity, status.modified_ns, progress_->checkpoint};
}

void Tail::put_back(bool rotated) {
  const FileIdentity identity = file_->status().identity;
  if (progress_->checkpoint.end != 0) previous_ = mark();
  progress_->rotated = rotated;
  if (known_ != nullptr) state_.known.put_back(*std::exchange(known_, nullptr), *file_, progress_->checkpoint);
  state_.held.erase(identity);
  if (!file_->is_pipe() && !reader_->cut_short()) state_.finished[identity] = reader_->offset();
  reader_.reset();
  file_.reset();
  is_partial_ = false;
}

bool Tail::is_at_live_file() const {
  const auto named = file_ ? status_of(input_.path) : std::nullopt;
  return named && named->identity == file_->status().identity && named->size >= reader_->offset() &&
         !reader_->cut_short();
}

bool Tail::may_yet_read(InputFile& other) const {
  const auto named = status_of(input_.path);
  const bool has_caught_up = file_ && named && named->identity == file_->status().identity && !reader_->cut_short();
  if (stream_ != nullptr && !has_caught_up) return true;
  const FileCheckpoint start = FileCheckpoint::after(other, framing_, 2);
  const auto live = rotation_.open_live();
  if (start.records == 0 || (live && holds(compare(*live, framing_, start)))) return true;
  return file_ && progress_->checkpoint.start == start.start;
}

// Reading.

bool Tail::write(const Record& record, bool is_last) {
  state_.waiter.throw_if_stopped();
  if (record.end > progress_->checkpoint.end) progress_->advance(record);
  if (record.end <= skip_until_) return true;
  if (is_last) progress_->checkpoint.state = FileCheckpoint::State::kFinished;
  state_.times.note(record.text);
  stream_->write(record, *progress_);
  if (state_.inspection != nullptr && !state_.inspection->note_line(progress_->label, record.line)) throw Stopped{};
  return true;
}

void Tail::read(uint64_t limit) {
  uint64_t step_end = 0;
  do {
    step_end = std::min(limit, reader_->offset() + kLagStep);
    reader_->read(write_, step_end);
    if (file_->is_pipe()) continue;
    const uint64_t size = file_->status().size;
    state_.context.set_lag(input_.name, size - std::min(size, reader_->offset()));
  } while (reader_->offset() == step_end && step_end < limit);
}

void Tail::read_to_end() {
  if (file_->is_pipe()) {
    read(RecordReader::kNoLimit);
    return reader_->finish(write_);
  }
  const uint64_t size = file_->status().size;
  read(size - std::min(size, kLastBytes));
  // The pipeline may append to the dead-letter file that it is reading, so reading stops at the present size.
  read_last_records(dead_letters_ ? size : RecordReader::kNoLimit);
}

void Tail::read_last_records(uint64_t limit) {
  std::string text;
  std::optional<Record> held;
  const auto write_held = [&](bool is_last) {
    if (const auto record = std::exchange(held, std::nullopt)) write(*record, is_last);
  };
  const RecordReader::Visit hold = [&](const Record& record) {
    write_held(/*is_last=*/false);
    if (record.text.size() > kLongestHeldRecord) return write(record);
    held = record;
    held->text = text = record.text;
    return true;
  };
  try {
    if (!reader_->cut_short()) reader_->read(hold, limit);
    if (reader_->cut_short() && file_->is_open()) {
      throw Error(ErrorKind::kBadData, fmt::format("{} was cut short or overwritten while it was being read; run again "
                                                   "once it is complete",
                                                   printable(file_->label())));
    }
    if (!is_partial_) reader_->finish(hold);
  } catch (const Error&) {
    write_held(/*is_last=*/false);
    throw;
  }
  write_held(/*is_last=*/true);
}

}  // namespace starsink::sources::file
