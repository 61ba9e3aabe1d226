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
/// A subtask keeps this many transactions open, and one more for each `kBufferBytesPerOpen` of its buffer.
constexpr size_t kOpenWithAnyBuffer = 2048;
constexpr size_t kBufferBytesPerOpen = size_t{16} << 10;
/// Up to this many partitions keep their change sinks for the next file, which is likely to name them again.
constexpr size_t kMostKeptPartitions = 2048;
/// All slots are in one subtask, so that the transactions of a name keep their order.
constexpr size_t kPoolSubtask = 0;
constexpr size_t kMostPaidBytes = size_t{4} << 20;
constexpr size_t kBytesPerPaidName = 96;
/// A line that turns the decoder to the default partition, and does nothing else.
constexpr std::string_view kDefaultNameLine = R"({"txn_end":false})";

formats::DecoderOptions file_decoding(const config::Settings& settings, const FileStreamOptions& options) {
  formats::DecoderOptions decoding = formats::decoder_options(settings);
  decoding.endless = options.endless;
  if (!options.table.empty()) decoding.table = options.table;
  decoding.need_positions = is_exactly_once(settings);
  return options.dead_letter_path ? formats::for_dead_letters(decoding) : decoding;
}

}  // namespace

FatalDataError edited_while_pooled(const std::string& path) {
  return FatalDataError(
      fmt::format("{} was edited while it was followed, and has so many partition names that they share positions. Run "
                  "again, so that it is compared with the stored ones",
                  printable(path)));
}

struct FileStream::Labels {
  std::mutex mutex;
  std::vector<std::string> by_number;
};

FileStream::FileStream(SourceContext& context, FileStreamOptions options)
    : RecordStream(context, file_decoding(context.settings(), options), {}),
      options_(std::move(options)),
      labels_(std::make_shared<Labels>()),
      exactly_once_(is_exactly_once(context.settings())),
      interleaved_(format_.has_partitions && !options_.dead_letter_path &&
                   context.settings().source.transactions == formats::Transactions::kMarked) {
  sink_options_.describe = [labels = labels_](uint64_t place) {
    const std::scoped_lock lock(labels->mutex);
    const uint64_t file = place >> kLineBits;
    return fmt::format("{}:{}", file < labels->by_number.size() ? printable(labels->by_number[file]) : "input",
                       place - (file << kLineBits));
  };
  sink_options_.can_be_read_again = options_.can_be_read_again;
  sink_options_.reads_files = options_.log == nullptr;
  // Under at-least-once, files that are read one after the other share this object instead.
  sink_options_.continues_stream = exactly_once_ && !options_.endless && !options_.dead_letter_path;
  if (const auto& path = options_.dead_letter_path) {
    sink_options_.traits.from_dead_letters = true;
    // A row that is still bad must not be appended to the file being read, and a pipe may be reading that file.
    std::error_code ignored;
    if (path->empty() || std::filesystem::equivalent(*path, context.settings().pipeline.dead_letter, ignored)) {
      sink_options_.bad_rows = BadRows::kStop;
    }
  }
  if (options_.log == nullptr) return;
  log_ = &log_parts_.emplace(context.settings(), *options_.log, *options_.bookmarks).main();
}

void FileStream::begin_file(const std::shared_ptr<FileProgress>& file) {
  if (format_.has_header) {
    finish_decoder();  // The rows of a file in which no header was found must not vanish.
    reset_decoder();
  }
  if (interleaved_ && current_ != nullptr) {
    // The decoder reports only a change of name, and the pool must see the same as if the run began with this file.
    decoder_->decode({.text = kDefaultNameLine}, *this);
    reset_pool();
  }
  pools_.last_written = nullptr;
  {
    const std::scoped_lock lock(labels_->mutex);
    auto& labels = labels_->by_number;
    if (labels.empty() || labels.back() != file->label) labels.push_back(file->label);
    file->number = labels.size() - 1;
  }
  file->origin = offset_;
  file_ = file;
  if (current_ == nullptr) return select(kDefaultName);
  if (log_) return log_parts_->begin_file();
  for (auto& [name, each] : partitions_) {
    const bool is_open = each.began_at || !each.pending_rejection.empty() || (&each == current_ && delete_waits());
    if (!is_open) leave_file(each);
  }
  if (!partition().file) enter_file(partition());
  forget_idle_partitions();
  for (const auto& [name, each] : partitions_) {
    // The slot would be lent a second time.
    if (each.borrower && !file->partition.empty() && each.file->partition == file->partition) {
      throw FatalDataError(fmt::format(
          "{} repeats {}, which ends inside a transaction of partition '{}'. Take one of them out of the inputs",
          printable(file->label), printable(each.file->label), printable(name)));
    }
  }
}

