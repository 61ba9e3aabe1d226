#include "base/plain_text.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "base/plain_values.h"

namespace starsink::test {
namespace {

constexpr size_t kLongestScan = 50;

/// With nothing after it, so that AddressSanitizer sees a read past the end.
std::vector<char> filled(size_t size, char letter) {
  std::vector<char> bytes(size, letter);
  return bytes;
}
std::string_view view_of(const std::vector<char>& bytes) { return {bytes.data(), bytes.size()}; }

TEST(PlainText, ScansStopAtTheRightByteAtEveryLength) {
  for (size_t size = 0; size <= kLongestScan; ++size) {
    auto bytes = filled(size, '7');
    ASSERT_EQ(plain_prefix(view_of(bytes)), size);
    ASSERT_EQ(digit_prefix(view_of(bytes)), size);
    for (size_t at = 0; at < size; ++at) {
      for (int code = 0; code < 256; ++code) {
        bytes[at] = static_cast<char>(code);
        const bool plain = code >= ' ' && code < 0x80 && code != '"' && code != '\\';
        ASSERT_EQ(plain_prefix(view_of(bytes)), plain ? size : at) << size << ' ' << code;
        ASSERT_EQ(digit_prefix(view_of(bytes)), code >= '0' && code <= '9' ? size : at) << size << ' ' << code;
      }
      bytes[at] = '7';
    }
  }
}

TEST(PlainText, EveryByteIsComparedAndCopiedAtEveryLength) {
  for (size_t size = 0; size <= kLongestScan; ++size) {
    auto bytes = filled(size, 0);
    std::ranges::generate(bytes, [next = 'A']() mutable { return next++; });
    auto copy = filled(size, '.');
    ASSERT_EQ(put_bytes(copy.data(), view_of(bytes)), copy.data() + size);
    ASSERT_EQ(copy, bytes);
    ASSERT_TRUE(same_bytes(copy.data(), bytes.data(), size));
    for (size_t at = 0; at < size; ++at) {
      copy[at] = '.';
      ASSERT_FALSE(same_bytes(copy.data(), bytes.data(), size)) << size << ' ' << at;
      copy[at] = bytes[at];
    }
  }
}

TEST(PlainText, OnlyJsonsOwnNumbersAreTaken) {
  const std::pair<const char*, size_t> cases[] = {{"0", 1},  {"-0.50,", 5}, {"12e3", 2}, {"-", 0},  {"--1", 0},
                                                  {"01", 0}, {"-01", 0},    {"1.", 0},   {".5", 0}, {"+1", 0}};
  for (const auto& [text, size] : cases) EXPECT_EQ(plain_number(text), size) << text;
}

TEST(PlainText, ShortNumbersHaveTheirValue) {
  std::mt19937 random(1);
  for (size_t round = 0; round < 2000; ++round) {
    std::string digits(1 + round % 18, '9');
    if (round >= 18) std::ranges::generate(digits, [&] { return static_cast<char>('0' + random() % 10); });
    ASSERT_EQ(short_number(digits), std::stoull(digits));
  }
  for (const char* other : {"", "-1", "1.0", "1234567:", "1234567890123456789"})
    EXPECT_EQ(short_number(other), std::nullopt) << other;
}

}  // namespace
}  // namespace starsink::test
