#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace starsink::sources::file {

/// The log positions above `from` and below `to`.
struct LogRange {
  uint64_t from = 0;
  uint64_t to = UINT64_MAX;

  [[nodiscard]] bool contains(uint64_t position) const { return from < position && position < to; }
  auto operator<=>(const LogRange&) const = default;
};

/// Which transactions of a log have been read. A stored position only says how far the log has got, so without this a
/// transaction below it would pass for a repeat even if it has never come. Its size is bounded: it has the latest
/// transactions, an even sample of the others, and the places where a file ended and the next did not overlap it.
class LogHistory {
 public:
  /// What lies between a transaction and the one that was read before it.
  enum class Before : char {
    kNothing = ',',
    kUnknown = '?',
    kGap = '|',  ///< Perhaps transactions, but none that has been read.
  };

  /// Any text that `text` has not made gives an empty history.
  static LogHistory parse(std::string_view text);
  [[nodiscard]] std::string text() const;

  /// 0 if there is no transaction.
  [[nodiscard]] uint64_t last() const { return entries_.empty() ? 0 : entries_.back().position; }
  [[nodiscard]] bool has(uint64_t position) const;
  [[nodiscard]] bool has_any(LogRange range) const;
  /// Whether it is certain that no transaction at this position has been read, though later ones have.
  [[nodiscard]] bool lacks(uint64_t position) const;
  [[nodiscard]] std::optional<LogRange> gap_around(uint64_t position) const;
  /// Whether the source table may have been changed, or truncated, at this position or later.
  [[nodiscard]] bool changed_since(std::string_view table, uint64_t position, bool truncated) const;

  /// The position must be above `last`.
  void add(uint64_t position, Before before);
  void add_change(std::string_view table, uint64_t position, bool truncates);
  void forget_from(uint64_t position);

 private:
  struct Entry {
    uint64_t position = 0;
    Before before = Before::kUnknown;
    uint64_t weight = 1;  ///< How many transactions it stands for, with those before it that were left out.
  };

  [[nodiscard]] std::vector<Entry>::const_iterator first_from(uint64_t position) const;
  void thin_out();

  std::vector<Entry> entries_;
  std::unordered_map<uint32_t, uint64_t> last_changes_;  ///< By a hash of the table and the kind of change.
};

}  // namespace starsink::sources::file
