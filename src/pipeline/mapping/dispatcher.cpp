#include "pipeline/mapping/dispatcher.h"

#include <atomic>
#include <memory>
#include <utility>

#include "base/text.h"
#include "change/change_sink.h"
#include "pipeline/mapping/row_writer.h"
#include "pipeline/schema/creation.h"
#include "pipeline/schema/evolution.h"

namespace starsink::pipeline {
namespace {

/// Whether the old image can hold values that the new one left out.
bool draws_on_old_image(const Change& change) { return change.has_unchanged || change.absent_unchanged; }

std::atomic<uint64_t> last_dispatcher_id = 0;

}  // namespace

Dispatcher::Dispatcher(Subtask& subtask, const ChangeTraits& traits, OnBadRow on_bad_row)
    : subtask_(subtask),
      job_(subtask.job()),
      traits_(traits),
      on_bad_row_(std::move(on_bad_row)),
      id_(++last_dispatcher_id) {}

bool Dispatcher::is_row_at_fault(const Error& error) const {
  subtask_.writer().throw_if_failed();
  return is_bad_row(error);
}

std::vector<TableName> Dispatcher::targets(const SourceTable& table) const {
  if (!traits_.from_dead_letters) return job_.router().targets(TableName{table.database, table.name});
  // A database's name has no dot, though a table's may.
  const size_t dot = table.id.find('.');
  if (dot == std::string::npos) return job_.router().targets(table.id);
  return {{table.id.substr(0, dot), table.id.substr(dot + 1)}};
}

Dispatcher::ShapeRoute& Dispatcher::route(const Shape& shape) {
  auto routed = std::make_shared<ShapeRoute>();
  routed->targets = targets(shape.table);
  routed->plans.resize(routed->targets.size() * job_.settings().sink.parallelism);
  if (traits_.ordered && traits_.from_database && !routed->targets.empty())
    routed->history = &histories_[shape.table.id];
  routed->history_owner = id_;
  shape.memo = routed;
  return *routed;
}

TableMapping Dispatcher::map_table(const SourceTable& source, const TableName& target) const {
  return {subtask_, traits_, source, subtask_.target(target)};
}

bool Dispatcher::can_delete(const Shape& shape) {
  try {
    for (const TableName& name : routed(shape).targets) {
      const TableMapping mapping = map_table(shape.table, name);
      if (!mapping.target->table) return false;
      const EncodingPlan plan = EncodingPlan::make(mapping, shape);
      if (plan.key_size == 0) return false;
      for (size_t column = 0; column < plan.key_size; ++column) {
        if (plan.field_for(column) == nullptr) return false;
      }
    }
    return true;
  } catch (const Error& error) {
    subtask_.writer().throw_if_failed();
    if (error.kind() != ErrorKind::kConfig) throw;
    return false;  // The routes lead nowhere that this pipeline may write to.
  }
}

void Dispatcher::write(const Change& change, const Tags& tags) {
  ShapeRoute& route = routed(change.shape());
  if (route.history != nullptr && change.after &&
      (change.all_columns ? route.recorded_whole : route.recorded) != route.history->version()) {
    follow_shape(change, route);
  }
  for (size_t target = 0; target < route.targets.size(); ++target) {
    try {
      write_to(change, target, tags);
    } catch (const Error& error) {
      if (!is_row_at_fault(error)) throw;
      const bool names_table = dynamic_cast<const RefusedByWriter*>(&error) != nullptr;
      const std::string reason =
          (names_table ? "" : "table " + printable(route.targets[target].text()) + ": ") + error.what();
      if (!on_bad_row_) throw Error(ErrorKind::kBadData, reason);
      on_bad_row_(reason, dead_letter_line(map_table(change.shape().table, route.targets[target]), change), tags.place);
    }
  }
}

bool Dispatcher::try_upsert(const Shape& shape, std::string_view json, const Tags& tags) {
  auto* route = static_cast<ShapeRoute*>(shape.memo.get());
  if (route == nullptr || route->targets.size() != 1 || traits_.from_database) return false;
  const Table* table = route->plans[subtask_.index()].verbatim_table(subtask_.writer(), shape);
  return table != nullptr && subtask_.writer().try_upsert(*table, json, tags);
}

void Dispatcher::follow_shape(const Change& change, ShapeRoute& routed) {
  const Shape& shape = *change.after.shape;
  const SchemaDrift drift = routed.history->compare(shape, change.all_columns, traits_.repeats);
  if (!drift.retyped.empty() || !drift.dropped.empty()) {
    for (const TableName& name : routed.targets) {
      const TableMapping mapping = map_table(shape.table, name);
      if (!mapping.target->table) continue;
      // New columns come first, so that a table is never left with its key alone.
      if (!drift.dropped.empty()) Evolution(mapping).fit_columns(change.after);
      Evolution(mapping).follow(drift, shape);
    }
  }
  routed.history->record(shape, change.all_columns, false);
  (change.all_columns ? routed.recorded_whole : routed.recorded) = routed.history->version();
}

void Dispatcher::write_to(const Change& change, size_t target, const Tags& tags) {
  try {
    write_planned(change, target, tags);
  } catch (const Error& error) {
    if (!change.after || !is_row_at_fault(error)) throw;
    const TableMapping mapping = map_table(change.shape().table, routed(change.shape()).targets[target]);
    if (!mapping.target->table) throw;
    if (subtask_.refresh(*mapping.target)) return write_to(change, target, tags);
    if (!Evolution(mapping).widen_for(change.after)) throw;
    write_planned(change, target, tags);
  }
}

void Dispatcher::write_planned(const Change& change, size_t target, const Tags& tags) {
  EncodingPlan* after = plan_of(change.after, target);
  EncodingPlan* before = plan_of(change.before, target);
  const bool planned = (after == nullptr || after->serves(change.after, true)) &&
                       (before == nullptr || before->serves(change.before, draws_on_old_image(change)));
  if (!planned && !make_plans(change, target)) return;
  RowWriter(subtask_, change, after, before).write(traits_, routed(change.shape()).history, tags);
  subtask_.note_values(*(after != nullptr ? after : before)->target);
}

EncodingPlan* Dispatcher::plan_of(const Image& image, size_t target) {
  if (!image) return nullptr;
  ShapeRoute& route = routed(*image.shape);
  return &route.plans[subtask_.index() * route.targets.size() + target];
}

bool Dispatcher::make_plans(const Change& change, size_t target) {
  const TableMapping mapping = map_table(change.shape().table, routed(change.shape()).targets[target]);
  if (!mapping.target->table) create_target(mapping, change);
  if (!mapping.target->table) return false;
  if (!traits_.from_dead_letters) job_.note_mapping(mapping.source, mapping.target->name);

  // Both images change the target before either is planned. They may share a shape, and so a plan; the new one wins.
  std::vector<size_t> waiting_after;
  std::vector<size_t> waiting_before;
  if (change.after) waiting_after = Evolution(mapping).fit_columns(change.after);
  if (change.before && draws_on_old_image(change)) waiting_before = Evolution(mapping).fit_columns(change.before);
  const auto plan = [&](const Image& image, bool evolved, std::vector<size_t>& waiting) {
    if (!image) return;
    EncodingPlan& made = *plan_of(image, target) = EncodingPlan::make(mapping, *image.shape);
    made.evolved = evolved;
    made.waiting = std::move(waiting);
  };
  plan(change.before, draws_on_old_image(change), waiting_before);
  plan(change.after, true, waiting_after);
  return true;
}

void Dispatcher::truncate(const SourceTable& table, const Tags& tags) {
  for (const TableName& name : targets(table)) {
    const TableMapping mapping = map_table(table, name);
    if (mapping.target->table) Evolution(mapping).truncate(tags);
  }
}

void Dispatcher::alter(const Ddl& ddl) {
  observe(ddl);
  for (const TableName& name : targets(ddl.table)) {
    const TableMapping mapping = map_table(ddl.table, name);
    if (mapping.target->table) {
      Evolution(mapping).follow(ddl);
    } else if (ddl.kind == Ddl::Kind::kCreateTable) {
      create_target(mapping, ddl);
    }
  }
}

void Dispatcher::observe(const Change& change) {
  ShapeRoute& route = routed(change.shape());
  if (route.history == nullptr || !change.after) return;
  uint64_t& skipped = change.all_columns ? route.skipped_whole : route.skipped;
  if (skipped == route.history->version()) return;
  for (const TableName& name : route.targets) job_.note_mapping(change.shape().table, name);
  route.history->record(*change.after.shape, change.all_columns, true);
  skipped = route.history->version();
}

void Dispatcher::observe(const Ddl& ddl) {
  using Kind = Ddl::Kind;
  const std::vector<TableName> names = targets(ddl.table);
  if (traits_.ordered && !names.empty()) histories_[ddl.table.id].record(ddl);
  for (const TableName& name : names) {
    if (ddl.kind == Kind::kRenameColumn) job_.note_rename(name, ddl.name, ddl.new_name);
    if (ddl.kind == Kind::kAddColumn) job_.note_rename(name, ddl.columns.at(0).name, {});
  }
}

}  // namespace starsink::pipeline
