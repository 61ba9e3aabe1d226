#pragma once

#include "pipeline/mapping/key_slots.h"
#include "pipeline/mapping/old_image.h"

// Checks that a change is aimed at the right row, where the source may not have given the row's old key. These
// functions throw kBadData if it may not be.

namespace starsink::pipeline {

/// Whether an update of this plan's shape may change the target's key without having an old image.
bool may_hide_key_change(const EncodingPlan& plan);

/// For such an update. `row` starts with the cells of `slot`'s key.
void demand_updated_row(KeySlots& slots, const Target& target, const KeySlot& slot, Cells row, size_t key_size);

/// For a change whose old key, `key`, may hold filler or values of the new row. Returns false if the row that the image
/// describes has `new_key` already, so that the old key must be left alone. `new_key` is empty in a delete.
bool confirm_old_key(KeySlots& slots, const std::shared_ptr<Target>& target, const OldImage& image, Cells key,
                     Cells new_key);

/// Notes in the target's record that the run stops at `row`, which has the key of another. The next run may start after
/// that other row, and must stop again.
void record_intruder(Subtask& subtask, const ChangeTraits& traits, const std::shared_ptr<Target>& target,
                     const KeyFit& fit, Cells row);

/// If an earlier run stopped at this row, and the other one is still stored, puts that into the slot.
void recall_holder(Subtask& subtask, const ChangeTraits& traits, KeySlots& slots, const EncodingPlan& plan,
                   KeySlot& slot, Cells row, uint64_t owner);

}  // namespace starsink::pipeline
