#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/regex.h"

namespace starsink::config {

/// A pattern in the syntax of Flink CDC's `route`: regular expressions separated by commas, in which a bare `.` is a
/// dot and `\.` is any character. It must match a whole id, in the same letter case. Cheap to copy, and safe to share
/// between threads.
class TablePattern {
 public:
  /// Throws kConfig if `pattern` is malformed.
  explicit TablePattern(std::string_view pattern);

  [[nodiscard]] bool matches(std::string_view id) const;
  /// `replacement` with each `$1`, `$2`... replaced by that group of the match; nothing if `id` does not match.
  [[nodiscard]] std::optional<std::string> expand(std::string_view id, std::string_view replacement) const;
  /// Throws kConfig if `replacement` refers to a group that the pattern lacks.
  void check_replacement(std::string_view replacement) const;

 private:
  Regex regex_;
};

/// The comma-separated parts of a pattern. A comma inside brackets or braces separates nothing.
std::vector<std::string> pattern_alternatives(std::string_view pattern);

/// Whether `text` can match nothing but itself.
bool is_plain_name(std::string_view text);

/// Whether the `name` of a `tables` entry is `id` itself, or a pattern that matches it.
bool names_table(std::string_view name, std::string_view id, bool any_case = false);

}  // namespace starsink::config
