#include "pipeline/schema/stale_values.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "pipeline/schema/conversions.h"
#include "pipeline/schema/origin.h"
#include "pipeline/schema/statement_stop.h"
#include "pipeline/values/type_mapping.h"

namespace starsink::pipeline {
namespace {

constexpr size_t kMaxStaleNotes = 16;

/// Whether a created column shows the source's type, to compare with one that DDL names. A DECIMAL of the greatest
/// precision may stand for one of unknown scale, and a connector may send any type but a small integer as text.
bool shows_source_type(const ColumnType& type, const SourceType& now) {
  if (is_character(type.kind)) return now.kind == SourceKind::kInteger && now.sign != Sign::kUnsigned;
  if (type.kind == TypeKind::kDateTime) return now.kind == SourceKind::kDate;
  return type.kind == TypeKind::kDecimal && type.length < ColumnType::kMaxDecimalDigits;
}

}  // namespace

bool StaleValues::guards(const std::string& name) const {
  return behavior_ == Behavior::kFollow && allows(ChangeType::kAlterColumnType) && find(name) != nullptr &&
         target_.includes(name) && !target_.source_types.contains(to_lower(name));
}

void StaleValues::check_statement(const SourceColumn& column, const std::optional<SourceType>& was, uint64_t stamp) {
  check_earlier_conversions();
  // The target may hold later, wider values by the time that a statement is read again.
  const TableOrigin& origin = origin_of(mapping_);
  if (!column.type.declared() || find(column.name) == nullptr ||
      std::ranges::count(origin.retypings, stamp, &Retyping::stamp) > 0)
    return;
  const auto before = was ? was : recorded_type(column);
  const auto now = precision_of(column.type);
  const auto earlier = before ? precision_of(*before) : std::nullopt;
  // All that a client has sent before the statement is in the target, whose values show what a smaller scale changes.
  const bool values_decide = mapping_.traits.repeats && !mapping_.traits.ordered && now && earlier &&
                             now->kind == TypeKind::kDecimal && earlier->kind == TypeKind::kDecimal;
  if (before && !values_decide) check_conversion(column, *before, true);

  // In a file, the statement may be older than a table that starsink created, which then has no record of it.
  const bool may_come_alone = mapping_.traits.repeats || !origin.created;
  const bool may_narrow =
      now && (earlier && earlier->kind == now->kind ? earlier->scale > now->scale || earlier->length > now->length
                                                    : may_come_alone);
  if (may_narrow) check_stored_values(column.name, *now);
  const bool may_be_checked = now && mirrors_source() && (may_narrow || may_come_alone);
  if (!may_be_checked && !(mapping_.traits.repeats && origin.created) && !is_skipped(mapping_)) return;

  const Retyping retyping{to_lower(column.name), values::target_type(column.type, false).sql(), stamp};
  update_record(mapping_, [&](TableRecord& stored) {
    auto& retypings = stored.origin.retypings;
    if (std::ranges::count(retypings, retyping) > 0) return;
    if (retypings.size() >= kMaxStaleNotes) retypings.erase(retypings.begin());
    retypings.push_back(retyping);
  });
}

void StaleValues::check_stored_values(const std::string& name, const ColumnType& precision) {
  // By default MySQL refuses to cut text, so longer text is rather that of a row which this source table does not have.
  const bool is_text = is_character(precision.kind);
  if (!guards(name) || (is_text && (target_.ignores_deletes() || has_other_sources()))) return;
  finish_changes();
  const auto found = subtask_.writer.has_finer_value(*target_.table, target_.schema().find(name).value(), precision);
  if (!found.value_or(!is_text)) return;
  refuse(
      about_column("has narrowed", name) +
          (found ? ", and the target has values that the source has now rounded or cut"
                 : ", or may have, and the account lacks SELECT to look for values that this has rounded"),
      "Give the stored rows the source's values with UPDATE, or empty the target and load it from a new snapshot. If "
      "an earlier run has passed this statement, the values are later ones, so take it out of the input");
}

std::optional<SourceType> StaleValues::recorded_type(const SourceColumn& column) const {
  const TableOrigin& origin = origin_of(mapping_);
  if (!mapping_.traits.repeats || !guards(column.name) || !origin.created || origin.sources.size() > 1 ||
      target_.keeps_type(column.name) || values::is_inferred(*find(column.name))) {
    return std::nullopt;
  }
  // The target's column never narrows, so the last statement knows better.
  ColumnType type = find(column.name)->type;
  for (const Retyping& earlier : origin.retypings) {
    if (equals_ignoring_case(earlier.column, column.name)) type = values::parse_column_type(earlier.type);
  }
  if (!shows_source_type(type, column.type)) return std::nullopt;
  return type_behind(type, values::target_type(column.type, false));
}

void StaleValues::check_conversion(const SourceColumn& column, const SourceType& was, bool stated) {
  if (!guards(column.name)) return;
  const auto change = rewriting_change(was, column.type, stated);
  if (!change || !may_hold_values(column.name)) return;
  if (!is_skipped(mapping_)) note(column.name, kConverted);
  refuse_conversion(*change, column.name);
}

void StaleValues::check_earlier_conversions() {
  for (const auto& [name, cause] : NamePairs(origin_of(mapping_).stale)) {
    if (cause != kConverted || !mapping_.traits.repeats) continue;
    if (guards(name) && holds_values(name)) refuse_conversion("has converted the values of", name);
    forget(name);
  }
}

void StaleValues::refuse_conversion(const std::string& change, const std::string& name) {
  refuse(about_column(change, name) + ", and the stream does not carry the new values of the stored rows",
         "With starsink stopped, drop the target, and then load it again from a new snapshot" +
             how_to_keep_values(mapping_));
}

void StaleValues::note_lost_statements() {
  update_record(mapping_, [](TableRecord& stored) { stored.origin.stale.emplace(kAnyColumn, kSwapped); });
}

void StaleValues::check_not_in_doubt(const std::string& name) {
  const NamePairs::value_type lost(kAnyColumn, kSwapped);
  // Another subtask may have read the statements.
  const bool is_in_doubt =
      mapping_.traits.parse_alter != nullptr && mirrors_source() &&
      (origin_of(mapping_).stale.contains(lost) || subtask_.stored_record(target_).origin.stale.contains(lost));
  if (is_in_doubt && may_hold_values()) {
    refuse(about_column("has a new", name) +
               " after an online schema change whose statements are not known, so nothing says what value the stored "
               "rows have there",
           "Add the column to the target yourself, with the DEFAULT that the source gave them, or with none if they "
           "have NULL, and start again");
  }
}

void StaleValues::note_unfilled(const std::string& name) {
  if (mapping_.traits.repeats && mapping_.traits.ordered && mapping_.traits.from_database && mirrors_source() &&
      may_hold_values()) {
    note(name, kUnfilled);
  }
}

void StaleValues::check_addition(const SourceColumn& column) {
  const Backfill& backfill = column.backfill;
  const bool fills = backfill.unknown || (!backfill.json.empty() && backfill.json != "null");
  if (fills && mirrors_source() && find(column.name) != nullptr) {
    // Another subtask may have added the column.
    target_.record.origin.stale = subtask_.stored_record(target_).origin.stale;
    if (is_noted(column.name, kUnfilled)) {
      refuse(fmt::format("gave its rows a value in the new column '{}', but a later row has come before this "
                         "statement, so the stored rows have NULL there",
                         printable(column.name)),
             fmt::format("Give them the value with UPDATE, or have the source send them again, and delete the word "
                         "'stale={},{}' from the target's comment",
                         printable(to_lower(column.name)), kUnfilled));
    }
  }
  if (find(column.name) == nullptr || is_noted(column.name, kUnfilled)) forget(column.name);
}

bool StaleValues::is_readded(const std::string& name, uint64_t place) const {
  const ColumnStep* last = lineage_.last_step_of(name);
  if (!mapping_.traits.repeats || last == nullptr || !last->kept) return false;
  return is_noted(name, kReadded) || (last->partition == mapping_.partition && place > last->place);
}

void StaleValues::forget(const std::string& name) {
  const std::string column = to_lower(name);
  const auto erase = [&](TableOrigin& origin) {
    return std::erase_if(origin.stale, [&](const auto& entry) { return entry.first == column; }) +
           std::erase_if(origin.retypings, [&](const Retyping& retyping) { return retyping.column == column; });
  };
  TableOrigin known = origin_of(mapping_);
  if (erase(known) > 0) update_record(mapping_, [&](TableRecord& stored) { erase(stored.origin); });
}

bool StaleValues::is_noted(const std::string& name, std::string_view cause) const {
  return origin_of(mapping_).stale.contains({to_lower(name), std::string(cause)});
}

void StaleValues::note(const std::string& name, std::string_view cause) {
  // A file is read again with its earlier rows, and a refused request must leave nothing behind.
  if (!mapping_.traits.repeats || !mapping_.traits.ordered) return;
  update_record(mapping_, [&](TableRecord& stored) {
    NamePairs& stale = stored.origin.stale;
    const auto spare = std::ranges::find(stale, kUnfilled, &NamePairs::value_type::second);
    if (stale.size() >= kMaxStaleNotes && spare != stale.end()) stale.erase(spare);
    stale.emplace(to_lower(name), cause);
  });
}

}  // namespace starsink::pipeline
