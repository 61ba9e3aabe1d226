#include "pipeline/mapping/letter_replay.h"

#include <fmt/format.h>

#include <utility>

#include "base/text.h"
#include "change/change_sink.h"
#include "pipeline/mapping/row_writer.h"
#include "pipeline/state/dead_letter.h"

namespace starsink::pipeline {
namespace {

constexpr size_t kMaxUnrecorded = 4096;

[[noreturn]] void refuse_letter(const std::string& table, std::string_view problem) {
  throw FatalDataError(fmt::format(
      R"(table {}: {}. Then remove the line; or, to load the letter as it stands, remove "id" from its first line)",
      printable(table), problem));
}

}  // namespace

void LetterReplay::open(uint64_t place) {
  if (letter_) return;
  letter_ = job_.letters().open_letter(partition_, place, header_);
  first_place_ = place;
  if (job_.letters().is_in_flight_twice(*letter_)) subtask_.writer.flush();
  if (letter_->index == nullptr) {
    job_.warn_once(R"(a dead letter without an "id" is loaded as it stands, also over newer rows)");
  }
}

LetterReplay::TableChanges& LetterReplay::table_of(const TableMapping& mapping) {
  const Target& target = *mapping.target;
  const std::string name = target.schema().name.text();
  if (const auto known = tables_.find(name); known != tables_.end()) return known->second;
  TableChanges table{RowIdentity(target.schema(), target.sink_settings.merge_condition)};
  job_.letters().use_index(*letter_, [&](LetterIndex& index) {
    table.was_fed = index.was_fed(letter_->header.id, name, job_.settings().sink.jdbc_url);
    table.was_emptied = index.marked_after(name, TableMark::kEmptied, letter_->stamp);
  });
  return tables_.emplace(name, std::move(table)).first->second;
}

std::optional<Change> LetterReplay::remainder(const TableMapping& mapping, const Change& change, uint64_t place) {
  open(place);
  if (letter_->index == nullptr) return change;
  if (!mapping.target->table) {
    bool dropped = false;
    job_.letters().use_index(*letter_, [&](LetterIndex& index) {
      dropped = index.marked_after(mapping.target->name.text(), TableMark::kEmptied, letter_->stamp);
    });
    if (dropped) note_left_out(mapping);
    return dropped ? std::nullopt : std::optional(change);
  }
  TableChanges& table = table_of(mapping);
  std::optional<Change> left;
  if (!table.was_fed && !table.was_emptied) left = table.identity.keyed() ? trim(mapping, table, change) : change;
  if (!left) note_left_out(mapping);
  table.written = table.written || left;
  if (table.unrecorded.size() >= kMaxUnrecorded) record(table);
  return left;
}

void LetterReplay::note_left_out(const TableMapping& mapping) {
  subtask_.skipped_changes.add(1);
  job_.warn_once(
      fmt::format("{}: rows of dead letters are left out, because newer changes have overtaken them or they "
                  "have been fed back before",
                  printable(mapping.target->name.text())));
}

std::optional<Change> LetterReplay::trim(const TableMapping& mapping, TableChanges& table, Change change) {
  const std::string line = dead_letter_line(mapping, change);
  const EventLine event = read_event_line(line);
  const bool partial =
      change.op == Op::kUpdate || (change.after && mapping.target->sink_settings.partial_update == true);
  std::vector<KeyChange> keys;  // The old key, if the change moves its row, and then the row's key.
  const bool has_key = for_each_key_change(
      table.identity, {.text = event.row, .old_key = event.old, .partial = partial}, letter_->stamp,
      [](const Digest&) { return true; }, [&](KeyChange each) { keys.push_back(std::move(each)); });
  if (!has_key) return change;  // Either it is still a bad row, or the server assigns its key.
  table.unrecorded.insert(table.unrecorded.end(), keys.begin(), keys.end());

  const std::string& name = table.identity.table();
  const Newer newer = newer_than_letter(name, keys.back().key);
  if (change.op == Op::kDelete) return newer.any ? std::nullopt : std::optional(change);
  const bool frees_old_key = keys.size() > 1 && !newer_than_letter(name, keys.front().key).any;
  if (keys.size() > 1 && !frees_old_key) change.before = {};
  if (!newer.any) return change;

  const size_t values_left = newer.whole ? 0 : blank_out(mapping, table.identity, newer, change.after, after_);
  if (values_left == 0) {
    return frees_old_key ? std::optional(Change{.op = Op::kDelete, .before = change.before}) : std::nullopt;
  }
  if (newer.moved_away) {
    refuse_letter(name,
                  "a newer change has given this dead letter's row another key, and kept columns that the letter sets. "
                  "Set them by hand");
  }
  // The old image would otherwise lend its values to the columns that are left out.
  if (change.before) blank_out(mapping, table.identity, newer, change.before, before_);
  change.op = Op::kUpdate;
  change.has_unchanged = true;
  return change;
}

LetterReplay::Newer LetterReplay::newer_than_letter(const std::string& table, const Digest& key) {
  Newer newer;
  job_.letters().use_index(*letter_, [&](LetterIndex& index) {
    for (const KeyChange& change : index.changes_after(key, letter_->stamp)) {
      newer.any = true;
      newer.whole = change.kind == KeyChange::Kind::kWhole;
      newer.moved_away = change.kind == KeyChange::Kind::kMovedAway;
      newer.columns += change.columns;
      if (change.kind != KeyChange::Kind::kColumns) return;
    }
    if (!index.watches(letter_->header.id, key) && index.marked_after(table, TableMark::kUnlisted, letter_->stamp)) {
      refuse_letter(
          table,
          "this key was not in the dead letter when it was written, and the table has changed since, so "
          "starsink cannot tell whether the row is out of date. Look at the stored row, to see if it is newer");
    }
  });
  return newer;
}

size_t LetterReplay::blank_out(const TableMapping& mapping, const RowIdentity& identity, const Newer& newer,
                               Image& image, std::vector<Value>& values) {
  values.assign(image.values.begin(), image.values.end());
  image.values = values;
  size_t left = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    const std::string name = mapping.resolve(image.shape->columns[i]).name;
    if (identity.is_key(name)) continue;
    if (lists_column(newer.columns, name)) values[i] = Value();
    if (!is_unchanged(values[i])) ++left;
  }
  return left;
}

