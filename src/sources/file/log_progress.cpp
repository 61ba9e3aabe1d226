#include "sources/file/log_progress.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <charconv>
#include <utility>

#include "base/stable_hash.h"
#include "base/text.h"
#include "sources/file/checkpoint.h"
#include "sources/source.h"

namespace starsink::sources::file {
namespace {

/// How many transactions are remembered, to be compared with their repeats.
constexpr size_t kRecentTransactions = 100'000;

constexpr std::string_view kVoidHistory = "void";
/// The first transaction of a snapshot has this position.
constexpr uint64_t kSnapshotStart = 1;

}  // namespace

LogNote LogNote::of(const Position& position) {
  LogNote note;
  std::string_view rest = note_body(position.note).value_or("");
  for (uint64_t* field : {&note.first, &note.last, &note.first_hash, &note.hash, &note.follower}) {
    if (!take_char(rest, ';')) return {};
    rest = {std::from_chars(rest.begin(), rest.end(), *field, 16).ptr, rest.end()};
  }
  note.mixed = rest == ";mixed";
  return note;
}

std::string LogNote::text() const {
  return fmt::format("{};{:x};{:x};{:x};{:x};{:x}{}", kNoteVersion, first, last, first_hash, hash, follower,
                     mixed ? ";mixed" : "");
}

LogProgress::LogProgress(const config::Settings& settings, const LogStream& stream, std::string_view history)
    : settings_(settings),
      log_(*formats::format_of(settings).log_positions),
      partition_(stream.partition),
      range_(stream.range),
      furthest_stored_(stream.furthest),
      was_mixed_(stream.mixed),
      history_(LogHistory::parse(history)),
      history_is_void_(history == kVoidHistory || stream.mixed),
      note_{.follower = stream.follower} {
  // Exactly-once checks the stream before it claims, since a claim would end the process that has the right stream.
  if (is_exactly_once(settings) && stream.position) expect(*stream.position, std::nullopt);
}

void LogProgress::expect(const Position& stored, const std::optional<TableName>& table) {
  const LogNote note = LogNote::of(stored);
  if (!note.mixed) expected_.push_back({stored.offset, note, table, !table, {}});
}

void LogProgress::refuse(const std::string& reason, const std::optional<TableName>& table) const {
  // Jobs without a name share the partition, so each may reset only its own tables.
  const std::string scope = table && settings_.sink.job_name.empty()
                                ? fmt::format("--table {} --holds nothing", printable(table->text()))
                                : "--partition " + printable(without_late_part(partition_));
  throw FatalDataError(
      fmt::format("{}. To load a new snapshot, empty the target tables and run 'starsink reset {} {}'. To load another "
                  "database's stream, or a file that this one lacked, give it a pipeline.name of its own",
                  reason, printable(settings_.file), scope));
}

void LogProgress::doubt(Expectation& expected, const std::string& reason) const {
  if (!expected.doubt.empty()) return;
  expected.doubt = fmt::format("this is not the stream that was loaded{} up to {}: {}",
                               expected.table ? " into " + printable(expected.table->text()) : "",
                               log_.text(expected.position), reason);
  if (expected.matters) refuse(expected.doubt, expected.table);
}

void LogProgress::use_tables(const Shape& shape, ChangeSink& sink) {
  if (expected_.empty() || !source_tables_.insert(shape.table.id).second) return;
  for (Expectation& expected : expected_) {
    if (expected.matters || !sink.routes_to(shape, *expected.table)) continue;
    expected.matters = true;
    if (expected.doubt.empty()) continue;
    history_changed_ = false;  // A stream that is refused must not make the history void.
    refuse(expected.doubt, expected.table);
  }
}

void LogProgress::check_begin(uint64_t position) {
  for (Expectation& expected : expected_) {
    const LogNote& head = expected.note;
    if (position < head.first) {
      doubt(expected, fmt::format("that began at {}, and this has {}", log_.text(head.first), log_.text(position)));
    } else if (first_ == head.first && position > head.last && note_.last < head.last) {
      doubt(expected, fmt::format("this lacks its transaction at {}", log_.text(head.last)));
    } else if (previous_in_file_ != 0 && highest_ < expected.position && expected.position < position) {
      doubt(expected, "this lacks the transaction at that position");
    }
  }
}

void LogProgress::check_history(uint64_t position) {
  if (history_is_void_ || position > std::min(history_.last(), furthest_stored_)) return;
  // A file that has been loaded may have lost a transaction since, such as one that was set aside.
  const bool passes_one = follows_ != 0 && !file_is_known_ && history_.has_any({follows_, position});
  if (!passes_one && !history_.lacks(position)) {
    file_is_known_ = file_is_known_ || history_.has(position);
    return;
  }
  const std::string reason = fmt::format(
      "{} {}", passes_one ? "this lacks its transactions before" : "that had no transaction at", log_.text(position));
  for (Expectation& expected : expected_) {
    if (position <= expected.position) doubt(expected, reason);
  }
  history_is_void_ = history_changed_ = true;
}

void LogProgress::extend_history(uint64_t position) {
  using enum LogHistory::Before;
  if (history_is_void_) return;
  LogHistory::Before between_files = kGap;
  if (position <= history_.last()) {
    if (position <= furthest_stored_ ||
        (history_.has(position) && (follows_ == 0 || !history_.has_any({follows_, position}))))
      return;
    // No position covers what was read from here on, and it may have been changed since.
    if (!history_.lacks(position)) between_files = kUnknown;
    history_.forget_from(follows_ == 0 ? position : std::max(follows_, furthest_stored_) + 1);
  }
  if (history_.last() < furthest_stored_) {
    // The history may have missed a run. In a job without a name, the position may also be another job's.
    const auto is_ahead = [&](const Expectation& expected) {
      return expected.matters && expected.position > history_.last();
    };
    const bool is_current =
        settings_.sink.job_name.empty() && history_.last() != 0 && std::ranges::none_of(expected_, is_ahead);
    between_files = is_current && between_files == kGap ? kNothing : kUnknown;
  }
  began_file_ = follows_ == 0;
  history_.add(position, began_file_ ? between_files : follows_ == history_.last() ? kNothing : kUnknown);
  history_changed_ = true;
}

std::optional<LogRange> LogProgress::gap_around(uint64_t position) const {
  if (history_is_void_ || position == kSnapshotStart || position >= std::max(furthest_stored_, highest_))
    return std::nullopt;
  const auto gap = history_.gap_around(position);
  return gap && (previous_in_file_ == 0 || previous_in_file_ == gap->from) ? gap : std::nullopt;
}

bool LogProgress::has_position_in(const Shape& shape, ChangeSink& sink, uint64_t position) const {
  return std::ranges::any_of(expected_, [&](const Expectation& expected) {
    return expected.table && expected.position >= position && sink.routes_to(shape, *expected.table);
  });
}

bool LogProgress::changed_since(std::string_view table, uint64_t position, bool truncated) const {
  const bool missed_some = history_is_void_ || (history_.last() < furthest_stored_ && !settings_.sink.job_name.empty());
  return missed_some || history_.changed_since(table, position, truncated);
}

void LogProgress::note_change(std::string_view table, uint64_t position, bool truncates) {
  history_.add_change(table, position, /*truncates=*/false);
  if (truncates) history_.add_change(table, position, /*truncates=*/true);
  history_changed_ = true;
}

std::optional<std::string> LogProgress::changed_history() {
  if (!std::exchange(history_changed_, false)) return std::nullopt;
  return history_is_void_ ? std::string(kVoidHistory) : history_.text();
}

void LogProgress::begin(std::optional<uint64_t> position) {
  open_ = position;
  transaction_ = {.position = position.value_or(0)};
  text_hash_ = 0;
  follows_ = previous_in_file_;
  repeated_ = nullptr;
  in_head_ = is_old_ = false;
  if (!position) return;
  if (first_ == 0) first_ = *position;
  if (*position > highest_) {
    check_begin(*position);
    check_history(*position);
    in_head_ = highest_ == 0 || *position == note_.last + 1;
    return;
  }
  const auto found = std::ranges::lower_bound(recent_, *position, {}, &Transaction::position);
  if (found != recent_.end() && found->position == *position) repeated_ = &*found;
  const auto has_it = [&](const Expectation& expected) {
    return !expected.table && expected.note.first <= *position && *position <= expected.position;
  };
  is_old_ = found == recent_.begin() && repeated_ == nullptr &&
            (*position < first_ ? is_exactly_once(settings_) && std::ranges::any_of(expected_, has_it) : forgot_some_);
}

void LogProgress::add_record(const formats::Record& record) {
  if (!in_head_) return;
  const uint64_t hash = record_hash(record);
  text_hash_ = XXH3_64bits_withSeed(&hash, sizeof hash, text_hash_);
}

// Values are hashed, and not records, because a repeat may come from a connection with other options.
void LogProgress::add_change(const Change& change) {
  uint64_t hash = stable_hash(change.shape().table.id, static_cast<uint64_t>(change.op));
  for (const Value& value : (change.after ? change.after : change.before).values)
    hash = stable_hash(value.view(), hash);
  add_hash(hash);
}

void LogProgress::add_truncate(const SourceTable& table) { add_hash(stable_hash(table.id)); }

void LogProgress::add_unreadable() {
  transaction_.damaged = true;
  add_hash(1);
}

bool LogProgress::differs(uint64_t Transaction::* hash) const {
  return repeated_ != nullptr && !repeated_->damaged && !transaction_.damaged && repeated_->*hash != transaction_.*hash;
}

void LogProgress::add_hash(uint64_t hash) {
  if (transaction_.first_change == 0) {
    transaction_.first_change = hash;
    if (differs(&Transaction::first_change)) repeated_ = nullptr;
    if (!repeats() && open_.value_or(0) <= highest_) go_back();
  }
  transaction_.changes = XXH3_64bits_withSeed(&hash, sizeof hash, transaction_.changes);
}

/// Handles a transaction that is new, though its position does not rise.
void LogProgress::go_back() {
  if (!open_ && is_exactly_once(settings_)) return;  // The stream refuses it, and names the missing option.
  const std::string reason = fmt::format("the transaction at {} comes after that at {}, and is not a repeat",
                                         log_.text(open_.value_or(0)), log_.text(highest_));
  if (is_exactly_once(settings_)) refuse(reason);
  for (Expectation& expected : expected_) {
    if (expected.position > highest_) doubt(expected, reason);
  }
  note_.mixed = history_is_void_ = history_changed_ = true;
  note_text_.clear();
}

void LogProgress::extend_head(uint64_t position) {
  note_.hash = XXH3_64bits_withSeed(&text_hash_, sizeof text_hash_, note_.hash);
  note_.last = position;
  note_text_.clear();
  if (highest_ == 0) {
    note_.first = position;
    note_.first_hash = note_.hash;
  }
  for (Expectation& expected : expected_) {
    const LogNote& head = expected.note;
    if (head.first != note_.first) continue;
    if (head.first_hash != note_.first_hash || (head.last == position && head.hash != note_.hash)) {
      doubt(expected, fmt::format("its transactions up to {} have other rows", log_.text(position)));
    }
  }
  if (highest_ != 0) return;
  // An input that starts later than the stream did keeps the stream's head.
  for (const Expectation& expected : expected_) {
    if (expected.note.first >= note_.first || !expected.doubt.empty()) continue;
    note_ = {expected.note.first, expected.note.last, expected.note.first_hash, expected.note.hash, note_.follower};
  }
}

std::optional<Position> LogProgress::end() {
  const uint64_t offset = lowest_position();
  const uint64_t position = std::exchange(open_, std::nullopt).value_or(0);
  const bool is_repeat = repeats();
  if (transaction_.first_change != 0 && differs(&Transaction::changes)) {
    refuse(fmt::format("the transaction at {} comes again, with other rows", log_.text(position)));
  }
  repeated_ = nullptr;
  is_old_ = began_file_ = false;
  if (position > highest_) {
    extend_history(position);
    if (std::exchange(in_head_, false)) extend_head(position);
    highest_ = previous_in_file_ = position;
    recent_.push_back(transaction_);
    if (recent_.size() > kRecentTransactions) {
      recent_.pop_front();
      forgot_some_ = true;
    }
  } else if (!note_.mixed || (!is_repeat && transaction_.first_change == 0)) {
    // A file that overlaps the last one leaves no gap.
    if (is_repeat && position == highest_) previous_in_file_ = position;
    return std::nullopt;
  }
  if (note_text_.empty()) note_text_ = note_.text();
  last_given_ = offset;
  return Position{offset, note_text_};
}

}  // namespace starsink::sources::file
