#pragma once

#include <cstddef>
#include <cstring>
#include <string_view>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace starsink::sink {

/// How many leading bytes are printable ASCII other than a quote or a backslash, and so stand for themselves in JSON.
inline size_t plain_prefix(std::string_view text) {
  size_t count = 0;
#ifdef __SSE2__
  for (; count + 16 <= text.size(); count += 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(text.data() + count));
    const __m128i marks =
        _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('"')), _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\')));
    const int special = _mm_movemask_epi8(_mm_or_si128(marks, _mm_cmplt_epi8(bytes, _mm_set1_epi8(' '))));
    if (special != 0) return count + static_cast<size_t>(__builtin_ctz(static_cast<unsigned>(special)));
  }
#endif
  while (count < text.size() && static_cast<signed char>(text[count]) >= ' ' && text[count] != '"' &&
         text[count] != '\\')
    ++count;
  return count;
}

inline size_t digit_prefix(std::string_view text) {
  size_t count = 0;
#ifdef __SSE2__
  if (text.size() >= 16) {
    const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(text.data()));
    const int others = _mm_movemask_epi8(
        _mm_or_si128(_mm_cmplt_epi8(bytes, _mm_set1_epi8('0')), _mm_cmpgt_epi8(bytes, _mm_set1_epi8('9'))));
    if (others != 0) return static_cast<size_t>(__builtin_ctz(static_cast<unsigned>(others)));
    count = 16;
  }
#endif
  while (count < text.size() && text[count] >= '0' && text[count] <= '9') ++count;
  return count;
}

// For a row's names and values, which are mostly too short to be worth a call into the C library.

inline bool same_bytes(const char* a, const char* b, size_t size) {
  if (size >= 8 && size <= 16) return std::memcmp(a, b, 8) == 0 && std::memcmp(a + size - 8, b + size - 8, 8) == 0;
  if (size >= 4 && size < 8) return std::memcmp(a, b, 4) == 0 && std::memcmp(a + size - 4, b + size - 4, 4) == 0;
  return std::memcmp(a, b, size) == 0;
}

/// Returns the end of the copy.
inline char* put_bytes(char* out, std::string_view text) {
  const size_t size = text.size();
  if (size >= 8 && size <= 16) {
    std::memcpy(out, text.data(), 8);
    std::memcpy(out + size - 8, text.data() + size - 8, 8);
  } else if (size >= 4 && size < 8) {
    std::memcpy(out, text.data(), 4);
    std::memcpy(out + size - 4, text.data() + size - 4, 4);
  } else if (size > 0) {
    std::memcpy(out, text.data(), size);
  }
  return out + size;
}

}  // namespace starsink::sink
