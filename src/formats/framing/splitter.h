#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "formats/record.h"

namespace starsink::formats {

/// Finds where records start and end in UTF-8 text, looking at each byte once however the text arrives.
class Splitter {
 public:
  virtual ~Splitter() = default;

  /// Removes the next record, and what comes before it, from the front of `text`. Without a whole record it leaves the
  /// part that there is, which the next call's text must start with. `last` says that no more will come.
  virtual std::optional<Record> next(std::string_view& text, bool last) = 0;
  [[nodiscard]] uint64_t line() const { return line_; }

 protected:
  /// Passes over a line break or a byte order mark. Nullopt if it takes more text to tell.
  std::optional<bool> skip_break(std::string_view& text, bool last);
  /// Removes the first `size` bytes as a record, in which there are `breaks` line breaks.
  Record cut(std::string_view& text, size_t size, uint64_t breaks);

 private:
  uint64_t line_ = 1;
};

std::unique_ptr<Splitter> make_json_splitter();
std::unique_ptr<Splitter> make_csv_splitter();

}  // namespace starsink::formats
