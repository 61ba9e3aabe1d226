#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "starsink/error.h"

struct pcre2_real_code_8;

namespace starsink {

/// A PCRE2 regular expression over UTF-8 text, which must match the whole text. It is cheap to copy, and safe to share
/// between threads.
class Regex {
 public:
  /// The compiled expression would pass PCRE2's limit of 64 KiB.
  struct TooLarge : Error {
    using Error::Error;
  };

  /// Throws kConfig with PCRE2's reason if `pattern` is malformed. The caller adds which option it came from.
  explicit Regex(std::string_view pattern);

  /// Returns the whole match followed by each capture group, or nothing if `text` does not match. Throws kConfig if
  /// matching exceeds PCRE2's limits.
  [[nodiscard]] std::optional<std::vector<std::string_view>> match(std::string_view text) const;
  [[nodiscard]] size_t group_count() const;
  /// The number of each group `(?<name>...)`, by its name.
  [[nodiscard]] std::map<std::string, size_t> named_groups() const;

 private:
  std::string pattern_;
  std::shared_ptr<pcre2_real_code_8> code_;
};

}  // namespace starsink
