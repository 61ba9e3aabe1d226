#include "pipeline/mapping/dispatcher.h"

#include <memory>

#include "base/text.h"
#include "pipeline/mapping/row_writer.h"
#include "pipeline/schema/creation.h"
#include "pipeline/schema/evolution.h"

namespace starsink::pipeline {
namespace {

/// Whether the old image can hold values that the new one left out.
bool draws_on_old_image(const Change& change) { return change.has_unchanged || change.absent_unchanged; }

/// Whether the error is the row's own fault. Throws the subtask's failure, if that is what the writer reported.
bool is_bad_row(const Subtask& subtask, const Error& error) {
  subtask.writer().throw_if_failed();
  return error.kind() == ErrorKind::kBadData && dynamic_cast<const Halt*>(&error) == nullptr;
}

std::string naming_table(const TableName& table, std::string_view message) {
  const std::string name = printable(table.text());
  const bool named = message.starts_with(name) || message.starts_with("table " + name);
  return named ? std::string(message) : "table " + name + ": " + std::string(message);
}

}  // namespace

std::vector<TableName> Dispatcher::targets(const SourceTable& table) const {
  if (!traits_.from_dead_letters) return job_.router().targets(TableName{table.database, table.name});
  // A database's name has no dot, though a table's may.
  const size_t dot = table.id.find('.');
  if (dot == std::string::npos) return job_.router().targets(table.id);
  return {{table.id.substr(0, dot), table.id.substr(dot + 1)}};
}

Dispatcher::Routed& Dispatcher::route(const Shape& shape) {
  auto routed = std::make_shared<Routed>();
  routed->targets = targets(shape.table);
  routed->plans.resize(routed->targets.size() * job_.settings().sink.parallelism);
  if (ordered_ && traits_.from_database && !routed->targets.empty()) routed->history = &histories_[shape.table.id];
  shape.memo = routed;
  return *routed;
}

TableMapping Dispatcher::mapping(Subtask& subtask, const SourceTable& source, const TableName& target) const {
  return {subtask, traits_, source, subtask.target(target)};
}

bool Dispatcher::can_delete(Subtask& subtask, const Shape& shape) {
  try {
    for (const TableName& name : routed(shape).targets) {
      const TableMapping way = mapping(subtask, shape.table, name);
      if (!way.target->table) return false;
      const Plan plan = Plan::make(way, shape);
      if (plan.key_size == 0) return false;
      for (size_t column = 0; column < plan.key_size; ++column) {
        if (plan.field_for(column) == nullptr) return false;
      }
    }
    return true;
  } catch (const Error& error) {
    subtask.writer().throw_if_failed();
    if (error.kind() != ErrorKind::kConfig) throw;
    return false;  // The routes lead nowhere that this pipeline may write to.
  }
}

void Dispatcher::write(Subtask& subtask, const Change& change, const Tags& tags) {
  Routed& route = routed(change.shape());
  if (route.history != nullptr && change.after &&
      (change.all_columns ? route.recorded_whole : route.recorded) != route.history->version()) {
    follow_shape(subtask, change, route);
  }
  for (size_t target = 0; target < route.targets.size(); ++target) {
    try {
      write_to(subtask, change, target, tags);
    } catch (const Error& error) {
      if (!is_bad_row(subtask, error)) throw;
      const std::string reason = naming_table(route.targets[target], error.what());
      if (!bad_row_) throw Error(ErrorKind::kBadData, reason);
      bad_row_(reason, dead_letter_line(mapping(subtask, change.shape().table, route.targets[target]), change));
    }
  }
}

bool Dispatcher::write_unread(Subtask& subtask, const Shape& shape, std::string_view text, const Tags& tags) {
  auto* route = static_cast<Routed*>(shape.memo.get());
  if (route == nullptr || route->targets.size() != 1 || traits_.from_database) return false;
  const Table* table = route->plans[subtask.index()].verbatim_table(subtask.writer(), shape);
  return table != nullptr && subtask.writer().try_upsert(*table, text, tags);
}

void Dispatcher::follow_shape(Subtask& subtask, const Change& change, Routed& routed) {
  const Shape& shape = *change.after.shape;
  const Drift drift = routed.history->compare(shape, change.all_columns, traits_.repeats);
  if (!drift.retyped.empty() || !drift.dropped.empty()) {
    for (const TableName& name : routed.targets) {
      const TableMapping way = mapping(subtask, shape.table, name);
      if (!way.target->table) continue;
      // New columns come first, so that a table is never left with its key alone.
      if (!drift.dropped.empty()) Evolution(way).fit_columns(change.after);
      Evolution(way).follow(drift, shape);
    }
  }
  routed.history->record(shape, change.all_columns, false);
  (change.all_columns ? routed.recorded_whole : routed.recorded) = routed.history->version();
}

void Dispatcher::write_to(Subtask& subtask, const Change& change, size_t target, const Tags& tags) {
  try {
    write_planned(subtask, change, target, tags);
  } catch (const Error& error) {
    if (!change.after || !is_bad_row(subtask, error)) throw;
    const TableMapping way = mapping(subtask, change.shape().table, routed(change.shape()).targets[target]);
    if (!way.target->table) throw;
    if (subtask.refresh(*way.target)) return write_to(subtask, change, target, tags);
    if (!Evolution(way).widen_for(change.after)) throw;
    write_planned(subtask, change, target, tags);
  }
}

void Dispatcher::write_planned(Subtask& subtask, const Change& change, size_t target, const Tags& tags) {
  Plan* after = plan_of(subtask, change.after, target);
  Plan* before = plan_of(subtask, change.before, target);
  const bool planned = (after == nullptr || after->serves(change.after, true)) &&
                       (before == nullptr || before->serves(change.before, draws_on_old_image(change)));
  if (!planned && !make_plans(subtask, change, target)) return;
  RowWriter(subtask, change, after, before).write(traits_, routed(change.shape()).history, tags);
  subtask.note_values(*(after != nullptr ? after : before)->target);
}

Plan* Dispatcher::plan_of(Subtask& subtask, const Image& image, size_t target) {
  if (!image) return nullptr;
  Routed& route = routed(*image.shape);
  return &route.plans[subtask.index() * route.targets.size() + target];
}

bool Dispatcher::make_plans(Subtask& subtask, const Change& change, size_t target) {
  const TableMapping way = mapping(subtask, change.shape().table, routed(change.shape()).targets[target]);
  if (!way.target->table) create_target(way, change);
  if (!way.target->table) return false;
  if (!traits_.from_dead_letters) job_.note_feed(way.source, way.target->name);

  // Both images change the target before either is planned. They may share a shape, and so a plan; the new one wins.
  std::vector<size_t> waiting_after;
  std::vector<size_t> waiting_before;
  if (change.after) waiting_after = Evolution(way).fit_columns(change.after);
  if (change.before && draws_on_old_image(change)) waiting_before = Evolution(way).fit_columns(change.before);
  const auto plan = [&](const Image& image, bool evolved, std::vector<size_t>& waiting) {
    if (!image) return;
    Plan& made = *plan_of(subtask, image, target) = Plan::make(way, *image.shape);
    made.evolved = evolved;
    made.waiting = std::move(waiting);
  };
  plan(change.before, draws_on_old_image(change), waiting_before);
  plan(change.after, true, waiting_after);
  return true;
}

void Dispatcher::truncate(Subtask& subtask, const SourceTable& table, const Tags& tags) {
  for (const TableName& name : targets(table)) {
    const TableMapping way = mapping(subtask, table, name);
    if (way.target->table) Evolution(way).truncate(tags);
  }
}

void Dispatcher::alter(Subtask& subtask, const Ddl& ddl) {
  skip(ddl);
  for (const TableName& name : targets(ddl.table)) {
    const TableMapping way = mapping(subtask, ddl.table, name);
    if (way.target->table) {
      Evolution(way).follow(ddl);
    } else if (ddl.kind == Ddl::Kind::kCreateTable) {
      create_target(way, ddl);
    }
  }
}

void Dispatcher::skip(const Change& change) {
  Routed& route = routed(change.shape());
  if (route.history == nullptr || !change.after) return;
  uint64_t& skipped = change.all_columns ? route.skipped_whole : route.skipped;
  if (skipped == route.history->version()) return;
  for (const TableName& name : route.targets) job_.note_feed(change.shape().table, name);
  route.history->record(*change.after.shape, change.all_columns, true);
  skipped = route.history->version();
}

void Dispatcher::skip(const Ddl& ddl) {
  using Kind = Ddl::Kind;
  const std::vector<TableName> names = targets(ddl.table);
  if (ordered_ && !names.empty()) histories_[ddl.table.id].record(ddl);
  for (const TableName& name : names) {
    if (ddl.kind == Kind::kRenameColumn) job_.note_rename(name, ddl.name, ddl.new_name);
    if (ddl.kind == Kind::kAddColumn) job_.note_rename(name, ddl.columns.at(0).name, {});
  }
}

}  // namespace starsink::pipeline
