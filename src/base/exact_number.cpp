#include "base/exact_number.h"

#include <charconv>
#include <iterator>
#include <limits>

#include "base/assertion.h"

namespace starsink {
namespace {

template <typename Float>
bool fits_binary_float(const ExactNumber& number) {
  const auto value = parse_number<Float>(number.text());
  if (!value) return false;
  const std::string digits = number.significant_digits();
  const bool whole = number.is_written_as_integer();
  if ((whole ? number.whole.size() : digits.size()) <= std::numeric_limits<Float>::digits10) return true;
  // Only the binary value's own digits can match an integer or a longer number, so all of them are printed.
  constexpr int kMostExactDigits = 767;
  const bool exactly = whole || digits.size() > std::numeric_limits<double>::max_digits10;
  char text[kMostExactDigits + 16];
  const auto written =
      std::to_chars(std::begin(text), std::end(text), static_cast<double>(*value), std::chars_format::scientific,
                    (exactly ? kMostExactDigits : static_cast<int>(digits.size())) - 1);
  const auto printed = parse_loose_number({text, written.ptr});
  return printed && printed->significant_digits() == digits;
}

}  // namespace

std::string ExactNumber::significant_digits() const {
  std::string digits;
  for (int64_t i = first_significant(), end = end_of_significant(); i < end; ++i) {
    digits += static_cast<char>('0' + digit(i));
  }
  return digits;
}

std::string ExactNumber::text() const {
  constexpr int64_t kMostZeros = 100;
  std::string digits = significant_digits();
  if (digits.empty()) return "0";
  const int64_t before_point = point() - first_significant();
  const int64_t trailing_zeros = point() - end_of_significant();
  if (trailing_zeros > kMostZeros || before_point < -kMostZeros) {
    digits += 'e' + std::to_string(trailing_zeros);
  } else if (trailing_zeros >= 0) {
    digits.append(static_cast<size_t>(trailing_zeros), '0');
  } else if (before_point <= 0) {
    digits = "0." + std::string(static_cast<size_t>(-before_point), '0') + digits;
  } else {
    digits.insert(static_cast<size_t>(before_point), 1, '.');
  }
  return negative ? '-' + digits : digits;
}

bool ExactNumber::fits(const ColumnType& type) const {
  switch (type.kind) {
    case TypeKind::kTinyInt:
      return fits_integer("128");
    case TypeKind::kSmallInt:
      return fits_integer("32768");
    case TypeKind::kInt:
      return fits_integer("2147483648");
    case TypeKind::kBigInt:
      return fits_integer("9223372036854775808");
    case TypeKind::kLargeInt:
      return fits_integer("170141183460469231731687303715884105728");
    case TypeKind::kFloat:
      return fits_binary_float<float>(*this);
    case TypeKind::kDouble:
      return fits_binary_float<double>(*this);
    default:
      STARSINK_DEBUG_ASSERT(type.kind == TypeKind::kDecimal);
      return scale() <= type.scale && whole_digits() <= type.length - type.scale;
  }
}

bool ExactNumber::fits_integer(std::string_view limit) const {
  if (!is_written_as_integer() && scale() > 0) return false;
  const auto size = static_cast<int64_t>(limit.size());
  if (point() < size) return true;
  if (whole_digits() != size) return whole_digits() < size;
  int64_t index = point() - size;
  for (const char limit_digit : limit) {
    if (const int own = digit(index++); own != limit_digit - '0') return own < limit_digit - '0';
  }
  return negative;
}

std::optional<ExactNumber> parse_loose_number(std::string_view text) {
  return ExactNumber::parse(text, ExactNumber::Spelling::kLoose);
}

}  // namespace starsink
