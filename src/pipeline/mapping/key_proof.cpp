#include "pipeline/mapping/key_proof.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/json_cursor.h"
#include "base/stable_hash.h"
#include "pipeline/schema/origin.h"

namespace starsink::pipeline {
namespace {

/// A source's key usually comes first in its rows. If the target's does, this many lookups are taken to confirm it.
constexpr size_t kUpdatesToConfirmKey = 100;

enum class Occupant { kNone, kOther, kWanted };

/// Finds out whether a row has the key, and whether it has these values.
Occupant occupant_of(KeySlots& slots, const Target& target, const KeySlot& slot, Cells key, Cells values) {
  const auto is_wanted = [&](const PackedRow& row) { return agrees(target.schema(), row, values); };
  if (std::ranges::any_of(slot.rows, is_wanted, &KnownRow::values)) return Occupant::kWanted;
  if (slot.former) return is_wanted(slot.former->values) ? Occupant::kWanted : Occupant::kOther;
  if (!slot.complete) {
    // Most rows were stored long ago, and are found without waiting for a commit.
    if (const auto row = slots.peek(target, key); row && is_wanted(*row)) return Occupant::kWanted;
    if (const auto row = slots.look_up(target, key)) return is_wanted(*row) ? Occupant::kWanted : Occupant::kOther;
  }
  return slot.rows.empty() ? Occupant::kNone : Occupant::kOther;
}

/// The cells by which a query can find a row.
std::vector<Cell> searchable(const TableSchema& schema, Cells cells) {
  std::vector<Cell> result;
  for (const Cell& cell : cells) {
    const Column& column = schema.columns[cell.column];
    if (is_set(cell.value.view()) && reads_back_exactly(column.type) && !column.input_only) result.push_back(cell);
  }
  return result;
}

[[noreturn]] void throw_unproven_key(const Target& target, std::string_view problem) {
  throw Error(
      ErrorKind::kBadData,
      fmt::format("{0}. Have the source send whole old rows (in PostgreSQL, REPLICA IDENTITY FULL), or key the "
                  "target as the source is; if the source's key is {1} too, give it as the table's `source-key` "
                  "under `tables`",
                  problem, key_text(target.schema())));
}

/// The cells by which the row is known in the source and in the target.
std::vector<Cell> identifying(const Target& target, const KeyFit& fit, Cells row) {
  std::vector<Cell> cells(row.begin(), row.end());
  std::erase_if(cells, [&](const Cell& cell) {
    return !fit.source_key.empty() && !fit.is_source_key(cell.column) && !target.schema().columns[cell.column].key;
  });
  std::ranges::sort(cells, {}, &Cell::column);
  return cells;
}

uint64_t intruder_hash(Cells cells) {
  uint64_t hash = 0;
  for (const Cell& cell : cells) hash = stable_hash(cell.value.view(), hash);
  return hash;
}

void store_intruder(Subtask& subtask, const ChangeTraits& traits, const std::shared_ptr<Target>& target,
                    uint64_t hash) {
  // A request that is only tried out is refused all the same, and may come again.
  ChangeTraits in_earnest = traits;
  in_earnest.trial = false;
  const SourceTable no_source;
  update_record({subtask, in_earnest, no_source, target, {}},
                [&](TableRecord& record) { record.origin.intruder = hash; });
}

}  // namespace

bool may_hide_key_change(const EncodingPlan& plan) {
  if (!plan.key.unknown) return false;
  bool is_logged = true;
  bool comes_first = true;
  for (size_t column = 0; column < plan.key_size; ++column) {
    const EncodingPlan::Field* field = plan.field_for(column);
    if (field == nullptr) return true;
    // Filler never varies, so a column that has varied in old images is one whose changes the source logs.
    is_logged = is_logged && field->old_values.varied;
    comes_first = comes_first && field->source < plan.key_size;
  }
  return !is_logged && !(comes_first && plan.key.queried_updates >= kUpdatesToConfirmKey);
}

void demand_updated_row(KeySlots& slots, const Target& target, const KeySlot& slot, Cells row, size_t key_size) {
  const TableSchema& schema = target.schema();
  if (occupant_of(slots, target, slot, row.first(key_size), {}) != Occupant::kNone) return;
  // A row under another key would have the same key in the source, and so at least one of these values.
  const std::vector<Cell> values = searchable(schema, row.subspan(key_size == 1 ? 1 : 0));
  const auto shares_value = [&](const PackedRow& other) {
    const std::vector<Cell> cells = other.cells();
    return std::ranges::any_of(values, [&](const Cell& cell) {
      const std::string_view value = value_in(cells, cell.column);
      return !value.empty() && same_value(schema.columns[cell.column].type, value, cell.value.view());
    });
  };
  if (values.empty() ||
      !(slots.may_have_written(target, shares_value) || slots.look_up(target, values, Writer::Match::kAny)))
    return;
  throw_unproven_key(target,
                     "no stored row has the key of this update, which has neither the old row nor the source's key, so "
                     "it may have changed the key of another row");
}

bool confirm_old_key(KeySlots& slots, const std::shared_ptr<Target>& target, const OldImage& image, Cells key,
                     Cells new_key) {
  const std::vector<Cell> values = searchable(target->schema(), image.telling());
  if (values.empty()) return true;
  const Occupant occupant = occupant_of(slots, *target, slots.load(target, key), key, values);
  if (occupant == Occupant::kWanted) return true;
  if (!new_key.empty() &&
      occupant_of(slots, *target, slots.load(target, new_key), new_key, values) == Occupant::kWanted)
    return false;
  const auto is_meant = [&](const PackedRow& row) { return agrees(target->schema(), row, values); };
  if (occupant == Occupant::kNone && !slots.may_have_written(*target, is_meant) && !slots.look_up(*target, values))
    return true;
  const std::vector<Cell> given = image.values().cells();
  if (std::ranges::any_of(key, [&](const Cell& cell) { return value_in(given, cell.column).empty(); })) {
    throw Error(ErrorKind::kBadData,
                fmt::format("the update seems to change the key {}, but its old row lacks that. Add the old key to the "
                            "record's old row, or skip the record with pipeline.dead-letter and mend the row by hand. "
                            "For later changes, set REPLICA IDENTITY FULL or DEFAULT",
                            key_text(target->schema())));
  }
  throw_unproven_key(*target,
                     "the row under the old key is not the one that the old image describes, so the source seems not "
                     "to have logged that key");
}

void record_intruder(Subtask& subtask, const ChangeTraits& traits, const std::shared_ptr<Target>& target,
                     const KeyFit& fit, Cells row) {
  store_intruder(subtask, traits, target, intruder_hash(identifying(*target, fit, row)));
}

void recall_holder(Subtask& subtask, const ChangeTraits& traits, KeySlots& slots, const EncodingPlan& plan,
                   KeySlot& slot, Cells row, uint64_t owner) {
  const Target& target = *plan.target;
  const std::vector<Cell> cells = identifying(target, plan.key, row);
  if (intruder_hash(cells) != target.record.origin.intruder || !slot.rows.empty() || slot.former) return;
  auto stored = slot.complete ? std::nullopt : slots.look_up(target, row.first(plan.key_size));
  if (!stored || agrees(target.schema(), *stored, cells)) return store_intruder(subtask, traits, plan.target, 0);
  slot.rows.push_back({.values = std::move(*stored), .owner = owner == 0 ? 0 : ~owner});
  slot.complete = true;
}

}  // namespace starsink::pipeline