bool LetterReplay::truncates(const TableMapping& mapping, uint64_t place) {
  open(place);
  if (letter_->index == nullptr) return true;
  TableChanges& table = table_of(mapping);
  if (table.was_fed || table.was_emptied) return false;
  job_.letters().use_index(*letter_, [&](LetterIndex& index) {
    if (!index.marked_after(table.identity.table(), TableMark::kWritten, letter_->stamp)) return;
    refuse_letter(table.identity.table(),
                  "this dead letter's TRUNCATE would wipe newer rows. Delete the rows from before it by hand");
  });
  return table.truncated = true;
}

void LetterReplay::record(TableChanges& table) {
  const std::vector<KeyChange> changes = std::exchange(table.unrecorded, {});
  if (job_.settings().sink.dry_run) return;
  const std::string& name = table.identity.table();
  job_.letters().use_index(*letter_, [&](LetterIndex& index) {
    // They are kept whether or not a letter watches their keys, since an older one may be given such a key by hand.
    const auto work = [&] {
      for (const KeyChange& change : changes) index.insert(change);
      if (table.written) index.mark(name, TableMark::kWritten, letter_->stamp);
      if (table.truncated) index.mark(name, TableMark::kEmptied, letter_->stamp);
    };
    index.transact(work, /*durable=*/false);
  });
}

Completion LetterReplay::commit(Completion done) {
  for (auto& [name, table] : tables_) record(table);
  tables_.clear();
  header_ = {};
  if (!std::exchange(letter_, std::nullopt)) return done;
  return [&letters = job_.letters(), partition = partition_, place = first_place_,
          then = std::move(done)](const Error* error) {
    letters.close_letter(partition, place);
    if (then) then(error);
  };
}

void LetterReplay::abort() {
  tables_.clear();
  header_ = {};
  if (std::exchange(letter_, std::nullopt)) job_.letters().close_letter(partition_, first_place_);
}

}  // namespace starsink::pipeline
