#include "pipeline/values/numbers.h"

#include <openssl/bn.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <limits>
#include <memory>
#include <new>

#include "base/text.h"
#include "pipeline/values/bad_value.h"

namespace starsink::values {
namespace {

constexpr size_t kNone = std::string_view::npos;

bool take_one_of(std::string_view& text, char a, char b) {
  if (text.empty() || (text[0] != a && text[0] != b)) return false;
  text.remove_prefix(1);
  return true;
}

bool take_json_integer(std::string_view& text) {
  take_one_of(text, '-', '-');
  const std::string_view digits = take_digits(text);
  return digits.size() == 1 || (!digits.empty() && digits[0] != '0');
}

std::string integer_text(std::string_view bytes) {
  const bool negative = static_cast<signed char>(bytes[0]) < 0;
  if (bytes.size() <= sizeof(int64_t)) {
    uint64_t bits = negative ? ~uint64_t{0} : 0;
    for (const char byte : bytes) bits = bits << 8 | static_cast<unsigned char>(byte);
    return std::to_string(static_cast<int64_t>(bits));
  }
  std::basic_string<unsigned char> magnitude(bytes.begin(), bytes.end());
  if (negative) std::ranges::transform(magnitude, magnitude.begin(), [](unsigned char byte) { return ~byte; });
  const std::unique_ptr<BIGNUM, void (*)(BIGNUM*)> number(
      BN_bin2bn(magnitude.data(), static_cast<int>(magnitude.size()), nullptr), BN_free);
  if (!number || BN_add_word(number.get(), negative ? 1 : 0) == 0) throw std::bad_alloc();
  const std::unique_ptr<char, void (*)(char*)> text(BN_bn2dec(number.get()), [](char* p) { OPENSSL_free(p); });
  if (!text) throw std::bad_alloc();
  return (negative ? "-" : "") + std::string(text.get());
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != kNone; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
}

/// Removes a sign, however it is written, and returns whether it was a minus.
bool take_written_sign(std::string_view& text) {
  const bool bracketed = text.starts_with('(') && text.ends_with(')');
  const bool leading = text.starts_with('-') || text.starts_with('+');
  const bool negative = bracketed || (leading ? text[0] == '-' : text.ends_with('-'));
  if (bracketed || leading) text.remove_prefix(1);
  if (negative && !leading) text.remove_suffix(1);
  return negative;
}

/// Whether the mark at `at` could be the only thousands separator.
bool could_group(std::string_view text, size_t at) {
  return at >= 1 && at <= 3 && text[0] != '0' && text.size() - at == 4 && is_digit(text[at + 2]) &&
         is_json_integer(text.substr(0, at));
}

/// The digits of a whole part that is grouped in threes by one kind of mark, or not at all.
std::optional<std::string> ungroup(std::string_view whole) {
  std::string digits(take_digits(whole));
  const char mark = whole.empty() ? '\0' : whole[0];
  if (mark != '\0' && (digits.empty() || digits.size() > 3 || digits[0] == '0' || !contains("., '", {&mark, 1}))) {
    return std::nullopt;
  }
  while (!whole.empty()) {
    if (!take_one_of(whole, mark, mark)) return std::nullopt;
    const std::string_view group = take_digits(whole);
    if (group.size() != 3) return std::nullopt;
    digits += group;
  }
  return digits;
}

}  // namespace

std::optional<Decimal> Decimal::parse(std::string_view text) {
  Decimal number{.negative = text.starts_with('-')};
  take_one_of(text, '-', '+');
  number.digits = take_digits(text);
  if (take_one_of(text, '.', '.')) {
    const std::string_view fraction = take_digits(text);
    number.digits += fraction;
    number.exponent = -static_cast<int64_t>(fraction.size());
  }
  if (take_one_of(text, 'e', 'E')) {
    const int sign = text.starts_with('-') ? -1 : 1;
    take_one_of(text, '-', '+');
    const auto power = parse_number<int32_t>(take_digits(text));
    if (!power) return std::nullopt;
    number.exponent += int64_t{*power} * sign;
  }
  if (!text.empty() || number.digits.empty()) return std::nullopt;
  number.digits.erase(0, number.digits.find_first_not_of('0'));
  if (number.digits.empty()) return Decimal{};
  for (; number.digits.back() == '0'; ++number.exponent) number.digits.pop_back();
  return number;
}

int64_t Decimal::whole_digits() const { return std::max<int64_t>(static_cast<int64_t>(digits.size()) + exponent, 0); }

std::string Decimal::text() const {
  constexpr int64_t kMostZeros = 100;
  if (digits.empty()) return "0";
  const std::string sign = negative ? "-" : "";
  const int64_t point = static_cast<int64_t>(digits.size()) + exponent;
  if (exponent > kMostZeros || point < -kMostZeros) return sign + digits + 'e' + std::to_string(exponent);
  if (exponent >= 0) return sign + digits + std::string(static_cast<size_t>(exponent), '0');
  if (point <= 0) return sign + "0." + std::string(static_cast<size_t>(-point), '0') + digits;
  return sign + std::string(digits).insert(static_cast<size_t>(point), ".");
}

template <typename Float>
bool fits_float(const Decimal& number) {
  const auto value = parse_number<Float>(number.text());
  if (!value) return false;
  const auto digits = static_cast<int>(number.digits.size());
  if (digits <= std::numeric_limits<Float>::digits10) return true;
  if (digits > std::numeric_limits<double>::max_digits10) return false;
  char text[32];
  const auto written = std::to_chars(std::begin(text), std::end(text), static_cast<double>(*value),
                                     std::chars_format::scientific, digits - 1);
  const auto back = Decimal::parse({text, written.ptr});
  return back && back->digits == number.digits;
}

template bool fits_float<float>(const Decimal&);
template bool fits_float<double>(const Decimal&);

bool is_double(std::string_view number) {
  // Most writers give a double's shortest form, which is quick to tell.
  std::array<char, 32> shortest{};
  const char* end = std::to_chars(shortest.begin(), shortest.end(), parse_number<double>(number).value_or(0)).ptr;
  if (std::string_view(shortest.data(), end) == number) return true;
  const auto exact = Decimal::parse(number);
  return exact && fits_float<double>(*exact);
}

bool is_more_than_number(Value value) {
  if (value.kind() != Value::Kind::kJson && value.kind() != Value::Kind::kText)
    return value.kind() == Value::Kind::kBoolean;
  const std::string_view token = value.view();
  const bool is_quoted = value.kind() == Value::Kind::kJson && token.starts_with('"');
  const std::string_view text = trim(is_quoted ? token.substr(1, token.size() - 2) : token);
  if (equals_ignoring_case(text, "true") || equals_ignoring_case(text, "false")) return true;
  return text.size() > 1 && (text[0] == '+' || text[0] == '0') && std::all_of(text.begin() + 1, text.end(), is_digit);
}

bool is_json_integer(std::string_view text) { return take_json_integer(text) && text.empty(); }

bool is_json_number(std::string_view text) {
  if (!take_json_integer(text)) return false;
  if (take_one_of(text, '.', '.') && take_digits(text).empty()) return false;
  if (!take_one_of(text, 'e', 'E')) return text.empty();
  take_one_of(text, '-', '+');
  return !take_digits(text).empty() && text.empty();
}

void append_scaled_integer(std::string& out, std::string_view bytes, int scale) {
  constexpr size_t kMostBytes = 64 << 10;  // PostgreSQL's longest numeric.
  if (bytes.empty() || bytes.size() > kMostBytes) throw BadValue{"is not an encoded number"};
  const std::string integer = integer_text(bytes);
  std::string_view digits = integer;
  if (take_one_of(digits, '-', '-')) out += '-';
  if (scale <= 0) {
    out += digits;
    if (digits != "0") out.append(static_cast<size_t>(-scale), '0');
    return;
  }
  const size_t fraction = std::min(static_cast<size_t>(scale), digits.size());
  out += fraction == digits.size() ? "0" : digits.substr(0, digits.size() - fraction);
  out += '.';
  out.append(static_cast<size_t>(scale) - fraction, '0');
  out += digits.substr(digits.size() - fraction);
}

bool WrittenNumbers::is_plain(std::string_view number, std::optional<char> separator) {
  take_one_of(number, '-', '-');
  const size_t point = number.find('.');
  return point == kNone || separator == '.' || (!separator && !could_group(number, point));
}

char WrittenNumbers::guess_separator(std::string_view text, bool whole_expected) {
  const size_t last = text.find_last_of(".,");
  if (last == kNone) return '.';
  const char mark = text[last];
  if (text.find(mark) != last) return mark == '.' ? ',' : '.';
  if (!could_group(text, last)) return mark;
  if (mark == ',' || whole_expected || seen_comma_) {
    throw BadValue{"is ambiguous, as its mark may set off thousands or decimals; set source.decimal-separator"};
  }
  assumed_point_ = true;
  return mark;
}

std::optional<Decimal> WrittenNumbers::read(std::string_view text, std::optional<char> separator, bool whole_expected) {
  constexpr size_t kLongestWritten = 400;
  if (text.size() > kLongestWritten) return separator == ',' ? std::nullopt : Decimal::parse(text);
  std::string ascii(text);
  replace_all(ascii, "\u2212", "-");
  replace_all(ascii, "\u2019", "'");
  for (const std::string_view space : {"\u00A0", "\u202F", "\u2009"}) replace_all(ascii, space, " ");
  text = trim(ascii);
  const bool negative = take_written_sign(text);
  if (text.find_first_not_of("0123456789.,' eE+-") != kNone) return std::nullopt;

  const char point = separator ? *separator : guess_separator(text, whole_expected);
  const size_t end = std::min(text.find_first_of(std::string{point, 'e', 'E'}), text.size());
  const auto whole = ungroup(text.substr(0, end));
  std::string rest(text.substr(end));
  if (rest.starts_with(point)) rest[0] = '.';
  auto number = whole ? Decimal::parse((negative ? "-" : "") + *whole + rest) : std::nullopt;
  if (number && point == ',' && !separator) {
    if (assumed_point_) {
      throw BadValue{
          "is in a style with decimal commas, but a number like 1.234 above it was read as having a decimal point; set "
          "source.decimal-separator and load the file again"};
    }
    seen_comma_ = true;
  }
  return number;
}

}  // namespace starsink::values
