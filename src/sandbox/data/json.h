#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace starsink::sandbox {

/// A value as a load or a statement gives it: one JSON value as written, the text of a SQL value, or a CSV field.
struct Field {
  enum class Kind : std::uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject, kText, kCsv };

  Kind kind = Kind::kNull;
  std::string_view raw;

  /// A string's content; for arrays and objects, compact JSON.
  std::string text() const;
};

/// Reads JSON strictly, leaving numbers as text so that every digit survives. Throws Error on bad syntax.
class JsonReader {
 public:
  explicit JsonReader(std::string_view json) : at_(json.data()), end_(json.data() + json.size()) {}

  /// The next character that is not white space, or 0 at the end.
  char peek();
  bool at_end() { return peek() == 0 && at_ == end_; }
  Field value();
  /// Returns the whole object as written.
  std::string_view object(const std::function<void(Field key, Field value)>& on_member);
  /// `read_element` must read one value from this reader.
  void array(const std::function<void()>& read_element);

 private:
  void sequence(char open, char close, const std::function<void()>& read_item);
  void expect(char c);
  void skip_string();
  void skip_number();
  void skip_digits();
  void skip_word(std::string_view word);

  const char* at_;
  const char* end_;
  int depth_ = 0;
};

std::string json_quoted(std::string_view text);
/// As the server prints a JSON column: keys sorted, and a space after each colon and comma.
std::string json_as_stored(Field field);

}  // namespace starsink::sandbox
