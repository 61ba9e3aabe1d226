#include "formats/csv/row.h"

#include "formats/shapes.h"

namespace starsink::formats {
namespace {

/// The byte that a character stands for after an escape, in the exports of MySQL and PostgreSQL.
char unescaped_byte(char letter) {
  constexpr std::string_view kLetters = "0bfnrtvZ";
  constexpr std::string_view kBytes{"\0\b\f\n\r\t\v\x1A", kLetters.size()};
  const size_t index = kLetters.find(letter);
  return index == std::string_view::npos ? letter : kBytes[index];
}

}  // namespace

std::string_view CsvField::value(const CsvSyntax& syntax, std::string& buffer) const {
  const auto holds = [&](std::optional<char> c) { return c && text.find(*c) != std::string_view::npos; };
  if (!(quoted && holds(syntax.quote)) && !holds(syntax.escape)) return text;
  buffer.clear();
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == syntax.escape && i + 1 < text.size()) {
      buffer += unescaped_byte(text[++i]);
    } else {
      buffer += text[i];
      if (quoted && text[i] == syntax.quote) ++i;
    }
  }
  return buffer;
}

bool split_csv(std::string_view row, const CsvSyntax& syntax, std::vector<CsvField>& fields) {
  const char delimiter = syntax.delimiter.value();
  const auto ends_field = [&](char c) { return c == delimiter || c == '\n' || (c == '\r' && !syntax.escape); };
  fields.clear();
  for (size_t start = 0, end = 0; start <= row.size(); start = end + 1) {
    if (fields.size() == kMaxColumns) refuse_too_many_columns();
    CsvTokenizer tokenizer(syntax);
    end = tokenizer.find_field_end(row, start, ends_field);
    // A line break can be outside quotes here, if the framer took another character for the delimiter.
    if (tokenizer.in_quotes() || (end < row.size() && row[end] != delimiter)) return false;
    if (const size_t closing = tokenizer.closing_quote(); closing > 0) {
      if (row.find_first_not_of(' ', closing + 1) < end) return false;
      const size_t opening = row.find_first_not_of(' ', start);
      fields.push_back({row.substr(opening + 1, closing - opening - 1), true});
    } else {
      fields.push_back({row.substr(start, end - start)});
    }
  }
  return true;
}

}  // namespace starsink::formats
