#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace starsink::sink {

/// Readable bytes that `split_padded` needs after its text.
inline constexpr size_t kJsonPadding = 64;

struct JsonField {
  std::string_view key;    ///< With its quotes and escapes.
  std::string_view value;  ///< As written.
};

/// Takes JSON apart without converting anything, so numbers keep their digits. Results view the text given, and each
/// call returns nullptr, or says what is wrong with the text.
class JsonScanner {
 public:
  JsonScanner();
  ~JsonScanner();

  /// Splits one object. Strings are known to be UTF-8 and to end; the rest of each value is the caller's to check.
  const char* split(std::string_view text, std::vector<JsonField>& fields);
  const char* split_padded(std::string_view text, std::vector<JsonField>& fields);
  /// Splits one array, likewise.
  const char* split(std::string_view text, std::vector<std::string_view>& elements);
  /// Checks all of one object or array.
  const char* validate(std::string_view text);

 private:
  struct Parser;
  std::unique_ptr<Parser> parser_;
};

/// Whether `text` is one JSON string, its escapes aside.
bool is_json_string(std::string_view text);

}  // namespace starsink::sink
