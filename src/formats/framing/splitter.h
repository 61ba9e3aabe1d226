#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "formats/csv/fields.h"
#include "formats/framing/long_line.h"
#include "formats/record.h"

namespace starsink::formats {

/// Finds where records start and end in UTF-8 text. It never rescans text when more of a record arrives.
class Splitter {
 public:
  virtual ~Splitter() = default;

  /// Removes the next record, and what precedes it, from the front of `text`. An incomplete record stays in `text`, and
  /// the next call's text must start with it. `last` says that the input ends with this text.
  virtual std::optional<Record> next(std::string_view& text, bool last) = 0;
  [[nodiscard]] uint64_t line() const { return line_; }

  /// Returns what can pass over the current record, if that may have a line to itself.
  [[nodiscard]] virtual std::optional<LongLine> long_line() const = 0;
  /// Forgets a record that is too long: the one that `next` has just returned, or an incomplete one that the caller has
  /// removed from the text up to its line break. Returns its `Record::blank_lines_above`.
  virtual uint64_t drop_record() = 0;

 protected:
  /// Skips one line break or byte order mark, and returns whether there was one, or nullopt if it needs more text.
  std::optional<bool> skip_break(std::string_view& text, bool last);
  static uint64_t count_line_breaks(std::string_view text);
  /// Removes the first `size` bytes as a record, in which there are `breaks` line breaks.
  Record cut(std::string_view& text, size_t size, uint64_t breaks);

 private:
  uint64_t line_ = 1;
};

/// Describes a producer of JSON lines that leaves the line breaks in some strings as they are.
struct RawLineBreaks {
  std::string_view record_start;  ///< A line that starts so continues no record.
  /// Whether the record goes on after this line, which has no space at its end.
  bool (*goes_on)(std::string_view line, bool is_first);
};

/// `raw_breaks` may be null.
std::unique_ptr<Splitter> make_json_splitter(const RawLineBreaks* raw_breaks);
std::unique_ptr<Splitter> make_csv_splitter(const CsvSyntax& syntax);

}  // namespace starsink::formats