void FileStream::reset_pool() {
  std::vector<std::string> slots;
  for (const auto& [name, each] : partitions_) {
    if (name.starts_with(kSlotPrefix)) slots.push_back(name);
  }
  for (const std::string& name : slots) {
    FilePartition& slot = partitions_.at(name);
    if (slot.borrower && has_begun(slot)) {
      auto carried = partitions_.extract(name);
      carried.key() = *slot.borrower;
      partitions_.erase(carried.key());
      partitions_.insert(std::move(carried));
      continue;
    }
    slot.borrower.reset();
    slot.pending_rejection.clear();
    if (std::exchange(slot.is_left_open, false)) --left_open_[slot.subtask];
  }
  pool_ = {};
}

void FileStream::prepare_pool(const Record& record) {
  if (pools_.last_written != &pool_) {
    if (pools_.last_was_used || pool_.is_used()) flush_subtasks();
    pools_.last_written = &pool_;
    pools_.last_was_used = pool_.is_used();
  }
  if (!record.omitted_hash || !has_dead_letters()) return;
  // A run with a higher limit would see the line's name, and so lend other slots from here on.
  if (!pool_.is_used() && !pools_.has_stored_slots(file_->partition)) return pool_.close();
  if (file_->partition.empty()) return;
  throw FatalDataError(
      fmt::format("{}: the line is longer than pipeline.max-line-size, and cannot be set aside in a file with so many "
                  "partition names that they share positions; raise that option",
                  describe(record.line)));
}

void FileStream::flush_subtasks() const {
  if (context_.parallelism() == 1) return;
  for (size_t subtask = 0; subtask < context_.parallelism(); ++subtask) context_.writer(subtask).flush();
}

void FileStream::forget_idle_partitions() {
  if (partitions_.size() <= kMostKeptPartitions) return;
  std::erase_if(partitions_, [](const auto& entry) { return !entry.second.file; });
}

void FileStream::write(Record record, FileProgress& file) {
  writing_ = &file;
  record.line |= file.number << kLineBits;
  record.end = log_ ? offset_ + 1 : file.origin + record.end;
  STARSINK_DEBUG_ASSERT(record.end > offset_);
  if (log_) log_->add_record(record);
  if (interleaved_) prepare_pool(record);
  RecordStream::write(record);
  if (FilePartition& open = partition(); interleaved_ && open.began_at && open.file != file_ &&
                                         !file_->partition.empty() &&
                                         (open.outlasted.empty() || open.outlasted.back() != file_))
    open.outlasted.push_back(file_);
  if (interleaved_) pool_.note_line(decoder_->in_transaction());
}

void FileStream::recall_file(RecordReader reader, uint64_t end, const std::vector<TableName>& tables) {
  constexpr uint64_t kRecalledBytes = uint64_t{256} << 20;
  ChangeSink& sink = *current_->sink;
  std::map<std::string, bool> by_source;
  RecordRecall recalling(context_.settings(), sink, [&](const Shape& shape) {
    if (exactly_once_) return true;
    const auto [answer, is_new] = by_source.try_emplace(shape.table.full_id());
    if (is_new)
      answer->second = std::ranges::any_of(tables, [&](const TableName& name) { return sink.routes_to(shape, name); });
    return answer->second;
  });
  const RecordReader::Visit visit = [&](const Record& record) {
    if (record.end <= end && record.end + kRecalledBytes > end) recalling.read(record);
    return record.end < end;
  };
  if (reader.read(visit)) reader.finish(visit);
}

void FileStream::look_ahead(const formats::RecordVisit& visit) {
  RecordStream::look_ahead([&](Record record) {
    record.line |= writing_->number << kLineBits;
    return visit(record);
  });
}

