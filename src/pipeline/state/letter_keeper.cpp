#include "pipeline/state/letter_keeper.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <limits>
#include <system_error>
#include <utility>

#include "base/json_cursor.h"
#include "base/keyless.h"
#include "base/text.h"
#include "pipeline/state/dead_letter.h"
#include "pipeline/state/letter_file.h"

namespace starsink::pipeline {
namespace {

/// Stands between a letter's id and what tells a later copy of it from the first.
constexpr char kCopySeparator = '.';

/// A longer letter's rows are not compared with a mended input. Nor is a letter known again that has moved further.
constexpr uint64_t kMostComparedPlaces = 10'000;

template <typename Clock>
int64_t nanoseconds_now() {
  return std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
}

bool file_exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

/// The file that says when the job last ran without the index of its letters.
std::string gap_path(const std::string& index_path) { return index_path + ".gap"; }

int64_t last_gap(const std::string& index_path) {
  int64_t moment = 0;
  std::ifstream(gap_path(index_path)) >> moment;
  return moment;
}

std::string transaction_name(std::string_view partition, uint64_t offset, std::string_view note) {
  return fmt::format("{}\n{}\n{}", partition, offset, Position::stable_part(note));
}

/// Counts a rejection's rows for each table, under a name for that part of its transaction. Unlike the rows' text, the
/// name does not depend on the table's columns. There are none unless the position's note tells inputs apart.
std::map<std::string, size_t> parts_of(const Rejection& rejection) {
  if (!rejection.offset || rejection.note.empty()) return {};
  const std::string transaction = transaction_name(rejection.partition, *rejection.offset, rejection.note) + '\n';
  std::map<std::string, size_t> parts;
  rejection.for_each_row([&](const RejectedRow& row) {
    ++parts[transaction + (row.table != nullptr ? row.table->text() : read_event_line(row.text).table)];
  });
  return parts;
}

/// The id of the letter that has at least this many rows of the part, or nothing. The fact is "ROWS ID".
std::string letter_with(LetterIndex& index, const std::string& part, size_t rows) {
  const std::vector<std::string> words = split(index.fact(part), ' ');
  return words.size() == 2 && parse_number<size_t>(words[0]) >= rows ? words[1] : "";
}

/// Returns a name that the same rows get again if the source repeats them after a restart. `repeatable` is false if
/// they are new rows even then.
std::string letter_id(const Rejection& rejection, std::string_view place, bool repeatable) {
  const int64_t salt = repeatable ? 0 : nanoseconds_now<std::chrono::system_clock>();
  std::string state = rejection.offset ? transaction_name(rejection.partition, *rejection.offset, rejection.note)
                                       : fmt::format("{}\n{}", place, salt);
  state += fmt::format("\n{}", rejection.number);
  rejection.for_each_row([&](const RejectedRow& row) { state = Digest::of(state + line_for(row)).view(); });
  std::string id;
  append_hex(id, Digest::of(state).view());
  return id;
}

/// The partition that a rejection's rows were read from.
std::string_view input_partition(const Rejection& rejection) {
  std::string_view partition = rejection.partition;
  if (partition.ends_with(LetterKeeper::kUnparsedSuffix)) partition.remove_suffix(LetterKeeper::kUnparsedSuffix.size());
  return partition;
}

/// Where a rejection's rows stand in their input, and their hash.
std::pair<LetterOrigin, Digest> origin_of(const Rejection& rejection) {
  LetterOrigin origin{.first_place = rejection.place, .last_place = rejection.place};
  Digest rows;
  rejection.for_each_row([&](const RejectedRow& row) {
    origin.first_place = std::min(origin.first_place, row.place);
    origin.last_place = std::max(origin.last_place, row.place);
    rows = Digest::of(std::string(rows.view()) + line_for(row));
  });
  return {origin, rows};
}

/// Whether the table would keep this row twice.
bool adds_up(const RejectedRow& row, RowIdentity& identity) {
  return identity.keyed() ? !identity.of(row.text) : accumulates(*row.schema);
}

}  // namespace

bool for_each_key_change(RowIdentity& identity, const RejectedRow& row, Stamp stamp,
                         const std::function<bool(const Digest&)>& wanted, const std::function<void(KeyChange)>& take) {
  using enum KeyChange::Kind;
  const auto offer = [&](const Digest& key, KeyChange::Kind kind) {
    if (wanted(key)) take({key, stamp, kind, kind == kWhole ? std::string() : column_list(row.text)});
  };
  const auto key = identity.of(row.text);
  const auto old_key = row.old_key.empty() ? key : identity.of(row.old_key, row.text);
  if (old_key && old_key != key) offer(*old_key, row.partial ? kMovedAway : kWhole);
  if (key) offer(*key, row.partial && old_key == key ? kColumns : kWhole);
  return key && old_key;
}

LetterKeeper::LetterKeeper(const config::Settings& settings)
    : settings_(settings),
      index_path_(settings.pipeline.dead_letter.empty() ? "" : letter_index_path(settings.pipeline.dead_letter)),
      started_(nanoseconds_now<std::chrono::system_clock>()) {
  const std::string& path = settings.pipeline.dead_letter;
  if (!path.empty() && !(settings.sink.dry_run && path == kNoLetterFile)) check_dead_letter_path(path);
  // A dry run opens it too, and so refuses an index that a run would refuse.
  if (LetterIndex* index = index_at(index_path_, false); index != nullptr && !settings.sink.dry_run) {
    started_ = std::max(started_, index->latest_moment() + 1);
    if (file_exists(path)) const LetterFile repaired(path, *index);
  }
  clock_offset_ = started_ - nanoseconds_now<std::chrono::steady_clock>();
}

LetterIndex* LetterKeeper::index_at(const std::string& path, bool create) {
  const auto found = indexes_.find(path);
  // The user may have discarded the index along with its letters while the job was running.
  if (found != indexes_.end() && (!create || !fed_.empty() || file_exists(path))) return found->second.get();
  if (!create && !file_exists(path)) return nullptr;
  // A caller of `use_index` may still hold the old one.
  if (found != indexes_.end()) discarded_.push_back(std::move(indexes_.extract(found).mapped()));
  auto index = settings_.sink.dry_run ? LetterIndex::open_to_read(path) : std::make_unique<LetterIndex>(path);
  return index ? indexes_.emplace(path, std::move(index)).first->second.get() : nullptr;
}

Stamp LetterKeeper::stamp_at(uint64_t moment, uint64_t place) const {
  return {static_cast<int64_t>(moment) + clock_offset_, static_cast<int64_t>(place)};
}

RowIdentity LetterKeeper::identity_for(const TableSchema& schema) {
  const auto [condition, is_new] = merge_conditions_.try_emplace(schema.name.text());
  if (is_new) condition->second = entries_.settings_of(schema.name).merge_condition;
  return {schema, condition->second};
}

void LetterKeeper::note_schema(const TableName& name, const TableSchema& schema) {
  const std::lock_guard lock(mutex_);
  schemas_[name.text()] = schema;
}

bool LetterKeeper::for_each_key(const Rejection& rejection, const KeyVisitor& visit) {
  std::map<const TableSchema*, RowIdentity> identities;
  bool all_read = true;
  rejection.for_each_row([&](RejectedRow row) {
    if (row.kind == RejectedRow::Kind::kTruncate) return;
    if (row.kind == RejectedRow::Kind::kUnread) {
      const EventLine event = read_event_line(row.text);
      const auto known = schemas_.find(event.table);
      all_read = all_read && known != schemas_.end();
      if (known == schemas_.end()) return;
      row = {.text = event.row, .old_key = event.old, .place = row.place, .schema = &known->second};
    }
    if (!identities.contains(row.schema)) identities.emplace(row.schema, identity_for(*row.schema));
    RowIdentity& identity = identities.at(row.schema);
    const bool read = for_each_key_change(
        identity, row, stamp_at(rejection.moment, row.place), [](const Digest&) { return true; },
        [&](const KeyChange& change) { visit(identity, change); });
    all_read = all_read && (read || !identity.keyed());
  });
  return all_read;
}

void LetterKeeper::note_logged(const std::string& partition, uint64_t place, uint64_t logged) {
  constexpr size_t kMostWaiting = 10'000;
  const std::lock_guard lock(mutex_);
  if (logged_.size() == kMostWaiting) logged_.clear();
  logged_[{partition, place}] = logged;
}

std::string LetterKeeper::take_copy_name(const Rejection& rejection, bool& is_whole) {
  const auto logged = logged_.extract({std::string(rejection.partition), rejection.place});
  if (logged.empty()) return {};
  Digest rows;
  is_whole = true;
  rejection.for_each_row([&](const RejectedRow& row) {
    const TableSchema* schema = schema_of(row);
    const bool is_keyed = schema != nullptr && schema->keyed() && !may_be_keyless(*schema);
    if (is_keyed) rows = Digest::of(std::string(rows.view()) + line_for(row));
    is_whole = is_whole && is_keyed;
  });
  std::string name = fmt::format("copy {:x} ", logged.mapped());
  append_hex(name, rows.view());
  return name;
}

const TableSchema* LetterKeeper::schema_of(const RejectedRow& row) const {
  const auto known = row.table == nullptr ? schemas_.find(read_event_line(row.text).table) : schemas_.end();
  return known == schemas_.end() ? row.schema : &known->second;
}

bool LetterKeeper::has_only_keyed_rows(const Rejection& rejection) const {
  bool all_keyed = true;
  rejection.for_each_row([&](const RejectedRow& row) {
    const TableSchema* schema = schema_of(row);
    all_keyed = all_keyed && (schema == nullptr || schema->keyed());
  });
  return all_keyed;
}

void LetterKeeper::note_passed(const std::string& partition, uint64_t offset, PassedBy passed) {
  if (settings_.sink.dry_run) return;
  const std::lock_guard lock(mutex_);
  passed_[{partition, offset}] = std::move(passed);
}

std::set<std::string> LetterKeeper::take_stored_parts(LetterIndex& index, const Rejection& rejection,
                                                      std::string_view place) {
  std::set<std::string> stored;
  const auto passed = passed_.extract({std::string(rejection.partition), rejection.offset.value_or(0)});
  if (passed.empty()) return stored;
  // A position also passes a transaction that was set aside, but then the index knows its letter. The outcome is
  // recorded, because the next run finds a letter either way.
  const bool is_first_letter =
      !passed.mapped().has_bad_row && !index.stamp_of(id_for(index, rejection, place, has_only_keyed_rows(rejection)));
  const std::string transaction = transaction_name(rejection.partition, rejection.offset.value_or(0), rejection.note);
  for (const std::string& table : passed.mapped().tables) {
    const std::string name = fmt::format("stored {}\n{}", transaction, table);
    if (is_first_letter) index.transact([&] { index.set_fact(name, "1"); });
    if (!index.fact(name).empty()) stored.insert(table);
  }
  return stored;
}

void LetterKeeper::keep(const Rejection& rejection, std::string_view place) {
  const std::lock_guard lock(mutex_);
  LetterIndex& index = *index_at(index_path_, true);
  const std::set<std::string> stored = take_stored_parts(index, rejection, place);
  if (stored.empty()) return write_letter(index, rejection, place);
  Rejection rest = rejection;
  rest.for_each_row = [&](const RowVisitor& visit) {
    rejection.for_each_row([&](const RejectedRow& row) {
      if (row.table == nullptr || !stored.contains(row.table->text())) visit(row);
    });
  };
  write_letter(index, rest, place);
}

void LetterKeeper::write_letter(LetterIndex& index, const Rejection& rejection, std::string_view place) {
  const bool all_keyed = has_only_keyed_rows(rejection);
  // A letter that is still bad keeps its id, and with it its age.
  const FedLetter* fed = fed_letter(rejection.partition, rejection.place);
  LetterHeader header = fed != nullptr ? fed->header : LetterHeader{.index = index_path_};
  bool is_whole = false;
  const std::string copy_name = take_copy_name(rejection, is_whole);
  // The fact is the id of the first copy's letter, and a second word if that has more rows.
  const std::vector<std::string> first = is_whole ? split(index.fact(copy_name), ' ') : std::vector<std::string>();
  if (fed == nullptr) {
    // The changes that come again with a copy undo a letter that was fed back, so the copy then needs its own.
    const bool is_copy =
        !first.empty() && !first[0].empty() && index.feedings(first[0], settings_.sink.jdbc_url).empty();
    header.id = is_copy ? first[0] : id_for(index, rejection, place, all_keyed);
  } else if (!header.id.empty() && rejection.offset &&
             (!all_keyed || settings_.sink.semantic == Semantic::kExactlyOnce)) {
    // The position passes the copy that was fed, and with it the same copy in the file, so the file needs another.
    header.id += kCopySeparator + letter_id(rejection, place, true).substr(0, 8);
  }
  LetterFile(settings_.pipeline.dead_letter, index)
      .append(
          header.id, header_line(rejection, header),
          [&] {
            if (fed != nullptr) return;
            const bool is_part = first.size() > 1 && first[0] == header.id;
            register_letter(index, header.id, rejection, is_part);
            if (!copy_name.empty() && !is_part) index.set_fact(copy_name, header.id + (is_whole ? "" : " more"));
          },
          [&](const auto& add) { rejection.for_each_row([&](const RejectedRow& row) { add(line_for(row)); }); });
}

std::string LetterKeeper::id_for(LetterIndex& index, const Rejection& rejection, std::string_view place,
                                 bool all_keyed) {
  if (rejection.reason == kSetAsideBefore)
    return index.fact(transaction_name(rejection.partition, rejection.offset.value_or(0), rejection.note));
  std::set<std::string> earlier;
  if (settings_.pipeline.dead_letter_scope == config::DeadLetterScope::kTransaction) {
    for (const auto& [part, rows] : parts_of(rejection)) earlier.insert(letter_with(index, part, rows));
  }
  if (earlier.size() == 1 && !earlier.begin()->empty()) return *earlier.begin();
  // Without a position, rows that come again are stored again unless a key undoes that, and so are their letters.
  std::string id = letter_id(rejection, place, all_keyed);
  const auto file = file_starts_.find(input_partition(rejection));
  if (file == file_starts_.end() || index.stamp_of(id)) return id;
  if (all_keyed && for_each_key(rejection, [](const RowIdentity&, const KeyChange&) {})) return id;
  // An edit above the rows has changed their position, and a second letter would double them. Only a letter from this
  // line or a later one counts, since equal rows further down may have been appended.
  const auto [origin, rows] = origin_of(rejection);
  const std::string moved =
      index.letter_from(file->first, rows, origin.first_place, origin.first_place + kMostComparedPlaces, file->second);
  return moved.empty() ? id : moved;
}

/// The input that comes again takes the tables back to before the letter was fed, unless a position prevents that.
void LetterKeeper::renew_letter(LetterIndex& index, const std::string& id, std::string_view partition, Stamp earlier) {
  const std::string& cluster = settings_.sink.jdbc_url;
  for (const Feeding& fed : index.feedings(id, cluster)) {
    const std::string table = fed.table.text();
    const bool stays = fed.keyless ? !index.marked_after(table, TableMark::kEmptied, earlier)
                                   : held_.contains({std::string(partition), table});
    if (stays) continue;
    if (!fed.keyless && index.has_mended(id, table)) index.set_undone(id, table, cluster, true);
    index.forget_fed(id, table, cluster);
  }
  index.forget_copies(id, Way::kInput);
}

void LetterKeeper::register_letter(LetterIndex& index, const std::string& id, const Rejection& rejection,
                                   bool is_part) {
  const std::string_view partition = input_partition(rejection);
  const std::pair<LetterOrigin, Digest> found = origin_of(rejection);
  LetterOrigin origin = found.first;
  origin.letter = id;
  if (!file_starts_.contains(partition)) origin.offset = rejection.offset.value_or(0);
  if (!is_part && origin.last_place - origin.first_place < kMostComparedPlaces)
    index.put_origin(partition, origin, found.second);
  const Stamp stamp = stamp_at(rejection.moment, origin.last_place);
  const std::optional<Stamp> earlier = index.stamp_of(id);
  index.put(id, stamp);
  if (earlier) renew_letter(index, id, partition, *earlier);
  if (rejection.offset && settings_.pipeline.dead_letter_scope == config::DeadLetterScope::kTransaction) {
    if (settings_.sink.multi_table) index.set_fact(transaction_name(partition, *rejection.offset, rejection.note), id);
    for (const auto& [part, rows] : parts_of(rejection)) {
      if (letter_with(index, part, rows) != id) index.set_fact(part, fmt::format("{} {}", rows, id));
    }
  }
  const bool all_read = for_each_key(rejection, [&](const RowIdentity& identity, const KeyChange& own) {
    index.retract(own.key, own.stamp);
    index.watch(id, identity.table(), own.key, stamp);
    if (!earlier || !rejection.offset) return;
    const bool held = held_.contains({std::string(partition), identity.table()});
    // What overtook the letter in an earlier run may have a position of its own, and then does not come again.
    int64_t place = std::numeric_limits<int64_t>::max() / 2;
    for (KeyChange change : index.changes_after(own.key, *earlier)) {
      if (change.stamp.moment >= started_) break;
      // A run that repeated the input, and ended before it had set the letter aside again, has not overtaken it.
      if (change.stamp.place == own.stamp.place || (!held && change.stamp.place < own.stamp.place)) continue;
      change.stamp = {stamp.moment, ++place};
      index.insert(change);
    }
  });
  if (!all_read) index.watch_all_keys();
}

bool LetterKeeper::repeats_letter(std::string_view partition, const Position& position) {
  const std::lock_guard lock(mutex_);
  LetterIndex* index = index_at(index_path_, false);
  return index != nullptr && !index->fact(transaction_name(partition, position.offset, position.note)).empty();
}

void LetterKeeper::note_held(const std::string& partition, const TableName& table) {
  const std::lock_guard lock(mutex_);
  held_.emplace(partition, table.text());
}

/// An index that has been moved away misses this run's changes, so it must not be trusted if it is put back.
void LetterKeeper::note_gap() {
  std::error_code error;
  if (std::exchange(gap_noted_, true) || std::filesystem::file_size(settings_.pipeline.dead_letter, error) == 0 ||
      error)
    return;
  if (std::ofstream(gap_path(index_path_)) << started_ << std::flush) return;
  throw Error(ErrorKind::kIo, fmt::format("cannot write {}; make room, or change pipeline.dead-letter",
                                          printable(gap_path(index_path_))));
}

void LetterKeeper::note_write(const TableWrite& write) {
  if (settings_.sink.dry_run) return;
  const std::lock_guard lock(mutex_);
  note_fed(write);
  if (write.visible) return;
  LetterIndex* index = index_at(index_path_, false);
  if (index == nullptr) return fed_.empty() ? note_gap() : void();
  index->transact([&] {
    const std::string table = write.last.table->text();
    const bool emptied = write.last.kind == RejectedRow::Kind::kTruncate;
    const bool keyed = !emptied && write.last.schema->keyed();
    if (!emptied && (!fed_.empty() || (keyed && index->may_record(table)))) return record_rows(*index, write);
    if (fed_.contains(write.last.partition)) return;
    const Stamp stamp = stamp_at(write.last.moment, write.last.place);
    index->mark(table, emptied ? TableMark::kEmptied : TableMark::kWritten, stamp);
    if (keyed) index->mark(table, TableMark::kUnlisted, stamp);
  });
}

void LetterKeeper::record_rows(LetterIndex& index, const TableWrite& write) {
  const TableSchema* schema = write.last.schema;
  RowIdentity identity = identity_for(*schema);
  Stamp last;
  Stamp last_unlisted;
  bool listed = true;
  const std::function<bool(const Digest&)> wanted = [&](const Digest& key) {
    if (index.may_record(key)) return true;
    return listed = false;
  };
  const std::function<void(KeyChange)> record = [&](const KeyChange& change) {
    listed = index.record(change) && listed;
  };
  write.for_each_row([&](const RejectedRow& row) {
    // Rows that are fed back are as old as their letters, and have been recorded as such.
    if (fed_.contains(row.partition)) return;
    if (std::exchange(schema, row.schema) != row.schema) identity = identity_for(*schema);
    const Stamp stamp = stamp_at(row.moment, row.place);
    listed = true;
    if (!for_each_key_change(identity, row, stamp, wanted, record) || !listed)
      last_unlisted = std::max(last_unlisted, stamp);
    last = std::max(last, stamp);
  });
  index.mark(identity.table(), TableMark::kWritten, last);
  index.mark(identity.table(), TableMark::kUnlisted, last_unlisted);
}

LetterIndex* LetterKeeper::feeding_index(const FedLetter& letter, bool create) {
  if (letter.index != nullptr || letter.header.id.empty() || index_path_.empty()) return letter.index;
  LetterIndex* own = index_at(index_path_, false);
  if (own != nullptr || !create) return own;
  note_gap();
  return index_at(index_path_, true);
}

/// Keyless rows are also recorded before they are sent, so that `check_feedings` finds them after a crash.
void LetterKeeper::note_fed(const TableWrite& write) {
  if (fed_.empty() || write.last.kind == RejectedRow::Kind::kTruncate) return;
  const TableSchema* schema = write.last.schema;
  RowIdentity identity(*schema, {});
  std::map<const FedLetter*, Feeding> feedings;
  write.for_each_row([&](const RejectedRow& row) {
    const FedLetter* letter = fed_letter(row.partition, row.place);
    if (letter == nullptr) return;
    if (std::exchange(schema, row.schema) != row.schema) identity = RowIdentity(*schema, {});
    const auto [found, is_new] = feedings.try_emplace(letter);
    Feeding& feeding = found->second;
    if (is_new) feeding = {letter->header.id, *row.table};
    if (is_new && !write.visible) {
      feeding.partition = row.partition;
      feeding.offset = letter->offset;
    }
    feeding.keyless = feeding.keyless || adds_up(row, identity);
  });
  std::map<LetterIndex*, std::vector<const Feeding*>> by_index;
  for (const auto& [letter, feeding] : feedings) {
    if (!feeding.keyless && (!write.visible || letter->index == nullptr)) continue;
    LetterIndex* index = feeding_index(*letter, true);
    // Only this job has the position that tells the outcome.
    if (index != nullptr && (write.visible || (feeding.offset != 0 && index == index_at(index_path_, false))))
      by_index[index].push_back(&feeding);
  }
  for (const auto& entry : by_index) {
    entry.first->transact([&] {
      for (const Feeding* feeding : entry.second) entry.first->note_fed(*feeding, settings_.sink.jdbc_url);
    });
  }
}

FedLetter LetterKeeper::open_letter(const std::string& partition, uint64_t place, LetterHeader header) {
  const std::lock_guard lock(mutex_);
  FedLetter letter{.header = std::move(header)};
  std::string& id = letter.header.id;
  id.resize(std::min(id.find(kCopySeparator), id.size()));
  for (const std::string& path : {index_path_, letter.header.index}) {
    if (id.empty() || letter.index != nullptr || !path.ends_with(".index")) continue;
    LetterIndex* index = index_at(path, false);
    if (const auto stamp = index != nullptr ? index->stamp_of(id) : std::nullopt;
        stamp && stamp->moment >= last_gap(path)) {
      letter.index = index;
      letter.stamp = *stamp;
    }
  }
  fed_ids_.insert(id);
  return fed_[partition][place] = std::move(letter);
}

void LetterKeeper::place_letter(const std::string& partition, uint64_t place, uint64_t offset) {
  const std::lock_guard lock(mutex_);
  fed_.at(partition).at(place).offset = offset;
}

bool LetterKeeper::was_fed(const FedLetter& letter, std::string_view table) {
  const std::lock_guard lock(mutex_);
  LetterIndex* index = feeding_index(letter, false);
  if (index == nullptr) return false;
  return std::ranges::any_of(index->feedings(letter.header.id, settings_.sink.jdbc_url), [&](const Feeding& fed) {
    return fed.offset == 0 && fed.table.text() == table && (fed.keyless || letter.index != nullptr);
  });
}

bool LetterKeeper::is_in_flight_twice(const FedLetter& letter) {
  const std::lock_guard lock(mutex_);
  return !letter.header.id.empty() && fed_ids_.count(letter.header.id) > 1;
}

void LetterKeeper::close_letter(const std::string& partition, uint64_t place) {
  const std::lock_guard lock(mutex_);
  if (const auto closed = fed_[partition].extract(place)) fed_ids_.erase(fed_ids_.find(closed.mapped().header.id));
}

const FedLetter* LetterKeeper::fed_letter(std::string_view partition, uint64_t place) const {
  const auto letters = fed_.find(partition);
  if (letters == fed_.end()) return nullptr;
  const auto next = letters->second.upper_bound(place);
  return next == letters->second.begin() ? nullptr : &std::prev(next)->second;
}

void LetterKeeper::use_index(const FedLetter& letter, const std::function<void(LetterIndex&)>& use) {
  const std::lock_guard lock(mutex_);
  use(*letter.index);
}

void LetterKeeper::use_own_index(const std::function<void(LetterIndex&)>& use) {
  const std::lock_guard lock(mutex_);
  if (LetterIndex* index = index_at(index_path_, false)) use(*index);
}

void LetterKeeper::begin_file(const std::string& partition) {
  const std::lock_guard lock(mutex_);
  file_starts_[partition] = nanoseconds_now<std::chrono::steady_clock>() + clock_offset_;
}

std::vector<LetterOrigin> LetterKeeper::origins(const std::string& partition) {
  const std::lock_guard lock(mutex_);
  LetterIndex* index = index_at(index_path_, false);
  return index != nullptr ? index->origins(partition) : std::vector<LetterOrigin>();
}

FedLetter LetterKeeper::own_letter(const std::string& id) {
  const std::lock_guard lock(mutex_);
  return {.header = {.id = id}, .index = index_at(index_path_, false)};
}

bool LetterKeeper::has_mended() {
  const std::lock_guard lock(mutex_);
  LetterIndex* index = index_at(index_path_, false);
  return index != nullptr && index->has_mended();
}

std::vector<UndoneLetter> LetterKeeper::undone() {
  const std::lock_guard lock(mutex_);
  LetterIndex* index = index_at(index_path_, false);
  return index != nullptr ? index->undone(settings_.sink.jdbc_url) : std::vector<UndoneLetter>();
}

void LetterKeeper::close_undone(const std::vector<UndoneLetter>& letters) {
  const std::lock_guard lock(mutex_);
  LetterIndex& index = *index_at(index_path_, true);
  index.transact([&] {
    for (const UndoneLetter& each : letters) index.set_undone(each.letter, each.table, settings_.sink.jdbc_url, false);
  });
}

void LetterKeeper::retract_fed(const Rejection& rejection) {
  const std::lock_guard lock(mutex_);
  const FedLetter* letter = fed_letter(rejection.partition, rejection.place);
  LetterIndex* index = letter == nullptr || settings_.sink.dry_run ? nullptr : feeding_index(*letter, false);
  if (index == nullptr) return;
  index->transact([&] {
    // In per-table mode the server may have refused only one table's rows.
    std::set<std::string> tables;
    rejection.for_each_row(
        [&](const RejectedRow& row) { tables.insert(row.table != nullptr ? row.table->text() : ""); });
    for (const std::string& table : tables) index->forget_doubt(letter->header.id, table, settings_.sink.jdbc_url);
    if (letter->index == nullptr) return;
    for_each_key(rejection, [&](const RowIdentity&, const KeyChange& own) { index->retract(own.key, letter->stamp); });
  });
}

}  // namespace starsink::pipeline
