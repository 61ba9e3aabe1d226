#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/plain_values.h"
#include "starsink/schema.h"

namespace starsink::sink {

/// Identifies a row by the typed values of its key columns, so that 7 and "07" are the same key. A key of one numeric
/// or time column is held exactly. Any other key is a randomly seeded 128-bit hash; the odds of a collision among a
/// billion keys are below 1 in 10^20.
struct Key {
  uint64_t low = 0;
  uint64_t high = 0;

  [[nodiscard]] uint64_t hash() const {
    const uint64_t mixed = (low ^ (low >> 32) ^ (high * 0xD6E8FEB86659FD93)) * 0x9E3779B97F4A7C15;
    return mixed ^ (mixed >> 32);
  }
  bool operator==(const Key&) const = default;
};

/// The server's limit on the size of an encoded primary key.
inline constexpr size_t kMaxKeyBytes = 128;

/// Computes the Keys of one table's rows.
class KeyMaker {
 public:
  explicit KeyMaker(const TableSchema& schema);

  /// `values` holds the row's checked values as JSON text, in column order. An empty value counts as null.
  [[gnu::always_inline]] Key make(std::span<const std::string_view> values) {
    const auto number = is_lone_integer_ ? short_number(values[columns_.front()]) : std::nullopt;
    return number ? Key{*number, 0} : make_any(values);
  }
  /// The size of the last key in the server's encoding. It is 0 for a key of one numeric or time column.
  [[nodiscard]] size_t encoded_size() const { return encoded_size_; }
  /// The indexes of the key columns. Empty unless the table has a primary or unique key.
  [[nodiscard]] const std::vector<size_t>& columns() const { return columns_; }

 private:
  Key make_any(std::span<const std::string_view> values);

  std::vector<size_t> columns_;
  std::vector<ColumnType> types_;
  bool is_lone_integer_ = false;
  std::string canonical_;
  size_t encoded_size_ = 0;
};

}  // namespace starsink::sink
