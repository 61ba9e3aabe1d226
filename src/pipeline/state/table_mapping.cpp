#include "pipeline/state/table_mapping.h"

#include <utility>

#include "base/text.h"

namespace starsink::pipeline {
namespace {

/// Rows from before a rename can come after it: from a slower partition, or when an input is read again.
std::string present_name(const TableMapping& mapping, const std::string& original) {
  constexpr int kMostRenames = 16;
  const Target& target = *mapping.target;
  if (!target.table || !target.takes(original)) return original;
  std::string name = original;
  for (int step = 0; step <= kMostRenames && !name.empty(); ++step) {
    if (target.schema().find(name)) return name;
    const auto configured = target.settings.renamed_columns.find(to_lower(name));
    name = configured != target.settings.renamed_columns.end() ? configured->second
                                                               : mapping.subtask.job().renamed_to(target.name, name);
  }
  return original;
}

}  // namespace

SourceColumn TableMapping::typed(SourceColumn column) const {
  if (!traits.from_dead_letters) column = target->as_configured(std::move(column));
  column.name = present_name(*this, column.name);
  return traits.from_dead_letters ? column : target->as_configured(std::move(column));
}

}  // namespace starsink::pipeline
