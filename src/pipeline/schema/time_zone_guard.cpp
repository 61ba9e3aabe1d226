#include "pipeline/schema/time_zone_guard.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "base/job_fault.h"
#include "base/text.h"
#include "base/time_zone.h"
#include "pipeline/schema/origin.h"

namespace starsink::pipeline {
namespace {

/// Whether two zones agree now and in half a year, as two spellings of one zone do.
bool is_same_zone(const std::string& name, const cctz::time_zone& zone) {
  const auto other = load_time_zone(name);
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  const auto agree_at = [&](auto moment) { return other->lookup(moment).offset == zone.lookup(moment).offset; };
  return other && agree_at(now) && agree_at(now + std::chrono::days(182));
}

/// The target's columns that may get instants from rows of this shape.
std::vector<size_t> instant_columns(const TableMapping& mapping, const Shape& shape) {
  const TableSchema& schema = mapping.target->schema();
  std::vector<size_t> columns;
  for (const SourceColumn& original : shape.columns) {
    const SourceColumn column = mapping.resolve(original);
    const auto index = mapping.target->find_column(column.name);
    if (!index) continue;
    const bool may_be_instant = !column.type.declared() && is_temporal(schema.columns[*index].type.kind);
    if (column.type.kind == SourceKind::kInstant || may_be_instant) columns.push_back(*index);
  }
  return columns;
}

/// Whether the table has this row already, with the same instants, which shows that it is in the same zone.
bool has_same_row(const TableMapping& mapping, const std::vector<size_t>& instants, std::span<const Cell> row) {
  const TableSchema& schema = mapping.target->schema();
  std::vector<Cell> equal;
  bool has_instant = false;
  for (const Cell& cell : row) {
    const bool is_instant = std::ranges::count(instants, cell.column) > 0 && !is_blank(cell.value);
    if (is_instant || schema.columns[cell.column].key) equal.push_back(cell);
    has_instant = has_instant || is_instant;
  }
  return has_instant && mapping.subtask.writer.has_row(*mapping.target->table, equal).value_or(false);
}

}  // namespace

void check_time_zone(const TableMapping& mapping, const Image& image, std::span<const Cell> row) {
  Subtask& subtask = mapping.subtask;
  const Target& target = *mapping.target;
  const std::string& zone = subtask.job.settings().sink.time_zone;
  const std::string recorded = origin_of(mapping).zone;
  if (recorded.empty() ? mapping.policy().time_zone_set || !mapping.traits.from_database
                       : is_same_zone(recorded, subtask.encoding.zone)) {
    return;
  }

  const std::vector<size_t> instants = instant_columns(mapping, *image.shape);
  subtask.writer.flush();  // A column may be waiting to be added.
  const auto filled = std::ranges::find_if(
      instants, [&](size_t column) { return subtask.writer.has_row(*target.table, {}, column).value_or(true); });
  // Another subtask records the zone before it stores its first instant.
  const bool is_safe = filled == instants.end() || subtask.stored_record(target).origin.zone == zone ||
                       (recorded.empty() && (subtask.writer.resumed() || has_same_row(mapping, instants, row)));
  if (is_safe) {
    update_record(mapping, [&](TableRecord& stored) { stored.origin.zone = zone; });
    return;
  }
  const std::string table = printable(target.name.text());
  const std::string column = printable(target.schema().columns[*filled].name);
  if (recorded.empty()) {
    throw JobFault(
        Error(ErrorKind::kConfig,
              fmt::format("{}: column '{}' already holds times, and nothing says in which time zone. Set "
                          "pipeline.local-time-zone to that zone: Flink uses its host's, and starsink used UTC",
                          table, column)));
  }
  throw JobFault(
      Error(ErrorKind::kConfig,
            fmt::format("{0}: column '{1}' holds times in the zone {2}, and this job would add times in {3}. Set "
                        "pipeline.local-time-zone to {2}; or convert the stored times, and change zone={2} in the "
                        "table's comment",
                        table, column, printable(recorded), printable(zone))));
}

}  // namespace starsink::pipeline
