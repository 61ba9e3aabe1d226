#include "pipeline/mapping/old_image.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <string>

#include "base/text.h"

namespace starsink::pipeline {
namespace {

bool varies_in_transaction(const EncodingPlan::OldValues& old) { return old.last && old.varied_in == old.last_scope; }

/// One change may be that of a DEFAULT, of NOT NULL or of the replica identity.
bool varies_often(const EncodingPlan::OldValues& old) { return std::popcount(old.changes) > 1; }

}  // namespace

void OldImage::study(const Change& change, EncodingPlan& plan, uint64_t scope) {
  for (EncodingPlan::Field& field : plan.fields) {
    const Value value = change.before.values[field.source];
    if (is_unchanged(value)) continue;
    EncodingPlan::OldValues& old = field.old_values;
    const size_t hash = std::hash<std::string_view>()(value.view());
    const bool differs = old.last && old.last != hash;
    if (differs && old.last_scope == scope) old.varied_in = scope;
    old.changes = static_cast<uint8_t>(2 * old.changes + (differs ? 1 : 0));
    old.stayed = old.last == hash;
    old.varied = old.varied || differs;
    old.is_filler = old.is_filler && !differs;
    old.last = hash;
    old.last_scope = scope;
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
         field.old_values.is_filler || shows_default(change_, field) ||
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

bool OldImage::is_proved_whole() const {
  return std::ranges::any_of(plan_.fields, [&](const EncodingPlan::Field& field) {
    return field.column >= plan_.key_size && !plan_.key.is_source_key(field.column) &&
           varies_in_transaction(field.old_values);
  });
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
  const EncodingPlan::OldValues& old = field.old_values;
  if (plan_.key.is_source_key(differing.column)) return Difference::kCertain;
  if (varies_in_transaction(old))
    return varies_often(old) && !may_be_filler(differing) ? Difference::kCertain : Difference::kLikely;
  if (!varies_often(old)) {
    if (may_be_filler(differing)) return Difference::kNone;
    if (old.stayed || looks_padded) return Difference::kUnlikely;
  }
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
