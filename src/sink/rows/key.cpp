#include "sink/rows/key.h"

#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <random>

#include "base/assertion.h"
#include "base/json_cursor.h"
#include "base/text.h"
#include "sink/rows/value_check.h"

namespace starsink::sink {
namespace {

uint64_t key_seed() {
  static const uint64_t kSeed = [] {
    std::random_device entropy;
    return uint64_t{entropy()} << 32 | entropy();
  }();
  return kSeed;
}

size_t encoded_width(TypeKind kind) {
  if (kind == TypeKind::kBoolean) return 1;
  if (is_integer(kind)) return static_cast<size_t>(integer_bytes(kind));
  return kind == TypeKind::kDate ? 4 : 8;
}

/// Appends the text that a text column stores for a checked value.
void append_text(std::string& out, std::string_view json) {
  if (json.front() == '"') {
    const bool is_valid = append_unescaped(out, json);
    STARSINK_DEBUG_ASSERT(is_valid);  // Otherwise two keys that differ after a bad escape would count as one.
  } else {
    out += json;
  }
}

template <typename Number>
void append_bytes(std::string& out, Number value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

}  // namespace

KeyMaker::KeyMaker(const TableSchema& schema) {
  for (size_t i = 0; i < schema.columns.size(); ++i) {
    if (!schema.columns[i].key || !schema.keyed()) continue;
    columns_.push_back(i);
    types_.push_back(schema.columns[i].type);
  }
  is_lone_integer_ = types_.size() == 1 && is_integer(types_[0].kind);
}

Key KeyMaker::make_any(std::span<const std::string_view> values) {
  // Each value is followed by a tag for its kind, and text also by its length, so no two keys give the same bytes.
  canonical_.clear();
  encoded_size_ = 0;
  for (size_t i = 0; i < columns_.size(); ++i) {
    STARSINK_DEBUG_ASSERT(columns_[i] < values.size());
    const std::string_view value = values[columns_[i]];
    if (value.empty() || value == kNull) {
      canonical_ += 'n';
    } else if (is_text(types_[i])) {
      const size_t start = canonical_.size();
      append_text(canonical_, value);
      // Hex digits stand for the same bytes in either letter case.
      if (types_[i].kind == TypeKind::kVarbinary)
        canonical_.replace(start, std::string::npos, to_lower(std::string_view(canonical_).substr(start)));
      const std::string_view text = std::string_view(canonical_).substr(start);
      encoded_size_ += text.size();
      // In every key column but the last, the server escapes zero bytes and adds a two-byte terminator.
      if (i + 1 < columns_.size()) encoded_size_ += 2 + static_cast<size_t>(std::ranges::count(text, '\0'));
      append_bytes(canonical_, text.size());
      canonical_ += 't';
    } else {
      const Int128 number = ordinal(types_[i], value);
      if (columns_.size() == 1) return std::bit_cast<Key>(number);
      append_bytes(canonical_, number);
      canonical_ += 'v';
      encoded_size_ += encoded_width(types_[i].kind);
    }
  }
  const XXH128_hash_t hash = XXH3_128bits_withSeed(canonical_.data(), canonical_.size(), key_seed());
  return {hash.low64, hash.high64};
}

}  // namespace starsink::sink
