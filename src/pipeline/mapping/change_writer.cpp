#include "pipeline/mapping/change_writer.h"

#include "base/assertion.h"
#include "pipeline/mapping/row_writer.h"
#include "pipeline/mapping/shard_check.h"
#include "pipeline/schema/backfill_check.h"
#include "pipeline/schema/creation.h"
#include "pipeline/schema/dating.h"
#include "pipeline/schema/evolution.h"
#include "pipeline/schema/inference.h"
#include "pipeline/schema/time_zone_guard.h"

namespace starsink::pipeline {
namespace {

EncodingPlan* plan_of(PartitionRoutes& routes, const Image& image, size_t target) {
  if (!image) return nullptr;
  ShapeRoute& route = routes.of(*image.shape);
  STARSINK_DEBUG_ASSERT(target < route.targets.size());  // Both images of a change belong to one table.
  return &route.plans[routes.subtask().index * route.targets.size() + target];
}

void write_to(PartitionRoutes& routes, KeyTracker& keys, const Change& change, const ShapeRoute& route, size_t target,
              const Tags& tags) {
  Subtask& subtask = routes.subtask();
  const ChangePlans plans{plan_of(routes, change.after, target), plan_of(routes, change.before, target)};
  if (!plans.are_current(change)) [[unlikely]] {
    const TableMapping mapping = routes.map(change.shape().table, route.targets[target]);
    prepare_target(mapping, change, tags.place);
    if (!mapping.target->table) create_target(mapping, change);
    if (!mapping.target->table) return;  // A delete with only a key does not create its table.
    Dating(mapping).date(change, tags.place);
    if (!routes.traits().from_dead_letters) subtask.job.note_mapping(mapping.source, mapping.target->name);
    if (change.after && !routes.traits().from_database && !routes.traits().from_dead_letters)
      Evolution(mapping).follow_header(change);
    plans.remake(mapping, change);
    mapping.target->written = true;
  }
  const uint64_t instants = subtask.encoding.instants;
  const uint64_t respelled = subtask.encoding.respelled;
  EncodingPlan& plan = plans.after != nullptr ? *plans.after : *plans.before;
  if (needs_shard_check(change, plan, routes.traits())) [[unlikely]]
    check_shard(routes.map(change.shape().table, route.targets[target]), change, plan);
  if (needs_overlap_check(change, plan)) [[unlikely]]
    check_overlap(routes.map(change.shape().table, route.targets[target]), change, plan);
  if (!plan.target->record.origin.assumed.empty()) [[unlikely]]
    BackfillCheck(routes.map(change.shape().table, route.targets[target])).check(change);
  write_row(subtask, keys, change, plans, routes.traits(), route.history, tags);
  if (subtask.encoding.respelled != respelled) [[unlikely]]
    record_respelled_columns(routes.map(change.shape().table, route.targets[target]));
  if (subtask.encoding.instants != instants && change.after && !plans.after->target->zone_checked) [[unlikely]] {
    check_time_zone(routes.map(change.shape().table, route.targets[target]), change.after, subtask.row.cells);
    plans.after->target->zone_checked = true;
  }
}

}  // namespace

void write_or_widen(PartitionRoutes& routes, KeyTracker& keys, const Change& change, const ShapeRoute& route,
                    size_t target, const Tags& tags) {
  try {
    write_to(routes, keys, change, route, target, tags);
  } catch (const Error& error) {
    Subtask& subtask = routes.subtask();
    if (!change.after || !is_row_at_fault(subtask.writer, error)) throw;
    const TableMapping mapping = routes.map(change.shape().table, route.targets[target]);
    if (!mapping.target->table) throw;
    if (subtask.refresh(*mapping.target)) return write_or_widen(routes, keys, change, route, target, tags);
    Dating(mapping).date(change, tags.place);
    if (!Evolution(mapping).widen_for(change.after)) throw;
    write_to(routes, keys, change, route, target, tags);
  }
}

bool is_row_at_fault(Writer& writer, const Error& error) {
  writer.throw_if_failed();
  return is_bad_row(error);
}

}  // namespace starsink::pipeline
