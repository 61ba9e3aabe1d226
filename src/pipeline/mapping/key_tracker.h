#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "change/change_sink.h"
#include "pipeline/mapping/encoding_plan.h"
#include "pipeline/mapping/key_slots.h"

namespace starsink::pipeline {

/// A change that has been encoded for a keyed target.
struct KeyedChange {
  const Change& change;
  ChangePlans plans;
  Cells old_key;             ///< Empty unless the change is a delete or gives the row another key.
  Cells row;                 ///< Empty in a delete. It starts with the whole key.
  bool partial = false;      ///< `row` leaves columns unchanged.
  bool borrows_key = false;  ///< The old image lacks a key column, which is taken to be as in `row`.
  const Tags& tags;

  [[nodiscard]] EncodingPlan& plan() const { return change.after ? *plans.after : *plans.before; }
};

/// Two source rows have one key. That may show only at a later change to another table, so it parks none.
class RivalRows : public FatalDataError {
 public:
  using FatalDataError::FatalDataError;
};

/// Follows the rows of one partition from key to key. Within a source transaction, a row can take a key before its
/// holder has left it, as in `UPDATE t SET id = id + 1`. The holder's change must then not remove the newcomer.
class KeyTracker {
 public:
  /// `traits` must outlive the tracker.
  KeyTracker(Subtask& subtask, const ChangeTraits& traits) : subtask_(subtask), traits_(traits), slots_(subtask) {}

  /// Whether the change must go through `write`. If not, the caller writes it.
  bool wants(const Change& change, const EncodingPlan& plan, bool changes_key) {
    if (suspended_) return false;
    if (!slots_.in_transaction()) start_transaction(change.transaction);
    if (slots_.follows(*plan.target) ||
        ((changes_key || (traits_.from_database && !plan.key.enforced)) && needs(change, plan, changes_key)))
      return true;
    slots_.skip(*plan.target);
    if (change.op == Op::kDelete) plan.target->keys.removed_at = subtask_.keys.clock;
    return false;
  }
  /// Whether an upsert may go straight to the writer.
  bool lets_pass(Target& target) {
    if (!slots_.in_transaction()) start_transaction(0);
    if (slots_.follows(target) || target.keys.is_padded) return false;
    slots_.skip(target);
    return true;
  }
  /// Writes the change. `write_plainly` does that where no other row is in the way. Throws kBadData if it is not clear
  /// which row is meant.
  void write(const KeyedChange& keyed, const std::function<void()>& write_plainly);

  /// Call when DDL changes the target's source table, or when the open transaction empties the target.
  void forget(Target& target, bool emptied) {
    if (!slots_.in_transaction()) start_transaction(source_id_);
    if (emptied) note_removal(target);
    slots_.forget(target, emptied);
  }
  /// Call when the target gets none of the open transaction, which may have left it in the middle of a swap.
  void abandon(Target& target) { slots_.forget(target, /*emptied=*/false); }
  /// While this is set, changes are not followed. It is for those that an earlier run has stored.
  void suspend(bool suspended) { suspended_ = suspended; }
  /// Call when a row of the open transaction is rejected.
  void reject() { rejected_ = true; }
  /// Call before the transaction ends. Throws FatalDataError if it leaves two source rows with one key of a target.
  void commit(bool autocommit) {
    if (slots_.in_transaction() || rejected_) end_transaction(autocommit);
  }
  /// Call when the open transaction, if there is one, is dropped.
  void abort();
  /// Call when no more changes will come. Throws FatalDataError if two source rows are left with one key.
  void finish() { end_scope(); }

 private:
  void start_transaction(uint64_t id);
  void end_transaction(bool autocommit);
  [[nodiscard]] bool needs(const Change& change, const EncodingPlan& plan, bool changes_key) const;
  bool can_defer(const KeyedChange& keyed);
  void note_removal(const Target& target);
  void end_scope();
  void drop_scope();
  void check_rivals();

  Subtask& subtask_;
  const ChangeTraits& traits_;
  KeySlots slots_;
  uint64_t source_id_ = 0;            ///< The scope's `Change::transaction`.
  std::optional<uint64_t> first_id_;  ///< That of the first scope, which an earlier run may have begun.
  bool changes_keys_ = false;         ///< The last change may be a part of a statement that changes keys.
  const Target* deleted_ = nullptr;   ///< Set if the last change was a delete that may start a key change.
  bool deleted_again_ = false;        ///< That delete repeated an earlier one.
  bool rejected_ = false;
  bool suspended_ = false;
  bool has_rivals_ = false;                     ///< Two source rows have had one key in this scope.
  bool inserted_rival_ = false;                 ///< In the open transaction, one of them was inserted.
  std::map<const Target*, KeyFit> rival_fits_;  ///< For the targets that have had rivals.
  std::set<const Target*> queried_;             ///< The targets in which updates have been looked up.
};

}  // namespace starsink::pipeline
