#include "formats/framing/splitter.h"

#include <algorithm>

#include "base/text.h"

namespace starsink::formats {

std::optional<bool> Splitter::skip_break(std::string_view& text, bool last) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text[0] == '\n' || text[0] == '\r') {
    const bool cr = text[0] == '\r';
    if (cr && text.size() == 1 && !last) return std::nullopt;
    text.remove_prefix(cr && text.size() > 1 && text[1] == '\n' ? 2 : 1);
    ++line_;
    return true;
  }
  if (text.starts_with(kByteOrderMark)) {
    text.remove_prefix(kByteOrderMark.size());
    return true;
  }
  return kByteOrderMark.starts_with(text) && !last ? std::nullopt : std::optional(false);
}

uint64_t Splitter::count_line_breaks(std::string_view text) {
  if (contains(text, "\n")) return static_cast<uint64_t>(std::ranges::count(text, '\n'));
  return contains(text, "\r") ? static_cast<uint64_t>(std::ranges::count(text, '\r')) : 0;
}

Record Splitter::cut(std::string_view& text, size_t size, uint64_t breaks) {
  const Record record{.text = text.substr(0, size), .line = line_};
  text.remove_prefix(size);
  line_ += breaks;
  return record;
}

}  // namespace starsink::formats
