#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "base/text.h"

namespace starsink::sink {

/// A number as written, taken apart but never converted.
struct NumberText {
  bool negative = false;
  std::string_view whole;
  std::string_view fraction;
  bool has_exponent = false;
  int exponent = 0;

  /// Reads a JSON number, or a JSON string that holds one, in which leading zeros are allowed.
  static std::optional<NumberText> of(std::string_view json) {
    const bool quoted = json.size() >= 2 && json.front() == '"';
    if (quoted) json = json.substr(1, json.size() - 2);
    NumberText number;
    number.negative = take(json, '-');
    number.whole = take_digits(json);
    if (number.whole.empty() || (!quoted && number.whole.size() > 1 && number.whole.front() == '0'))
      return std::nullopt;
    if (json.empty()) return number;
    if (take(json, '.') && (number.fraction = take_digits(json)).empty()) return std::nullopt;
    number.has_exponent = take(json, 'e') || take(json, 'E');
    if (number.has_exponent) {
      const bool down = !take(json, '+') && take(json, '-');
      const std::string_view digits = take_digits(json);
      if (digits.empty()) return std::nullopt;
      constexpr int kBeyondAnyType = 1'000'000'000;
      number.exponent = std::min(parse_number<int>(digits).value_or(kBeyondAnyType), kBeyondAnyType) * (down ? -1 : 1);
    }
    return json.empty() ? std::optional(number) : std::nullopt;
  }

  /// The digit at an index counted from the first of `whole`; zero outside the text.
  [[nodiscard]] int digit(long index) const {
    const auto at = static_cast<size_t>(index);
    if (at < whole.size()) return whole[at] - '0';
    return index >= 0 && at - whole.size() < fraction.size() ? fraction[at - whole.size()] - '0' : 0;
  }
  /// The index of the first digit after the decimal point.
  [[nodiscard]] long point() const { return static_cast<long>(whole.size()) + exponent; }

  struct Extent {
    long before_point = 0;
    long after_point = 0;
  };
  /// How many digits the value needs on either side of the point.
  [[nodiscard]] Extent extent() const {
    long first = 0;
    auto end = static_cast<long>(whole.size() + fraction.size());
    while (first < end && digit(first) == 0) ++first;
    while (first < end && digit(end - 1) == 0) --end;
    if (first == end) return {};
    return {std::max(0L, point() - first), std::max(0L, end - point())};
  }

 private:
  static bool take(std::string_view& text, char c) {
    const bool found = !text.empty() && text.front() == c;
    text.remove_prefix(found ? 1 : 0);
    return found;
  }
  static std::string_view take_digits(std::string_view& text) {
    size_t count = 0;
    while (count < text.size() && is_digit(text[count])) ++count;
    const std::string_view digits(text.data(), count);
    text.remove_prefix(count);
    return digits;
  }
};

}  // namespace starsink::sink
