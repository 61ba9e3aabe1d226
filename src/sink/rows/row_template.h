#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sink/rows/shared_table.h"
#include "starsink/writer.h"

namespace starsink::sink {

/// Describes compact JSON rows of one table that name the same columns in the same order and hold only scalars. A row
/// that matches is checked in one pass, several times faster than by parsing it, and is sent as it was written.
class RowTemplate {
 public:
  /// Which ways of writing a value match.
  enum class Spelling {
    kAny,      ///< Everything that the column takes, such as a quoted number.
    kNatural,  ///< Only values of the column's own JSON type, which a source would not convert.
  };

  /// `layout` is the row log's number for the RowLayout of rows with these columns.
  void assign(SchemaRef schema, std::span<const ExpectedField> fields, Spelling spelling, uint32_t layout);
  [[nodiscard]] bool is_for(const SchemaRef& schema) const { return schema_ == schema; }
  [[nodiscard]] bool has_fields(std::span<const ExpectedField> fields) const;
  [[nodiscard]] uint32_t layout() const { return layout_; }

  /// Returns whether `json` is one object with these fields, all of whose values fit their columns. Sets the elements
  /// of `values` that belong to key columns.
  bool match(std::string_view json, std::span<std::string_view> values) const;

 private:
  /// One member of the JSON object, with what is needed to check its value.
  struct Member {
    ColumnType type;
    uint32_t prefix_size = 0;  ///< Its share of `prefixes_`.
    uint32_t max_bytes = 0;
    uint32_t column = 0;
    bool key = false;
    bool nullable = false;
  };

  /// For a value that the quick check did not accept. Returns the length of the value at the start of `text` if it
  /// fits the column, and otherwise 0.
  size_t uncommon_value_size(const Member& member, std::string_view text) const;

  SchemaRef schema_;
  std::vector<Member> members_;
  std::string prefixes_;  ///< The text before each value, joined: `{"a":`, `,"b":` and so on.
  Spelling spelling_ = Spelling::kAny;
  uint32_t layout_ = 0;
};

}  // namespace starsink::sink
