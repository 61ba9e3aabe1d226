#include "pipeline/schema/backfill.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_cursor.h"
#include "pipeline/values/type_mapping.h"
#include "starsink/error.h"

namespace starsink::pipeline {

std::optional<std::string> set_backfill(const SourceColumn& source, values::EncoderState state, Column& target) {
  const Backfill& backfill = source.backfill;
  if (backfill.unknown) return "the stream does not say what value the source gave them";
  if (backfill.json.empty()) return std::nullopt;

  SourceType type = source.type;
  type.wire = backfill.wire.value_or(type.wire);
  std::string buffer;
  std::string json;
  try {
    json = values::Encoder(type, target, state).encode(backfill.json, buffer);
  } catch (const Error& error) {
    return fmt::format("its default cannot be stored ({})", error.what());
  }
  target.default_value.reset();
  if (json == "null") return std::nullopt;

  const TypeKind kind = target.type.kind;
  if (target.type.array_depth > 0 || kind == TypeKind::kJson || kind == TypeKind::kVarbinary ||
      kind == TypeKind::kOther) {
    return fmt::format("StarRocks has no DEFAULT for a {} column", target.type.sql());
  }
  if (!values::holds_cell(target.type, json)) return "its default does not fit the column";
  target.default_value = kind == TypeKind::kBoolean ? (json == "true" || json == "1" ? "1" : "0") : text_of(json);
  return std::nullopt;
}

SourceColumn checked_against_old_row(SourceColumn column, const Image& before) {
  if (!before || column.backfill.unknown) return column;
  const std::vector<SourceColumn>& columns = before.shape->columns;
  const auto found = std::ranges::find(columns, column.name, &SourceColumn::name);
  if (found == columns.end()) return column;
  const Value old = before.values[static_cast<size_t>(found - columns.begin())];
  const SourceKind kind = column.type.kind;
  const bool has_one_spelling =
      !column.type.array && (kind == SourceKind::kInteger || kind == SourceKind::kBoolean || kind == SourceKind::kText);
  if (is_blank(old)) {
    column.backfill = {};
  } else if (column.backfill.json.empty() ||
             (has_one_spelling && text_of(old.view()) != text_of(column.backfill.json))) {
    column.backfill = {.unknown = true};  // One row does not show that the others have the same value.
  }
  return column;
}

}  // namespace starsink::pipeline
