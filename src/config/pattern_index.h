#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace starsink::config {

/// Makes a whole table pattern ignore letter case, if it stands at its start.
inline constexpr std::string_view kAnyCase = "(?i)";

/// Splits a table pattern into parts that each match on their own what they match within it. They are its alternatives,
/// unless a group, a flag or a back reference reaches across those: then the whole pattern is one part.
std::vector<std::string> separate_parts(std::string_view pattern);

/// Whether a part matches only its own text, in any letter case if it starts with kAnyCase. Returns that text, or an
/// empty one.
std::string_view name_in_part(std::string_view part);

/// Finds the few of many table patterns that may match an id, without running any. It files a plain name under itself,
/// and a regular expression under a piece of text that all its matches contain.
class PatternIndex {
 public:
  explicit PatternIndex(const std::vector<std::string>& patterns);

  /// Returns, in rising order, the numbers of all patterns that match, and perhaps of some others.
  [[nodiscard]] std::vector<size_t> candidates(std::string_view id) const;

 private:
  using Numbers = std::multimap<std::string, size_t, std::less<>>;  ///< The keys are in lower case.

  Numbers by_name_;
  Numbers by_piece_;
  std::set<size_t> piece_sizes_;
  std::vector<size_t> unfiled_;
};

}  // namespace starsink::config
