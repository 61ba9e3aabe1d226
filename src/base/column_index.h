#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/text.h"
#include "starsink/schema.h"

namespace starsink {

/// Does `TableSchema::find` in constant time, for code that looks up many columns. It does not follow later changes to
/// the schema.
class ColumnIndex {
 public:
  ColumnIndex() = default;
  explicit ColumnIndex(const TableSchema& schema) {
    indexes_.reserve(schema.columns.size());
    for (size_t i = 0; i < schema.columns.size(); ++i) indexes_.emplace(to_lower(schema.columns[i].name), i);
  }

  [[nodiscard]] std::optional<size_t> find(std::string_view column) const {
    const auto found = indexes_.find(to_lower(column));
    return found == indexes_.end() ? std::nullopt : std::optional(found->second);
  }

 private:
  std::unordered_map<std::string, size_t> indexes_;
};

}  // namespace starsink
