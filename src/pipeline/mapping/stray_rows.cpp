#include "pipeline/mapping/stray_rows.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"

namespace starsink::pipeline {
namespace {

/// Whether the shape gives its values to a column of the existing target that satisfies `test`.
bool feeds_a_column(const TableMapping& mapping, const Shape& shape, const auto& test) {
  const TableSchema& schema = mapping.target->schema();
  return std::ranges::any_of(shape.columns, [&](const SourceColumn& source) {
    const auto index = mapping.target->find_column(mapping.resolve(source).name);
    return index && mapping.target->includes(source.name) && test(schema.columns[*index]);
  });
}

}  // namespace

bool skips_filler(const TableMapping& mapping, const Shape& shape) {
  const Target& target = *mapping.target;
  const auto needs_value = [&](const Column& column) {
    return !column.nullable || (column.key && target.schema().keyed());
  };
  if (target.table ? !feeds_a_column(mapping, shape, needs_value) : target.settings.primary_key.empty()) return false;
  mapping.subtask.job.warn_once(fmt::format("{}: skipped the rows that have no values, which this table cannot hold",
                                            printable(target.name.text())));
  return true;
}

std::optional<bool> holds_only_text(const TableMapping& mapping, const Shape& shape) {
  if (!mapping.target->table) return std::nullopt;
  return !feeds_a_column(mapping, shape, [](const Column& column) {
    return !is_character(column.type.kind) && column.type.kind != TypeKind::kJson && !column.input_only;
  });
}

}  // namespace starsink::pipeline
