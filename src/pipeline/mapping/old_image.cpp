#include "pipeline/mapping/old_image.h"

#include <algorithm>
#include <functional>
#include <string>

#include "base/text.h"

namespace starsink::pipeline {

void OldImage::study(const Change& change, EncodingPlan& plan) {
  for (EncodingPlan::Field& field : plan.fields) {
    const Value value = change.before.values[field.source];
    if (field.old_values.varied || is_unchanged(value)) continue;
    const size_t hash = std::hash<std::string_view>()(value.view());
    if (field.old_values.count++ == 0) field.old_values.first = hash;
    field.old_values.varied = field.old_values.first != hash;
  }
}

bool OldImage::shows_default(const Change& change, const EncodingPlan::Field& field) {
  const std::string& json = change.before.shape->columns[field.source].backfill.json;
  return !json.empty() && json == change.before.values[field.source].view();
}

OldImage::OldImage(Subtask& subtask, const ChangeTraits& traits, const Change& change, EncodingPlan& plan)
    : traits_(traits),
      change_(change),
      plan_(plan),
      placeholder_(subtask.job.settings().source.formats.debezium_unavailable_value) {
  const values::EncoderState counts = subtask.encoding;
  std::string buffer;
  for (const EncodingPlan::Field& field : plan.fields) {
    const Value value = change.before.values[field.source];
    try {
      if (!is_unchanged(value)) values_.add(field.column, field.encode(value, buffer));
    } catch (const Error&) {
      // An old value that the column cannot hold was never stored, so there is nothing to compare it with.
    }
  }
  subtask.encoding = counts;  // These values are not stored.
}

bool OldImage::may_be_filler(const Cell& cell) const {
  if (!traits_.pads_old_rows || plan_.key.is_source_key(cell.column)) return false;
  const std::string_view json = cell.value.view();
  const EncodingPlan::Field& field = *plan_.field_for(cell.column);
  const auto& fallback = change_.before.shape->columns[field.source].default_value;
  return looks_like_filler(json) || (!placeholder_.empty() && contains(json, placeholder_)) ||
         (field.old_values.is_filler && !field.old_values.varied) || shows_default(change_, field) ||
         (fallback && same_value(plan_.target->schema().columns[cell.column].type, json, json_string(*fallback)));
}

std::vector<Cell> OldImage::telling() const {
  std::vector<Cell> cells = values_.cells();
  std::erase_if(cells, [&](const Cell& cell) { return may_be_filler(cell); });
  return cells;
}

bool OldImage::tells_more_than_key() const {
  return std::ranges::any_of(telling(), [&](const Cell& cell) { return cell.column >= plan_.key_size; });
}

std::vector<Cell> OldImage::differences(const PackedRow& row) const {
  const std::vector<Cell> other = row.cells();
  std::vector<Cell> cells = values_.cells();
  std::erase_if(cells, [&](const Cell& cell) {
    const std::string_view value = value_in(other, cell.column);
    return value.empty() || same_value(plan_.target->schema().columns[cell.column].type, value, cell.value.view());
  });
  return cells;
}

OldImage::Difference OldImage::weigh(const Cell& differing, bool looks_padded) const {
  if (!traits_.pads_old_rows) {
    // Where the log has no old value, the image shows the new one.
    const bool is_minimal = traits_.from_database && change_.absent_unchanged && !traits_.omits_only_large_values;
    return is_minimal ? Difference::kUnlikely : Difference::kCertain;
  }
  const EncodingPlan::Field& field = *plan_.field_for(differing.column);
  if (may_be_filler(differing)) return field.old_values.varied ? Difference::kLikely : Difference::kNone;
  if (field.old_values.varied) return Difference::kCertain;
  if (field.old_values.count > 1 || looks_padded) return Difference::kUnlikely;
  const SourceColumn& column = change_.before.shape->columns[field.source];
  return column.type.declared() && !column.default_value ? Difference::kLikely : Difference::kUnknown;
}

OldImage::Difference OldImage::compare(const PackedRow& row) const {
  Difference most = Difference::kNone;
  const std::vector<Cell> cells = differences(row);
  // If the image has filler where the row has a value, its other values may be DEFAULTs that no schema has shown.
  const bool looks_padded = std::ranges::any_of(cells, [&](const Cell& cell) { return may_be_filler(cell); });
  for (const Cell& cell : cells) most = std::max(most, weigh(cell, looks_padded));
  return most;
}

bool OldImage::repeats(const PackedRow& row) const {
  const std::vector<Cell> own = values_.cells();
  const auto is_given = [&](const Cell& cell) { return !value_in(own, cell.column).empty(); };
  return std::ranges::all_of(row.cells(), is_given) && differences(row).empty();
}

void OldImage::learn_filler(const PackedRow& row) const {
  for (const Cell& cell : differences(row)) {
    std::ranges::find(plan_.fields, cell.column, &EncodingPlan::Field::column)->old_values.is_filler = true;
  }
}

}  // namespace starsink::pipeline
