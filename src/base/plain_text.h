#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

// Inline functions that scan, compare and copy a row's names and values. Most of those are so short that a call to the
// C library would cost more than the work. No function reads past the end of its text.

namespace starsink {
namespace plain_text {

template <typename Word>
[[gnu::always_inline]] inline Word load(const char* from) {
  Word word;
  std::memcpy(&word, from, sizeof word);
  return word;
}

/// Copies a text of `kWord` to 2 * `kWord` bytes as its first and its last `kWord` bytes, which may overlap.
template <size_t kWord>
[[gnu::always_inline]] inline void copy_ends(char* out, std::string_view text) {
  std::memcpy(out, text.data(), kWord);
  std::memcpy(out + text.size() - kWord, text.data() + text.size() - kWord, kWord);
}

/// Compares two texts of one to two words by their first and their last word, which may overlap.
template <typename Word>
[[gnu::always_inline]] inline bool same_ends(const char* a, const char* b, size_t size) {
  const size_t last = size - sizeof(Word);
  return ((load<Word>(a) ^ load<Word>(b)) | (load<Word>(a + last) ^ load<Word>(b + last))) == 0;
}

// Rules for `prefix`. Each tests one byte, or 16 at once.

struct NotPlain {
  static bool stops(char c) { return static_cast<signed char>(c) < ' ' || c == '"' || c == '\\'; }
#ifdef __SSE2__
  static __m128i stops(__m128i bytes) {
    const __m128i marks =
        _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')), _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
    return _mm_or_si128(marks, _mm_cmplt_epi8(bytes, _mm_set1_epi8(' ')));
  }
#endif
};

struct NotDigit {
  static bool stops(char c) { return c < '0' || c > '9'; }
#ifdef __SSE2__
  static __m128i stops(__m128i bytes) {
    return _mm_or_si128(_mm_cmplt_epi8(bytes, _mm_set1_epi8('0')), _mm_cmpgt_epi8(bytes, _mm_set1_epi8('9')));
  }
#endif
};

/// The number of bytes before the first one for which `Rule::stops` is true.
template <typename Rule>
[[gnu::always_inline]] inline size_t prefix(const char* text, size_t size) {
#ifdef __SSE2__
  // The last load ends at the end of the text, and may overlap the one before it. An extra bit marks that end.
  const auto stops = [](__m128i bytes) __attribute__((always_inline)) {
    return static_cast<unsigned>(_mm_movemask_epi8(Rule::stops(bytes)));
  };
  const auto first = [](unsigned bits)
                         __attribute__((always_inline)) { return static_cast<size_t>(std::countr_zero(bits)); };
  if (size >= 16) {
    for (size_t at = 0; at + 16 < size; at += 16) {
      if (const unsigned found = stops(load<__m128i>(text + at))) return at + first(found);
    }
    return size - 16 + first(stops(load<__m128i>(text + size - 16)) | 1U << 16);
  }
  if (size >= 8) {
    const unsigned found = stops(_mm_set_epi64x(load<int64_t>(text + size - 8), load<int64_t>(text)));
    return first((found & 0xFF) | (found >> 8 | 1U << 8) << (size - 8));
  }
  if (size >= 4) {
    const unsigned found = stops(_mm_set_epi32(0, 0, load<int32_t>(text + size - 4), load<int32_t>(text)));
    return first((found & 0xF) | (found >> 4 | 1U << 4) << (size - 4));
  }
#endif
  size_t count = 0;
  while (count < size && !Rule::stops(text[count])) ++count;
  return count;
}

}  // namespace plain_text

/// The number of leading bytes that are ASCII and need no escape in a JSON string.
[[gnu::always_inline]] inline size_t plain_prefix(std::string_view text) {
  return plain_text::prefix<plain_text::NotPlain>(text.data(), text.size());
}

[[gnu::always_inline]] inline size_t digit_prefix(std::string_view text) {
  return plain_text::prefix<plain_text::NotDigit>(text.data(), text.size());
}

/// The length of the JSON number at the start of `text`, not counting an exponent. Returns 0 if there is no number, or
/// if it has more digits than the limits allow. `text` must not be empty.
[[gnu::always_inline]] inline size_t plain_number(std::string_view text, size_t most_before_point = SIZE_MAX,
                                                  size_t most_after_point = SIZE_MAX) {
  size_t sign = 0;
  // This is a branch and not arithmetic, so that the CPU can start the scan before it has loaded this byte.
  if (text.front() == '-') [[unlikely]] {
    text.remove_prefix(sign = 1);
  }
  const size_t whole = digit_prefix(text);
  if (whole == 0 || whole > most_before_point || (text.front() == '0' && whole > 1)) return 0;
  if (whole == text.size() || text[whole] != '.') return sign + whole;
  text.remove_prefix(whole + 1);
  const size_t fraction = digit_prefix(text);
  return fraction == 0 || fraction > most_after_point ? 0 : sign + whole + 1 + fraction;
}

/// The length of the JSON string at the start of `text`, with its quotes. Returns 0 if there is no string, or if it has
/// an escape, a byte beyond ASCII or more than `most_bytes` bytes. `text` must not be empty.
[[gnu::always_inline]] inline size_t plain_string(std::string_view text, size_t most_bytes = SIZE_MAX) {
  if (text.front() != '"') return 0;
  text.remove_prefix(1);
  const size_t bytes = plain_prefix(text);
  return bytes <= most_bytes && bytes < text.size() && text[bytes] == '"' ? bytes + 2 : 0;
}

[[gnu::always_inline]] inline bool same_bytes(const char* a, const char* b, size_t size) {
  if (size < 8) {
    if (size >= 4) return plain_text::same_ends<uint32_t>(a, b, size);
    return size == 0 || (a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1]);
  }
  if (size <= 16) return plain_text::same_ends<uint64_t>(a, b, size);
  if (size <= 32)
    return plain_text::same_ends<uint64_t>(a, b, 16) &&
           plain_text::same_ends<uint64_t>(a + size - 16, b + size - 16, 16);
  return std::memcmp(a, b, size) == 0;
}

/// Removes `start` from the front of `text`, if it is there.
[[gnu::always_inline]] inline bool take_prefix(std::string_view& text, std::string_view start) {
  if (text.size() < start.size() || !same_bytes(text.data(), start.data(), start.size())) return false;
  text.remove_prefix(start.size());
  return true;
}

/// Copies `text` to `out`, and returns the end of the copy.
[[gnu::always_inline]] inline char* put_bytes(char* out, std::string_view text) {
  const size_t size = text.size();
  if (size > 32) {
    std::memcpy(out, text.data(), size);
  } else if (size >= 16) {
    plain_text::copy_ends<16>(out, text);
  } else if (size >= 8) {
    plain_text::copy_ends<8>(out, text);
  } else if (size >= 4) {
    plain_text::copy_ends<4>(out, text);
  } else if (size > 0) {
    out[0] = text[0];
    out[size / 2] = text[size / 2];
    out[size - 1] = text[size - 1];
  }
  return out + size;
}

}  // namespace starsink
