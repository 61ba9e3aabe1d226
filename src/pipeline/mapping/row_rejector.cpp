#include "pipeline/mapping/row_rejector.h"

#include <utility>

#include "base/stable_hash.h"
#include "base/text.h"
#include "pipeline/mapping/change_writer.h"
#include "pipeline/mapping/row_writer.h"

namespace starsink::pipeline {

void RowRejector::reject(const Change& change, const TableName& target, const Error& error, const Tags& tags) {
  const bool names_table = dynamic_cast<const RefusedByWriter*>(&error) != nullptr;
  const std::string reason = (names_table ? "" : "table " + printable(target.text()) + ": ") + error.what();
  if (!dead_letters_) {
    Error refusal(ErrorKind::kBadData, reason);
    refusal.set_table(target.text());
    throw Error(refusal);
  }
  keys_.reject();
  rejects_all_ = job_.settings().pipeline.dead_letter_scope == config::DeadLetterScope::kTransaction;
  const TableMapping mapping = routes_.map(change.shape().table, target);
  if (mapping.target->table) job_.letters().note_schema(mapping.target->name, mapping.target->schema());
  if (replay_) replay_->open(tags.place);
  note_logged(change, tags.place);
  const std::string line = dead_letter_line(mapping, change);
  writer_.reject(options_.describe(tags.place) + ": " + reason, line, tags);
}

void RowRejector::try_held(const Change& change, const ShapeRoute& route, size_t target, const Tags& tags) {
  held_place_ = tags.place;
  const TableName& table = route.targets[target];
  HeldTable& held = held_tables_[table.database][table.table];
  if (held.name.empty()) {
    held.name = writer_.ignores_name_case() ? to_lower(table.text()) : table.text();
    job_.letters().note_held(options_.partition, table);
  }
  if (std::exchange(held.transaction, transaction_) != transaction_) passed_by_.push_back(&held);
  try_row(change, route, target, tags, [&](const Error& error) {
    has_bad_held_row_ = true;
    reject(change, table, error, tags);
  });
}

void RowRejector::try_resent(const Change& change, const ShapeRoute& route, size_t target, uint64_t place) {
  if (!dead_letters_ || job_.settings().pipeline.dead_letter_scope == config::DeadLetterScope::kRow) return;
  if (bad_resent_row_ || !change.after || change.has_unchanged) return;
  const Partition scratch = writer_.partition("(resent rows)");
  writer_.allow_duplicates(scratch);
  try_row(change, route, target, {.partition = scratch, .place = place}, [&](const Error& error) {
    note_logged(change, place);
    bad_resent_row_ = {
        options_.describe(place) + ": the rest of this transaction came before, and was set aside: " + error.what(),
        place};
  });
  writer_.abort_transaction(scratch);
}

bool RowRejector::commit(Partition partition, const std::optional<Position>& position) {
  const bool repeats_letter = held_place_ && position && job_.letters().repeats_letter(options_.partition, *position);
  if (repeats_letter)
    writer_.reject(LetterKeeper::kSetAsideBefore, "", {.partition = partition, .place = *held_place_});
  if (held_place_ && position && !replay_ && (repeats_letter || rejects_all_)) {
    LetterKeeper::PassedBy passed{.has_bad_row = has_bad_held_row_};
    for (const HeldTable* table : passed_by_) passed.tables.push_back(table->name);
    job_.letters().note_passed(options_.partition, position->offset, std::move(passed));
  }
  forget_held_rows();
  const auto resent = std::exchange(bad_resent_row_, std::nullopt);
  if (std::exchange(has_new_rows_, false) && resent) {
    writer_.reject(resent->reason, "", {.partition = partition, .place = resent->place});
    rejects_all_ = true;
  }
  return std::exchange(rejects_all_, false);
}

void RowRejector::forget_held_rows() {
  held_place_.reset();
  passed_by_.clear();
  has_bad_held_row_ = false;
  ++transaction_;
}

void RowRejector::abort() {
  forget_held_rows();
  bad_resent_row_.reset();
  has_new_rows_ = rejects_all_ = false;
}

void RowRejector::try_row(const Change& change, const ShapeRoute& route, size_t target, const Tags& tags,
                          const std::function<void(const Error&)>& if_bad) {
  const bool was_trial = std::exchange(options_.traits.trial, true);
  keys_.suspend(true);
  try {
    write_or_widen(routes_, keys_, change, route, target, tags);
  } catch (const DdlNeeded&) {  // NOLINT(bugprone-empty-catch): a later statement has changed the table.
  } catch (const Error& error) {
    if (is_row_at_fault(writer_, error)) if_bad(error);
  }
  keys_.suspend(false);
  options_.traits.trial = was_trial;
}

void RowRejector::note_logged(const Change& bad, uint64_t place) {
  if (bad.logged == nullptr) return;
  uint64_t hash = stable_hash(bad.shape().server);
  for (const std::string_view part : {bad.logged->position, bad.logged->row, bad.logged->time})
    hash = stable_hash(part, hash);
  job_.letters().note_logged(options_.partition, place, hash);
}

}  // namespace starsink::pipeline
