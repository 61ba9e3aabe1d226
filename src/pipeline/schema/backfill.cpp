#include "pipeline/schema/backfill.h"

#include <fmt/format.h>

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
    return fmt::format("StarRocks has no DEFAULT for a {} column, as it has for a VARCHAR", target.type.sql());
  }
  if (!values::holds_cell(target.type, json)) return "its default does not fit the column";
  target.default_value = kind == TypeKind::kBoolean ? (json == "true" || json == "1" ? "1" : "0") : text_of(json);
  return std::nullopt;
}

}  // namespace starsink::pipeline