void FileStream::reach_end_of_file() {
  // The last record may have ended no transaction, yet its position says that the file is finished.
  const bool is_finished = !log_ && file_->checkpoint.state == FileCheckpoint::State::kFinished;
  FilePartition& current = partition();
  if (is_finished && current.claimed && current.file == file_ && !inside_transaction() && !delete_waits() &&
      current.pending_rejection.empty()) {
    commit_in_file(current, offset_, /*autocommit=*/true);
  }
  if (!file_->followed) save_histories();
  if (log_ || !file_->followed) return;
  for (auto& [name, each] : partitions_) {
    if (!each.began_at && std::exchange(each.edited, false)) each.writer->confirm_edited(each.name);
  }
}

void FileStream::save_histories() {
  if (log_parts_) log_parts_->save_histories();
}

void FileStream::abandon() {
  for (auto& [name, each] : partitions_) {
    each.abort();
    each.is_left_open = false;
    leave_file(each);
  }
  left_open_.clear();
}

bool FileStream::in_transaction() const {
  return std::ranges::any_of(partitions_, [](const auto& entry) { return entry.second.began_at.has_value(); });
}

void FileStream::finish() {
  finish_decoding();
  if (!in_transaction()) return abandon();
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
    unfinished.push_back(
        fmt::format("partition {}, which began at {}", printable(each.input_name()), describe(*each.began_at)));
  }
  throw Error(ErrorKind::kBadData,
              fmt::format("the input ends inside the open transaction of {}. It is not stored, and the complete ones "
                          "are; end it with \"txn_end\":true",
                          join(unfinished, ", and that of ")));
}

void FileStream::select(std::string_view name) {
  auto found = partitions_.find(name);
  if (found == partitions_.end()) {
    found = partitions_.try_emplace(std::string(name)).first;
    found->second.pending_rejection = owed_rejection();
    if (interleaved_) found->second.suffix = "/" + std::string(name);
    if (interleaved_) found->second.subtask = name.starts_with(kSlotPrefix) ? kPoolSubtask : context_.subtask_for(name);
  }
  if (!found->second.file) enter_file(found->second);
  current_ = &found->second;
  if (std::exchange(found->second.is_left_open, false)) --left_open_[found->second.subtask];
}

void FileStream::leave_open(FilePartition& leaving) {
  const size_t most = kOpenWithAnyBuffer + context_.settings().sink.buffer_size / kBufferBytesPerOpen;
  size_t& count = left_open_[leaving.subtask];
  if (count == most) {
    throw Error(
        ErrorKind::kConfig,
        fmt::format("the transaction of partition '{}', which began at {}, is one more than the {} that a "
                    "subtask keeps open. Have the producer end its transactions with \"txn_end\":true, or raise "
                    "sink.transaction.multi-table.buffer-size by 16 KB for each further one",
                    printable(leaving.input_name()), describe(leaving.began_at.value_or(place_)), most));
  }
  ++count;
  leaving.is_left_open = true;
}

void FileStream::enter_file(FilePartition& entering, const std::shared_ptr<FileProgress>& file) {
  const std::string& file_name = file->partition.empty() ? file->label : file->partition;
  entering.name = (log_ ? log_->partition() : file_name) + entering.suffix;
  try {
    if (entering.sink) {
      entering.sink->move_to(entering.name);
    } else {
      // The target has followed the schema from one end of a gap to the other, so the rows within it show no change.
      if (log_) sink_options_.traits.ordered = log_->range().from == 0;
      static_cast<Destination&>(entering) = open(entering.name, entering.subtask);
    }
  } catch (const Error& error) {
    // The writer blames its caller for a partition that it cannot take, but here the input has named it.
    if (error.kind() != ErrorKind::kUsage) throw;
    throw FatalDataError(std::string(error.what()) + "; rename the file, or split the input among several runs");
  }
  entering.file = file;
  entering.stored = file->checkpoint.base + file->read_through;
  entering.fragment_end = 0;
  entering.record_sum = 0;
  // Under at-least-once a claim costs one query, and needs no table to name the database.
  if (!exactly_once_ && !file->partition.empty()) claim(entering);
}

