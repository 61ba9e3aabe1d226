#include "pipeline/mapping/key_tracker.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "change/change_sink.h"
#include "pipeline/mapping/key_handover.h"
#include "pipeline/mapping/key_proof.h"

namespace starsink::pipeline {

bool KeyTracker::needs(const Change& change, const EncodingPlan& plan, bool changes_key) const {
  const KeyFit& key = plan.key;
  if (!key.owner_sources.empty()) return true;
  if (plan.target->ignores_deletes()) return false;
  if (changes_key) return traits_.from_database || change.before.values.size() >= plan.key_size;
  if (key.unstable_column) return true;
  if (key.lacks_old_rows && !change.before) return may_hide_key_change(plan);
  return key.unknown || change.op != Op::kUpsert;
}

void KeyTracker::write(const KeyedChange& keyed, const std::function<void()>& write_plainly) {
  EncodingPlan& plan = keyed.plan();
  if (keyed.change.op == Op::kUpdate) plan.key.lacks_old_rows = traits_.pads_old_rows && !keyed.change.before;
  if (can_defer(keyed)) {
    write_plainly();
    slots_.defer(plan.target, keyed.row, plan.key_size, keyed.change.op == Op::kInsert);
    deleted_ = nullptr;
    changes_keys_ = false;
    return;
  }
  if (!keyed.old_key.empty()) note_removal(*plan.target);
  const bool follows_delete = deleted_ == plan.target.get() && keyed.change.op == Op::kInsert;
  KeyHandover handover(subtask_, traits_, slots_, keyed);
  const bool may_resume = traits_.repeats && source_id_ != 0 && source_id_ == first_id_;
  handover.write({follows_delete, follows_delete && deleted_again_, may_resume}, write_plainly);
  if (plan.key.queried_updates > 0) queried_.insert(plan.target.get());

  const bool starts_key_change = traits_.pads_old_rows && keyed.change.op == Op::kDelete;
  deleted_ = starts_key_change ? plan.target.get() : nullptr;
  deleted_again_ = handover.is_repeat();
  const bool moves = !keyed.old_key.empty() && !keyed.row.empty();
  changes_keys_ = traits_.from_database && !plan.key.enforced && (moves || starts_key_change || follows_delete);
  if (plan.key.may_collide()) subtask_.keys.has_owners = true;
  if (!handover.has_rivals()) return;
  has_rivals_ = true;
  inserted_rival_ = inserted_rival_ || (!moves && !follows_delete);
  rival_fits_.try_emplace(plan.target.get(), plan.key);
}

/// Whether no other row can be in the change's way, and only its own source transaction may ask about it.
bool KeyTracker::can_defer(const KeyedChange& keyed) {
  // Rows that are recorded at once also serve later transactions, which spares a small table its queries.
  constexpr uint64_t kRowsRecordedAtOnce = 1000;
  const EncodingPlan& plan = keyed.plan();
  Target& target = *plan.target;
  if (!keyed.old_key.empty() || keyed.partial || keyed.borrows_key || slots_.follows(target)) return false;
  if (plan.key.may_collide()) return false;
  const bool is_update = keyed.change.op == Op::kUpdate;
  if ((plan.key.lacks_old_rows || (is_update && !keyed.change.before)) && may_hide_key_change(plan)) return false;
  if (is_update && slots_.has_deferred_insert(target)) return false;
  return ++target.keys.plain_rows > kRowsRecordedAtOnce;
}

void KeyTracker::note_removal(const Target& target) {
  // If an update of the removed row came again, its query would find nothing, and stop the run.
  if (target.table && queried_.contains(&target)) subtask_.writer.keep_position(*target.table);
}

void KeyTracker::start_transaction(uint64_t id) {
  if (id != source_id_) end_scope();
  source_id_ = id;
  if (!first_id_) first_id_ = id;
  changes_keys_ = false;
  slots_.touch();
}

void KeyTracker::end_transaction(bool autocommit) {
  if (rejected_) return drop_scope();
  // A stream that marks no transactions commits each record, although the rest of its statement may follow.
  const bool goes_on = autocommit && (source_id_ != 0 || changes_keys_);
  if (has_rivals_ && (!goes_on || source_id_ == 0 || inserted_rival_)) check_rivals();
  inserted_rival_ = false;
  slots_.end_transaction();
  if (!goes_on) end_scope();
}

void KeyTracker::abort() {
  if (slots_.in_transaction() || rejected_) drop_scope();
}

void KeyTracker::drop_scope() {
  slots_.distrust();
  slots_.end_transaction();
  has_rivals_ = inserted_rival_ = rejected_ = false;
  end_scope();
}

void KeyTracker::end_scope() {
  if (std::exchange(has_rivals_, false)) check_rivals();
  slots_.end_scope();
  deleted_ = nullptr;
}

void KeyTracker::check_rivals() {
  const auto found = slots_.find_rivals();
  if (!found) {
    has_rivals_ = false;
    return rival_fits_.clear();
  }
  const Target& target = *found->first;
  std::vector<std::string> values;
  for (const Cell& cell : found->second.values.cells()) {
    if (target.schema().columns[cell.column].key) values.emplace_back(cell.value.view());
  }
  const KeyFit& fit = rival_fits_[&target];
  record_intruder(subtask_, traits_, found->first, fit, found->second.values.cells());
  const std::string source_key = fit.source_key.empty() ? "" : key_text(fit.source_key);
  throw RivalRows(fmt::format(
      "table {} has the key {}, and two rows of the source, which has {}, have the same value there{}{}. {}. Or, to "
      "keep only the later row, give the target's key as the table's `source-key` under `tables`",
      printable(target.name.text()), key_text(target.schema()), source_key.empty() ? "no key" : "the key " + source_key,
      subtask_.job.settings().sink.sanitize_error_log ? "" : ", " + key_text(values),
      slots_.in_transaction() ? "" : "; the later one has replaced the other, which must be loaded again",
      rebuild_advice(target, source_key.empty() ? "on columns that tell the rows apart" : source_key)));
}

}  // namespace starsink::pipeline
