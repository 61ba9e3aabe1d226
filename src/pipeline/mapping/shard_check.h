#pragma once

#include "base/text.h"
#include "pipeline/mapping/encoding_plan.h"

namespace starsink::pipeline {

/// Throws kConfig if another source table writes to the target, or did in an earlier run, and the two could overwrite
/// each other's rows. Otherwise records the source in the target's origin. Call it if `needs_shard_check` says so.
void check_shard(const TableMapping& mapping, const Change& change, EncodingPlan& plan);

/// Whether the change shows anything about its shard that the plan has not seen.
bool shows_new_shard(const Change& change, const EncodingPlan& plan, const ChangeTraits& traits);

inline bool needs_shard_check(const Change& change, const EncodingPlan& plan, const ChangeTraits& traits) {
  return plan.checks_shard && shows_new_shard(change, plan, traits);
}

/// Throws kConfig if the change's `server_id` wrote to the table while another did. One that takes over from another,
/// as in a failover, passes. Call it if `needs_overlap_check` says so.
void check_overlap(const TableMapping& mapping, const Change& change, EncodingPlan& plan);

inline bool needs_overlap_check(const Change& change, const EncodingPlan& plan) {
  return change.logged != nullptr && plan.next_overlap_check &&
         parse_number<uint64_t>(change.logged->time).value_or(0) >= *plan.next_overlap_check;
}

}  // namespace starsink::pipeline
