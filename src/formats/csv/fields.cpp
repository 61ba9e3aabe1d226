#include "formats/csv/fields.h"

#include "formats/shapes.h"

namespace starsink::formats {

std::string_view CsvField::value(std::string& buffer) const {
  if (!quoted || text.find('"') == std::string_view::npos) return text;
  buffer.clear();
  for (size_t i = 0; i < text.size(); ++i) {
    buffer += text[i];
    if (text[i] == '"') ++i;
  }
  return buffer;
}

bool split_csv(std::string_view row, const CsvDialect& dialect, std::vector<CsvField>& fields) {
  const auto ends_field = [&](char c) { return c == dialect.delimiter || c == '\n' || c == '\r'; };
  fields.clear();
  for (size_t start = 0, end = 0; start <= row.size(); start = end + 1) {
    if (fields.size() == kMaxColumns) refuse_too_many_columns();
    CsvTokenizer tokenizer;
    end = tokenizer.find_field_end(row, start, ends_field);
    // A line break can be outside quotes here, because the framer does not know the delimiter.
    if (tokenizer.in_quotes() || (end < row.size() && row[end] != dialect.delimiter)) return false;
    if (const size_t closing = tokenizer.closing_quote(); closing > 0) {
      if (row.find_first_not_of(' ', closing + 1) < end) return false;
      const size_t opening = row.find('"', start);
      fields.push_back({row.substr(opening + 1, closing - opening - 1), true});
    } else {
      fields.push_back({row.substr(start, end - start)});
      if (dialect.space_after_delimiter && start > 0) take_char(fields.back().text, ' ');
    }
  }
  return true;
}

}  // namespace starsink::formats
