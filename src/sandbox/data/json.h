#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The sandbox reads JSON strictly, with two exceptions: it takes a number of any size, and it does not check that
// strings are valid UTF-8. Values are views of the text as it was written, so numbers keep all their digits.

namespace starsink::sandbox {

/// An input value before it is converted to a column's type: a JSON value, a CSV field (kCsv), or the text of a SQL
/// value (kText).
struct Field {
  enum class Kind : std::uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject, kText, kCsv };

  Kind kind = Kind::kNull;
  std::string_view raw;  ///< The value as it was written, with a JSON string's quotes and escapes.

  /// A JSON string is unescaped, and an array or object loses its white space. Other values are returned as written.
  std::string text() const;
};

/// A member of an object, or an element of an array. An element's key is null.
struct JsonItem {
  Field key;
  Field value;
};

/// Reads the array or object that `text` starts with, calls `on_item` for each of its items, and returns it as written.
/// The text after it is not read. Bad syntax throws Error, after the calls for the items that come before it.
std::string_view read_json_items(std::string_view text, const std::function<void(const JsonItem&)>& on_item);
/// Returns the items of an array or object in order, including those that repeat a key. Throws Error on bad syntax.
std::vector<JsonItem> json_items(std::string_view text);
/// Returns nothing unless `text` is exactly one JSON value, with optional white space around it.
std::optional<Field> parse_json(std::string_view text);

/// Returns `text` as a JSON string. Bytes beyond ASCII are copied unchanged.
std::string json_quoted(std::string_view text);
/// Formats a value as the server prints a JSON column: with sorted keys, and a space after each colon and comma.
std::string json_as_stored(Field field);

}  // namespace starsink::sandbox