void FileStream::mark_outlasted(const std::shared_ptr<FileProgress>& file, uint64_t offset) {
  FilePartition marking;
  marking.suffix = "/" + name_;
  marking.subtask = context_.subtask_for(name_);
  enter_file(marking, file);
  if (!marking.claimed) claim(marking);
  marking.fragment_end = file->checkpoint.end + 1;
  commit_in_file(marking, offset, /*autocommit=*/true);
  leave_file(marking);
}

void FileStream::leave_file(FilePartition& leaving) {
  if (leaving.claimed && !log_) {
    FileProgress& file = *leaving.file;
    // A restart passes over a closed file, so only the last partition to leave closes it.
    if (file.rotated && file.claims == 1 && file.checkpoint.end != 0) {
      commit_in_file(leaving, file.origin + file.checkpoint.end + 1, /*autocommit=*/true);
    }
    --file.claims;
  }
  if (std::exchange(leaving.edited, false)) leaving.writer->confirm_edited(leaving.name);
  // Releasing also waits for the commit, so the next file never has a position while this one still lacks rows.
  if (std::exchange(leaving.claimed, false) && !log_ && (leaving.file->rotated || leaving.file->followed)) {
    leaving.writer->release(leaving.name);
  }
  leaving.file.reset();
}

void FileStream::claim(FilePartition& claiming) {
  if (log_) return claim_in_log(claiming);
  FileProgress& file = *claiming.file;
  const ResumeOptions options{.keep = file.followed ? KeepPosition::kAlways : KeepPosition::kWithKeyless,
                              .check_targets = exactly_once_,
                              .edited = file.edited};
  StoredPositions stored = options_.resume(claiming.subtask, claiming.name, options);
  claiming.claimed = true;
  claiming.edited = file.edited;
  ++file.claims;
  if (file.edited) return;
  // A table's own position, which at-least-once has left, says nothing about the other tables.
  if (exactly_once_ && stored.position) claiming.stored = std::max(claiming.stored, stored.position->offset);
  if (stored.position) stored.tables.push_back({.position = *stored.position});
  for (const TablePosition& each : stored.tables) {
    file.verify(*file.file, each.position);
    claiming.fragment_end = std::max(claiming.fragment_end, FileCheckpoint::of(each.position).fragment_end);
    claiming.stored = std::max(claiming.stored, file.checkpoint.base + claiming.fragment_end);
  }
}

void FileStream::select_log_part(uint64_t position) {
  LogProgress& part = log_parts_->part_for(position);
  if (&part == log_) return;
  std::string rejection = std::exchange(partition().pending_rejection, {});
  log_ = &part;
  select(&part == &log_parts_->main() ? "0" : part.partition());
  partition().pending_rejection = std::move(rejection);
}

void FileStream::claim_in_log(FilePartition& claiming) {
  const bool follows = options_.log->follower != 0;
  const ResumeOptions options{.keep = follows ? KeepPosition::kAlways : KeepPosition::kNever,
                              .check_targets = exactly_once_,
                              .edited = !exactly_once_ && log_->was_mixed(),
                              .stands_alone = follows};
  const StoredPositions stored = options_.resume(claiming.subtask, claiming.name, options);
  claiming.claimed = true;
  claiming.edited = options.edited && !follows;
  if (exactly_once_) {
    if (stored.position) claiming.stored = stored.position->offset;
    return;
  }
  if (stored.position && follows) log_->expect(*stored.position, std::nullopt);
  for (const TablePosition& each : stored.tables) log_->expect(each.position, each.table);
}

void FileStream::on_partition(std::string_view name) {
  if (!interleaved_) return;
  FilePartition& leaving = partition();
  if (leaving.began_at || (leaving.borrower && !pool_.current_is_done())) {
    leave_open(leaving);
  } else {
    leaving.borrower.reset();
  }
  name_ = apart_from_slots(name);
  const std::optional<std::string> slot = pool_.turn_to(name_);
  if (slot && !file_->is_pooled) {
    if (file_->edited_in_run) throw edited_while_pooled(file_->label);
    flush_subtasks();
    file_->is_pooled = pools_.last_was_used = true;
  }
  if (slot && !keeps_own_partition()) return borrow(*slot);
  select(name_);
}

bool FileStream::has_begun(const FilePartition& each) const {
  return each.began_at || (!each.pending_rejection.empty() && each.pending_rejection != first_rejection_);
}

