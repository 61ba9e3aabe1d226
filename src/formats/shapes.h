#pragma once

#include <cstddef>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "base/json_cursor.h"
#include "change/change.h"

namespace starsink::formats {

/// StarRocks' limit on the columns of a table.
inline constexpr size_t kMaxColumns = 10000;
[[noreturn]] void refuse_too_many_columns();

/// The members of a JSON object, as views of their text. Names keep their quotes.
struct RowText {
  bool present = false;   ///< False if the object is absent or null.
  std::string_view text;  ///< The whole object, as `read` found it.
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
  /// Like `read`, and nothing may follow the object.
  void parse(std::string_view object);
  /// Searches from `start` and wraps around, so that names that are looked up in order take one step each.
  [[nodiscard]] std::optional<size_t> find(std::string_view quoted_name, size_t start = 0) const;
  /// Returns the value of the member with this unquoted name, or an empty text if there is none.
  [[nodiscard]] std::string_view operator[](std::string_view name) const;
  /// Like `operator[]`, and removes the member.
  std::string_view extract(std::string_view name);
  /// Adds the members of `other` that this row lacks.
  void complete_from(const RowText& other);
  /// Turns the old values of the changed columns into the whole old row, by taking the other columns from `newer`.
  void lay_over(const RowText& newer);
  /// Returns a column of this type for each member.
  [[nodiscard]] std::vector<SourceColumn> columns(const SourceType& type = {}) const;
};

/// Returns the members of a JSON value, or none if it is not an object.
RowText members_of(std::string_view token);

/// Calls `visit` with the members of each element of a JSON value, if the value is an array. Throws kBadData if an
/// element is neither an object nor null.
template <typename Visit>
void for_each_object(std::string_view token, Visit&& visit) {
  if (!token.starts_with('[')) return;
  RowText element;
  JsonCursor json(token);
  json.array([&] {
    element.read(json);
    visit(element);
  });
}

/// Reads a JSON array of key column names. Returns nullopt if the value is null or absent.
std::optional<std::vector<std::string>> names_of(std::string_view token);

/// Gives a new shape its id. Throws kBadData if two columns have one name, or if there are none.
void finish_shape(Shape& shape);

/// Caches shapes by the JSON text that describes them, so that names and types are parsed only once.
///
/// A table's first few shapes are those that any source has, and it would be slow to make them again and again. Further
/// ones, as from rows with ever new sets of columns, are *extra*. All caches of the process share a budget for those,
/// which also covers what a change sink keeps in `Shape::memo`.
class ShapeCache {
 public:
  explicit ShapeCache(size_t extra_budget) : extra_budget_(extra_budget) {}
  ~ShapeCache() { drop_extras(); }
  ShapeCache(const ShapeCache&) = delete;
  ShapeCache& operator=(const ShapeCache&) = delete;

  /// Drops shapes if the cache is over a limit, and returns whether it did. Call it only between records.
  bool evict_if_full();
  void clear();
  /// Sets the server of the shapes that are made from now on, and that name none.
  void assume_server(std::string name) { assumed_server_ = std::move(name); }

  /// Calls `describe(Shape&)` to fill in a shape that is not cached. `parts` must hold all the text that it reads.
  template <typename Describe>
  const Shape& find(std::initializer_list<std::span<const std::string_view>> parts, Describe&& describe) {
    const std::string_view signature = signature_of(parts);
    if (const auto known = shapes_.find(signature); known != shapes_.end()) return known->second;
    Shape shape;
    describe(shape);
    return insert(signature, std::move(shape));
  }

 private:
  struct Hash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  std::string_view signature_of(std::initializer_list<std::span<const std::string_view>> parts);
  const Shape& insert(std::string_view signature, Shape shape);
  void drop_extras();

  const size_t extra_budget_;
  std::unordered_map<std::string, Shape, Hash, std::equal_to<>> shapes_;
  std::unordered_map<std::string, size_t> first_shapes_;  ///< By table, how many it has that are not extra.
  std::vector<std::string_view> extras_;                  ///< Keys of `shapes_`.
  std::string signature_;
  std::string assumed_server_;
  size_t first_bytes_ = 0;
  size_t extra_bytes_ = 0;
};

}  // namespace starsink::formats
