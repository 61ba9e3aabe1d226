#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/plain_values.h"
#include "starsink/schema.h"

namespace starsink::sink {

/// A row's key by typed value, so that 7 and "07" are one key. A lone number or time is held exactly. Any other key is
/// a randomly seeded 128-bit hash: two of a billion keys collide with odds of 1 in 10^20.
struct Key {
  uint64_t low = 0;
  uint64_t high = 0;

  [[nodiscard]] uint64_t hash() const {
    const uint64_t mixed = (low ^ (low >> 32) ^ (high * 0xD6E8FEB86659FD93)) * 0x9E3779B97F4A7C15;
    return mixed ^ (mixed >> 32);
  }
  bool operator==(const Key&) const = default;
};

/// The most bytes that the server takes in an encoded primary key.
inline constexpr size_t kMaxKeyBytes = 128;

class KeyMaker {
 public:
  explicit KeyMaker(const TableSchema& schema);

  /// `values` are a row's, checked and in column order. An empty one is null.
  [[gnu::always_inline]] Key make(std::span<const std::string_view> values) {
    const auto number = is_lone_integer_ ? short_number(values[columns_.front()]) : std::nullopt;
    return number ? Key{*number, 0} : make_any(values);
  }
  /// What the last key takes in the server's encoding.
  [[nodiscard]] size_t encoded_size() const { return encoded_size_; }
  /// Indexes of the key columns.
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
