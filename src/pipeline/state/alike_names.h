#pragma once

#include <cstddef>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

namespace starsink::pipeline {

/// Whether the names differ by no more than case, separators and one slip. A difference in digits is no slip.
bool is_misspelling(std::string_view one, std::string_view other);

/// Finds the names that may be misspellings of another, without a look at the rest.
class MisspellingIndex {
 public:
  /// Takes each name with a number.
  explicit MisspellingIndex(const std::vector<std::pair<std::string_view, size_t>>& names);

  /// Returns the numbers of all the names for which `is_misspelling` holds, and perhaps of a few more.
  [[nodiscard]] std::set<size_t> near(std::string_view name) const;

 private:
  std::vector<std::pair<size_t, size_t>> numbers_by_hash_;  ///< Sorted.
};
/// Whether one name contains the other, which is not so short as to be there by chance.
bool is_variant(std::string_view one, std::string_view other);

}  // namespace starsink::pipeline
