#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "starsink/schema.h"

namespace starsink::bench {

inline constexpr size_t kMinRowSize = 160;
inline constexpr size_t kMaxRowSize = 32'000;

/// A table that takes the generated rows: with a primary key, or append-only.
TableSchema table_schema(TableName name, bool keyed);

/// An endless sequence of JSON rows with distinct keys. It generates `kPerLap` rows once, and for each pass over them
/// (a lap) rewrites only their keys.
class Rows {
 public:
  /// It is prime, so that each table gets every row before one repeats, too far apart for compression to exploit.
  static constexpr size_t kPerLap = 4099;

  /// `size` is the mean length. Different `stream`s, up to 8,000, share no key.
  explicit Rows(size_t size, size_t stream = 0);

  /// The result is valid until the next call.
  std::string_view next() {
    if (index_ == kPerLap) start_lap();
    const size_t start = starts_[index_++];
    return {text_.data() + start, starts_[index_] - start};
  }

 private:
  void start_lap();

  std::string text_;
  std::vector<size_t> starts_;
  size_t index_ = kPerLap;
  uint64_t lap_;
};

}  // namespace starsink::bench
