#include "formats/csv/fields.h"

#include <algorithm>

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
  const auto past_spaces = [&](size_t from) {
    return dialect.delimiter == ' ' ? from : std::min(row.find_first_not_of(' ', from), row.size());
  };
  fields.clear();
  for (size_t start = 0, end = 0; start <= row.size(); start = end + 1) {
    if (fields.size() == kMaxColumns) refuse_too_many_columns();
    const size_t quote = past_spaces(start);
    if (quote < row.size() && row[quote] == '"') {
      size_t closing = row.find('"', quote + 1);
      while (closing != std::string_view::npos && row.substr(closing, 2) == "\"\"")
        closing = row.find('"', closing + 2);
      if (closing == std::string_view::npos) return false;
      fields.push_back({row.substr(quote + 1, closing - quote - 1), true});
      end = past_spaces(closing + 1);
      if (end < row.size() && row[end] != dialect.delimiter) return false;
    } else {
      if (dialect.space_after_delimiter && start > 0 && quote > start) ++start;
      end = std::min(row.find(dialect.delimiter, start), row.size());
      fields.push_back({row.substr(start, end - start)});
      // Only a quote that the framer took to open a field can have brought a line break here.
      if (fields.back().text.find_first_of("\r\n") != std::string_view::npos) return false;
    }
  }
  return true;
}

}  // namespace starsink::formats
