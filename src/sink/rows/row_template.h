#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "sink/rows/shared_table.h"
#include "sink/rows/value_check.h"

namespace starsink::sink {

/// Rows of one table that name the same columns in the same order, with no space and nothing nested. Such a row is
/// checked in one pass, several times faster than a parser can, and is sent as it is.
class RowTemplate {
 public:
  struct Field {
    size_t column = 0;
    size_t longest = SIZE_MAX;  ///< The most bytes that a value of this form has.
  };
  enum class Spelling {
    kAny,      ///< Whatever the column takes, such as a quoted number.
    kNatural,  ///< Each value is of its column's own JSON type, and needs no converting for it.
  };

  /// `layout` is the log's number for rows with these columns.
  void assign(SchemaRef schema, std::span<const Field> fields, Spelling spelling, uint32_t layout);
  [[nodiscard]] bool is_for(const SchemaRef& schema) const { return schema_ == schema; }
  [[nodiscard]] bool has_columns(std::span<const Field> fields) const;
  [[nodiscard]] uint32_t layout() const { return layout_; }

  /// Whether `json` is one object of this form, all of whose values fit. Sets the key columns' `values`.
  bool read(std::string_view json, std::span<std::string_view> values, ValueChecker& checker) const;

 private:
  struct Step {
    ColumnType type;
    uint32_t label_size = 0;
    uint32_t longest = 0;
    uint32_t column = 0;
    bool key = false;
    bool nullable = false;
  };

  /// The length of the value at the start of `text`, if it fits though it is none of the commonest; else 0.
  size_t rarer_value(const Step& step, std::string_view text, ValueChecker& checker) const;

  SchemaRef schema_;
  std::vector<Step> steps_;
  std::string labels_;  ///< What comes before each value: `{"a":`, `,"b":` and so on.
  Spelling spelling_ = Spelling::kAny;
  uint32_t layout_ = 0;
};

}  // namespace starsink::sink
