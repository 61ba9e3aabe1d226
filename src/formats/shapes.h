#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/json_cursor.h"
#include "change/change.h"

namespace starsink::formats {

/// StarRocks' own limit on a table's columns.
inline constexpr size_t kMaxColumns = 10000;
[[noreturn]] void refuse_too_many_columns();

/// The members of a JSON object, as views of their text. Names keep their quotes.
struct RowText {
  bool present = false;
  std::vector<std::string_view> names;
  std::vector<Value> values;

  void clear() {
    present = false;
    names.clear();
    values.clear();
  }
  void add(std::string_view name, Value value) {
    if (names.size() == kMaxColumns) refuse_too_many_columns();
    names.push_back(name);
    values.push_back(value);
  }
  /// Reads an object, or null.
  void read(JsonCursor& json);
  /// Reads text that is nothing but an object, or null.
  void parse(std::string_view text);
  /// Searches from `start` and wraps around, so that names looked up in order take one step each.
  [[nodiscard]] std::optional<size_t> find(std::string_view name, size_t start = 0) const;
  /// The value of a member, or empty.
  [[nodiscard]] std::string_view operator[](std::string_view name) const;
  /// Removes a member and returns its value, or empty.
  std::string_view extract(std::string_view name);
  /// Adds the members of `other` that this row lacks.
  void complete_from(const RowText& other);
  /// Takes `newer`'s columns, in its order, keeping this row's own values: a list of changes becomes the whole old row.
  void lay_over(const RowText& newer);
  /// Columns with these names, all of one type.
  [[nodiscard]] std::vector<SourceColumn> columns(const SourceType& type = {}) const;
};

/// The texts of a JSON array of strings; nullopt for null or nothing.
std::optional<std::vector<std::string>> names_of(std::string_view token);

/// Gives a new shape its id. Throws kBadData if two columns have one name, or if there are none.
void seal(Shape& shape);

/// Finds a row's shape by the very text that it was made from, so that names and types are parsed once.
class ShapeCache {
 public:
  /// Call between records. It forgets every shape if they have grown too many, and returns whether it did.
  bool trim();

  /// `parts` must hold all the text that `describe(Shape&)` reads.
  template <typename Describe>
  const Shape& find(std::initializer_list<std::span<const std::string_view>> parts, Describe&& describe) {
    const std::string_view signature = sign(parts);
    if (const auto known = shapes_.find(signature); known != shapes_.end()) return known->second;
    Shape shape;
    describe(shape);
    return insert(signature, std::move(shape));
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::string_view sign(std::initializer_list<std::span<const std::string_view>> parts);
  const Shape& insert(std::string_view signature, Shape shape);

  std::unordered_map<std::string, Shape, Hash, std::equal_to<>> shapes_;
  std::string signature_;
  size_t bytes_ = 0;
};

}  // namespace starsink::formats