bool FileStream::keeps_own_partition() {
  const std::string stored_as = fmt::format("{}/{}", file_->partition, name_);
  if (const auto own = partitions_.find(name_); own != partitions_.end() && own->second.file) {
    if (own->second.file == file_) return true;
    // The rest of a transaction from an earlier file must come first in its partition; see `fragment_end`.
    if (has_begun(own->second)) {
      if (!file_->partition.empty()) pools_.stored.insert(stored_as);
      return true;
    }
    if (pools_.stored.contains(stored_as)) return true;
    own->second.pending_rejection.clear();  // The slot takes it over.
    leave_file(own->second);
  }
  return pools_.stored.contains(stored_as);
}

void FileStream::borrow(const std::string& slot) {
  select(slot);
  FilePartition& borrowed = partition();
  STARSINK_ASSERT(!borrowed.borrower || *borrowed.borrower == name_);
  if (borrowed.borrower) return;
  borrowed.borrower = name_;
  borrowed.pending_rejection = owed_rejection();
}

void FileStream::leave_carried_slot() {
  flush_subtasks();
  auto slot = partitions_.extract(name_);
  try {
    select(name_);
  } catch (const Error&) {
    // The stream still needs a current partition to report the error.
    partitions_.erase(name_);
    partitions_.insert(std::move(slot));
    throw;
  }
}

std::string FileStream::owed_rejection() const { return paid_.contains(name_) ? std::string() : first_rejection_; }

void FileStream::note_rejection_paid() {
  if (paid_bytes_ < kMostPaidBytes && paid_.insert(name_).second) paid_bytes_ += kBytesPerPaidName + name_.size();
}

void FileStream::on_begin(std::optional<uint64_t> position) {
  if (log_ && position) {
    // The main part is claimed in any case, because its tables' positions decide what a late part may load.
    if (!exactly_once_ && !partition().claimed) claim(partition());
    if (!current_->began_at) select_log_part(*position);
    if (!exactly_once_ && !partition().claimed) claim(partition());
  }
  RecordStream::on_begin(position);
  if (!log_) return;
  log_->begin(position);
}

void FileStream::on_change(const Change& change) {
  if (log_) log_->add_change(change);
  RecordStream::on_change(change);
}

void FileStream::on_truncate(const SourceTable& table) {
  if (log_) log_->add_truncate(table);
  truncating_ = true;
  RecordStream::on_truncate(table);
}

bool FileStream::on_unparsed_row(const Shape& shape, std::string_view text) {
  const bool admitted =
      !log_ && writing_->doubtful_tables.empty() && (partition().claimed || !exactly_once_) && !already_stored();
  if (!admitted || !partition().pending_rejection.empty() || !try_upsert(shape, text)) return false;
  writing_->checkpoint.sample();
  return true;
}

bool FileStream::admit(const Shape& shape) {
  FilePartition& current = partition();
  const bool truncates = std::exchange(truncating_, false);
  writing_->checkpoint.sample();
  for (const TableName& table : writing_->doubtful_tables) {
    if (current.sink->routes_to(shape, table)) throw FatalDataError(writing_->doubt);
  }
  if (exactly_once_ && !current.claimed) {
    if (!current.sink->has_target(shape)) return true;
    // The claim needs the progress database, which this table may be the first to name.
    current.sink->look_up_target(shape.table);
    claim(current);
  }
  if (already_stored()) return log_ && log_->needs_rewriting() && current.sink->undoes_repeats(shape);
  if (log_) log_parts_->admit(*log_, shape, truncates, *current.sink);
  if (!current.pending_rejection.empty() && current.sink->has_target(shape)) {
    current.sink->reject(std::exchange(current.pending_rejection, {}), std::nullopt, place_);
  }
  return true;
}

uint64_t FileStream::lowest_position() const {
  if (!partition().claimed) return 0;
  return log_ ? log_->lowest_position() : partition().file->offset_at(offset_);
}

bool FileStream::already_stored() const {
  return (log_ && log_->repeats()) || (partition().claimed && lowest_position() <= partition().stored);
}

