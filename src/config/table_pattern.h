#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/pattern_index.h"

namespace starsink::config {

/// A pattern in the syntax of Flink CDC's `route`: regular expressions separated by commas, in which a bare `.` matches
/// a dot and `\.` matches any character. It is case-sensitive, and must match a whole id. It is cheap to copy, and safe
/// to share between threads. The time of a match hardly grows with the number of its expressions.
class TablePattern {
 public:
  /// Throws kConfig if `pattern` is malformed.
  explicit TablePattern(std::string_view pattern);

  [[nodiscard]] bool matches(std::string_view id) const;
  /// Returns `replacement` with the match's groups in place of `$1` or `${name}`, or nothing if there is no match.
  [[nodiscard]] std::optional<std::string> expand(std::string_view id, std::string_view replacement) const;
  /// Throws kConfig if `replacement` refers to a group that the pattern lacks.
  void check_replacement(std::string_view replacement) const;

 private:
  struct Parts;

  std::shared_ptr<const Parts> parts_;
};

/// Many patterns, each compiled once. A malformed one matches nothing. It is safe to share between threads.
class PatternList {
 public:
  explicit PatternList(const std::vector<std::string>& patterns = {});

  /// Returns the numbers of the patterns that match, in rising order.
  [[nodiscard]] std::vector<size_t> matching(std::string_view id) const;

 private:
  std::vector<std::optional<TablePattern>> patterns_;
  PatternIndex index_;
};

/// Splits a pattern at its commas, except those inside brackets or braces.
std::vector<std::string> pattern_alternatives(std::string_view pattern);

/// Returns a message if `pattern` uses a bare dot as a wildcard, as in `shop.*`, and otherwise an empty string.
std::string wildcard_mistake(std::string_view pattern);

/// Whether `text`, read as a pattern, matches only itself.
bool is_plain_name(std::string_view text);

}  // namespace starsink::config
