#include "pipeline/mapping/partition_routes.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "base/keyless.h"
#include "base/text.h"
#include "change/shadow_names.h"
#include "config/listed_tables.h"
#include "pipeline/state/bad_names.h"

namespace starsink::pipeline {
namespace {

std::atomic<uint64_t> last_routes_id = 0;

}  // namespace

bool is_keyless_for(const TableMapping& mapping, const Shape& shape) {
  const auto is_left_to_server = [&](const Column& column) {
    const auto fills_it = [&](const SourceColumn& source) {
      return equals_ignoring_case(mapping.resolve(source).name, column.name);
    };
    return is_server_filled_key(column) && std::ranges::none_of(shape.columns, fills_it);
  };
  const TableSchema& schema = mapping.target->schema();
  return accumulates(schema) || std::ranges::any_of(schema.columns, is_left_to_server);
}

PartitionRoutes::PartitionRoutes(Subtask& subtask, const ChangeSinkOptions& options)
    : subtask_(subtask), options_(options), id_(++last_routes_id) {}

std::vector<TableName> PartitionRoutes::targets_of(const SourceTable& table) const {
  if (!options_.traits.from_dead_letters) {
    std::vector<TableName> targets =
        subtask_.job.router().targets(TableName{table.database, table.name}, table.catalog);
    if (targets.empty() || options_.traits.parse_alter == nullptr || !is_tool_table(table.name) || is_listed(table))
      return targets;
    note_left_out(table);
    return {};
  }
  // A dead letter names its target. The name of a database has no dot, but that of a table may.
  const size_t dot = table.id.find('.');
  if (dot == std::string::npos) return subtask_.job.router().targets(table.id);
  return {{table.id.substr(0, dot), table.id.substr(dot + 1)}};
}

bool PartitionRoutes::is_listed(const SourceTable& table) const {
  return config::lists_table(subtask_.job.settings(), table.id);
}

void PartitionRoutes::note_left_out(const SourceTable& table) const {
  subtask_.job.warn_once(
      fmt::format("{} belongs to an online schema change, so it is not loaded. To load it, give its "
                  "exact name in source.tables",
                  printable(table.id)));
}

ShapeRoute& PartitionRoutes::make_route(const Shape& shape) {
  auto route = std::make_shared<ShapeRoute>();
  route->targets = targets_of(shape.table);
  route->plans.resize(route->targets.size() * subtask_.job.settings().sink.parallelism);
  if (options_.traits.ordered && options_.traits.from_database && !route->targets.empty()) {
    route->history = &history(shape.table);
  }
  route->history_owner = id_;
  route->may_be_shadow = options_.traits.parse_alter != nullptr && !route->targets.empty() &&
                         !shadowed_tables(shape.table.name).empty() && !is_listed(shape.table);
  shape.memo = route;
  return *route;
}

TableMapping PartitionRoutes::map(const SourceTable& source, const TableName& target) const {
  auto found = subtask_.target(target);
  subtask_.job.excluded_columns().extend(*found);
  return {subtask_, options_.traits, source, std::move(found), options_.partition};
}

bool PartitionRoutes::leads_to(const Shape& shape, const TableName& table) {
  const auto is_table = [&](const TableName& target) { return equals_ignoring_case(target.text(), table.text()); };
  return std::ranges::any_of(of(shape).targets, is_table);
}

bool PartitionRoutes::can_delete(const Shape& shape) {
  try {
    for (const TableName& name : of(shape).targets) {
      const TableMapping mapping = map(shape.table, name);
      if (!mapping.target->table) return false;
      const EncodingPlan plan = EncodingPlan::make(mapping, shape);
      if (plan.key_size == 0) return false;
      for (size_t column = 0; column < plan.key_size; ++column) {
        if (plan.field_for(column) == nullptr) return false;
      }
    }
    return true;
  } catch (const Error& error) {
    subtask_.writer.throw_if_failed();
    if (error.kind() != ErrorKind::kConfig && dynamic_cast<const BadName*>(&error) == nullptr) throw;
    return false;  // The routes name no table that this pipeline may write to.
  }
}

std::vector<std::string> PartitionRoutes::target_columns(const SourceTable& table) const {
  std::vector<std::string> names;
  const std::vector<TableName> targets = targets_of(table);
  if (targets.empty()) return names;
  if (const auto target = subtask_.target(targets.front()); target->table) {
    for (const Column& column : target->schema().columns) {
      if (!column.generated) names.push_back(column.name);
    }
  }
  return names;
}

}  // namespace starsink::pipeline