void FileStream::end_at(uint64_t offset, std::optional<uint64_t> log_position) {
  FilePartition& current = partition();
  current.pending_rejection.clear();
  if (log_) return commit_in_log(log_position.has_value());
  commit_in_file(current, offset, is_autocommit());
  pool_.note_end();
  if (!first_rejection_.empty()) note_rejection_paid();
  if (current.file == file_) return;

  const bool has_fragment = current.claimed && offset > file_->origin && !file_->partition.empty();
  const bool was_claimed = current.claimed;
  leave_file(current);
  for (const auto& file : std::exchange(current.outlasted, {})) {
    if (was_claimed && file != file_ && file->rotated) mark_outlasted(file, offset);
  }
  if (current.borrower) {
    leave_carried_slot();
  } else {
    enter_file(current);
  }
  FilePartition& next = partition();
  next.pending_rejection.clear();
  if (!has_fragment) return;
  if (!next.claimed) claim(next);
  next.fragment_end = offset - file_->origin;
  commit_in_file(next, offset, /*autocommit=*/true);
}

void FileStream::commit_in_file(FilePartition& committing, uint64_t offset, bool autocommit) {
  if (!committing.claimed && !exactly_once_) return committing.commit({}, {}, autocommit);
  STARSINK_DEBUG_ASSERT(committing.claimed || !committing.sink->has_changes());
  const uint64_t position = committing.file->offset_at(offset);
  if (!committing.claimed || position <= committing.stored) return committing.abort();
  FileCheckpoint checkpoint = committing.file->checkpoint_at(offset);
  checkpoint.fragment_end = committing.fragment_end;
  checkpoint.name_suffix = committing.suffix.size();
  Position reached = checkpoint.position();
  reached.input_hash = checkpoint.record_sum - std::exchange(committing.record_sum, checkpoint.record_sum);
  committing.commit(std::move(reached), {}, autocommit);
  committing.stored = position;
}

void FileStream::commit_in_log(bool has_position) {
  FilePartition& current = partition();
  if (exactly_once_ && !has_position && current.sink->has_changes()) {
    throw Error(ErrorKind::kConfig, fmt::format("{}: {}", describe(place_), format_.log_positions->remedy));
  }
  std::optional<Position> position = log_->end();
  if (log_->began_file()) save_histories();
  if (!current.claimed && !exactly_once_) return current.commit({}, {}, is_autocommit());
  STARSINK_DEBUG_ASSERT(current.claimed || !current.sink->has_changes());
  if (!current.claimed || !position || position->offset <= current.stored) return current.abort();
  current.stored = position->offset;
  current.commit(std::move(position), {}, is_autocommit());
}

void FileStream::divert(const std::string& reason, std::string_view text, formats::BadRecord standing) {
  FilePartition& current = partition();
  const bool takes_others = context_.settings().pipeline.dead_letter_scope == config::DeadLetterScope::kTransaction;
  if (takes_others && standing == formats::BadRecord::kUnknown) condemn_others(reason);
  if (exactly_once_ && !current.claimed && current.writer->knows_progress_database()) claim(current);
  const bool inside = inside_transaction();
  if (log_ && inside) log_->add_unreadable();
  // A line between the transactions of a log has no position of its own.
  const bool ends = standing == formats::BadRecord::kLast && !log_;
  if (!already_stored()) {
    if ((inside || ends) && (current.claimed || !exactly_once_)) {
      reject(reason, text);
    } else {
      current.sink->set_aside(reason, text, place_);
      if (takes_others && standing != formats::BadRecord::kLast) current.pending_rejection = reason;
    }
  }
  if (ends) end_at(offset_, std::nullopt);
}

void FileStream::condemn_others(const std::string& reason) {
  first_rejection_ = reason;
  paid_.clear();
  paid_bytes_ = 0;
  for (auto& [name, other] : partitions_) {
    if (&other == current_) continue;
    if (other.sink->has_changes()) {
      other.sink->reject(reason, std::nullopt, place_);
    } else {
      other.pending_rejection = reason;
    }
  }
}

void FileStream::on_incomplete(const std::string& reason) {
  FilePartition& current = partition();
  if (exactly_once_ && !current.claimed && current.writer->knows_progress_database()) claim(current);
  if (already_stored()) return;
  if (current.claimed || !exactly_once_ || !has_dead_letters()) return RecordStream::on_incomplete(reason);
  current.sink->set_aside(describe(place_) + ": " + reason, {}, place_);
}

}  // namespace starsink::sources::file
