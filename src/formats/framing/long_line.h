#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "formats/csv/fields.h"

struct XXH3_state_s;

namespace starsink::formats {

/// Passes over a line that is too long to keep, in constant memory. It finds out whether the line is one whole record,
/// because only then does the next line start a record for certain.
class LongLine {
 public:
  enum class State { kGoesOn, kWhole, kNotWhole };

  /// Without `csv`, the line must be one JSON object. A CSV syntax must have no escape character.
  explicit LongLine(std::optional<CsvSyntax> csv);

  /// Removes the line's next bytes from the front of `text`, but not its line break. `last` says that the input ends
  /// with this text.
  State take(std::string_view& text, bool last);

  /// These two describe the record's text, which for JSON lacks the blanks at the end of the line.
  [[nodiscard]] uint64_t size() const { return size_; }
  [[nodiscard]] uint64_t hash() const;

 private:
  /// These two return false at a byte that shows that the line is not one whole record, or leaves that in doubt.
  bool pass_json(char c);
  bool pass_csv(char c);
  [[nodiscard]] bool may_delimit(char c) const;

  std::optional<CsvSyntax> csv_;
  std::unique_ptr<XXH3_state_s, void (*)(XXH3_state_s*)> hash_;
  uint64_t size_ = 0;
  uint64_t depth_ = 0;
  bool closed_ = false;  ///< The JSON object has ended, or the last byte closed a CSV field's quotes.
  bool quoted_ = false;
  bool escaped_ = false;
  std::optional<char> previous_;
};

}  // namespace starsink::formats
