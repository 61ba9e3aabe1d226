#include "pipeline/mapping/key_fit.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/text.h"
#include "change/change_sink.h"
#include "pipeline/mapping/encoding_plan.h"
#include "pipeline/mapping/known_row.h"
#include "pipeline/schema/origin.h"

namespace starsink::pipeline {
namespace {

/// Whether `primary-key` names just the row's first column, which is how pipeline files state the source's key for
/// records that lack it.
bool names_first_column(const Target& target, const Shape& shape) {
  const auto& key = target.settings.primary_key;
  return key.size() == 1 && equals_ignoring_case(key.front(), shape.columns.front().name) &&
         equals_ignoring_case(key.front(), target.schema().columns.front().name);
}

[[noreturn]] void throw_key_mismatch(const TableMapping& mapping, const std::vector<std::string>& source_key) {
  const Target& target = *mapping.target;
  const std::string own = key_text(target.schema());
  const std::string problem =
      fmt::format("table {} has the key {}, but source table {} has {}, so different rows could replace each other",
                  printable(target.name.text()), own, printable(mapping.source.full_id()),
                  source_key.empty() ? "no key" : "the key " + key_text(source_key));
  const std::string statement = fmt::format(
      "no two source rows have the same {}, give those columns as the table's "
      "`source-key` under `tables`",
      own);
  if (source_key.empty()) throw FatalDataError(fmt::format("{}. If {}", problem, statement));
  throw FatalDataError(
      fmt::format("{}. {}. Or, if {}", problem, rebuild_advice(target, key_text(source_key)), statement));
}

/// Stops if the target's key lacks a part of the source's, unless somebody has chosen it for being unique by itself.
void check_other_key(const TableMapping& mapping, const KeyFit& fit, bool is_part_of_source_key) {
  const Target& target = *mapping.target;
  const bool outgrown = target.keys.held_source_key;
  const bool wrong = target.settings.primary_key.empty()
                         ? outgrown || is_part_of_source_key || origin_of(mapping).created
                         : outgrown && !fit.source_key.empty();
  if (wrong) throw_key_mismatch(mapping, fit.source_key);
}

}  // namespace

KeyFit KeyFit::make(const TableMapping& mapping, const Shape& shape, const EncodingPlan& plan) {
  Target& target = *mapping.target;
  KeyFit fit;
  for (size_t column = 0; column < plan.key_size && !mapping.traits.from_database; ++column) {
    const EncodingPlan::Field* field = plan.field_for(column);
    if (field != nullptr && !field->is_declared && is_integer(target.schema().columns[column].type.kind))
      fit.untyped_integers.push_back(column);
  }
  const bool configured = !target.settings.source_key.empty() && !mapping.traits.from_dead_letters;
  if (!configured && !shape.key) {
    fit.unknown = mapping.traits.from_database && !names_first_column(target, shape);
    return fit;
  }
  fit.source_key = configured ? target.settings.source_key : *shape.key;
  std::vector<size_t> sources;
  for (const std::string& name : fit.source_key) {
    const auto same = [&](const SourceColumn& column) { return equals_ignoring_case(column.name, name); };
    const auto source = std::ranges::find_if(shape.columns, same);
    if (source != shape.columns.end()) sources.push_back(static_cast<size_t>(source - shape.columns.begin()));
    const auto column = target.schema().find(mapping.resolve({.name = name}).name);
    if (column) fit.source_key_columns.push_back(*column);
  }
  std::vector<size_t> added;
  bool has_whole_key = plan.key_size > 0;
  for (size_t column = 0; column < plan.key_size; ++column) {
    if (!fit.is_source_key(column)) added.push_back(column);
    has_whole_key = has_whole_key && plan.field_for(column) != nullptr;
  }
  if (!added.empty()) fit.unstable_column = added.front();
  if (!has_whole_key) return fit;  // Writing the row reports what it lacks.

  if (!fit.source_key.empty() && plan.key_size - added.size() == fit.source_key.size()) {
    target.keys.held_source_key = true;
    fit.enforced = !configured && !mapping.traits.pads_old_rows;
    fit.added_columns = std::move(added);
    return fit;
  }
  if (!configured) check_other_key(mapping, fit, added.empty());
  fit.inserts_are_distinct = fit.source_key.empty() && !mapping.traits.repeats;
  // A deleted row that stays is replaced by the next one with its key.
  if (sources.size() == fit.source_key.size() && !target.ignores_deletes()) fit.owner_sources = std::move(sources);
  return fit;
}

uint64_t KeyFit::owner_of(const Image& image) const {
  if (owner_sources.empty()) return 0;
  std::string text;
  std::string json;
  for (const size_t source : owner_sources) {
    if (is_blank(image.values[source])) return 0;
    json.clear();
    image.values[source].append_json(json);
    const bool is_number = !json.starts_with('"') || image.shape->columns[source].type.kind == SourceKind::kDecimal;
    append_comparable(text, {is_number ? TypeKind::kDecimal : TypeKind::kVarchar}, json);
    text += '\xfe';
  }
  return std::max<uint64_t>(std::hash<std::string>()(text), 1);
}

bool KeyFit::is_source_key(size_t column) const { return std::ranges::count(source_key_columns, column) > 0; }

std::string key_text(const std::vector<std::string>& names) { return '(' + printable(join(names, ", ")) + ')'; }

std::string key_text(const TableSchema& schema) {
  std::vector<std::string> names;
  for (const Column& column : schema.columns) {
    if (column.key) names.push_back(column.name);
  }
  return key_text(names);
}

std::string rebuild_advice(const Target& target, const std::string& key) {
  // The new table's counter would not pass over copied numbers, and would issue them again.
  const bool has_numbers = std::ranges::any_of(target.schema().columns, &Column::auto_increment);
  // A keyless table has a position, which does not pass to another table by itself.
  const std::string reset =
      target.schema().keyed()
          ? ""
          : fmt::format(" and 'starsink reset PIPELINE --table {} --holds all',", printable(target.name.text()));
  return fmt::format(
      "To keep the rows, create {0}_new with the same columns and PRIMARY KEY {2}, fill it with INSERT INTO ... "
      "SELECT{3}, run ALTER TABLE {0} SWAP WITH {1}_new{4} or route the source there, and start again",
      printable(target.name.text()), printable(target.name.table), key,
      has_numbers ? ", leaving out an AUTO_INCREMENT column that StarRocks is to fill" : "", reset);
}

}  // namespace starsink::pipeline
