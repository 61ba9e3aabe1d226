// The functions that translated statements call, beside SQLite's own.

#include <fmt/format.h>

#include <algorithm>

#include "sandbox/data/decimal.h"
#include "sandbox/data/sets.h"
#include "sandbox/data/sqlite.h"
#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

using Texts = std::vector<std::string>;

Value exact_or_null(const std::optional<Decimal>& number) { return number ? Value(number->text()) : Value(); }
Value text_or_null(const std::optional<std::string>& text) { return text ? Value(*text) : Value(); }
int small_integer(const std::string& text) { return static_cast<int>(to_integer(text).value_or(0)); }

Value convert_call(const Texts& a) {
  return convert(a[0], {static_cast<Type::Kind>(small_integer(a[1])), small_integer(a[2]), small_integer(a[3])});
}

Value date_trunc_call(const Texts& a) {
  const std::string start = "0000-01-01 00:00:00";
  const std::size_t kept = date_unit_characters(a[0]);
  return kept >= a[1].size() ? a[1] : (a[1].substr(0, kept) + start.substr(kept)).substr(0, a[1].size());
}

Value unhex_call(const Texts& a) { return from_hex(a[0]).value_or(""); }

/// The empty text gives NULL, as bad text does.
Value from_base64_call(const Texts& a) { return a[0].empty() ? Value() : text_or_null(from_base64(a[0])); }

/// Any other format means hex, "base64" too.
Value to_binary_call(const Texts& a) {
  if (equal_ignoring_case(a[1], "utf8")) return a[0];
  return equal_ignoring_case(a[1], "encode64") ? from_base64_call(a) : unhex_call(a);
}

Value to_bitmap_call(const Texts& a) {
  const auto set = set_of(a[0]);
  if (set && set_size(*set) == 1 && a[0].find(',') == std::string::npos) return *set;
  throw Error(fmt::format(
      "The input: {} is not valid, to_bitmap only support bigint value from 0 to 18446744073709551615 currently",
      a[0].substr(0, 200)));
}

constexpr ScalarFunction kScalarFunctions[] = {
    {"convert", 4, convert_call},
    {"date_trunc", 2, date_trunc_call},
    {"concat", -1, [](const Texts& a) { return Value(join(a, "")); }},
    {"unhex", 1, unhex_call},
    {"bytes_hex", 1, [](const Texts& a) { return Value(to_hex(a[0])); }},
    {"from_base64", 1, from_base64_call},
    {"to_base64", 1, [](const Texts& a) { return a[0].empty() ? Value() : Value(to_base64(a[0])); }},
    {"to_binary", 1, unhex_call},
    {"to_binary", 2, to_binary_call},
    {"to_bitmap", 1, to_bitmap_call},
    {"set_of", 1, [](const Texts& a) { return text_or_null(set_of(a[0])); }},
    {"set_size", 1, [](const Texts& a) { return Value(set_size(a[0])); }},
    {"hash32", 1, [](const Texts& a) { return Value(std::to_string(member_hash(a[0]) & 0xFFFFFFFF)); }},
    {"hash64", 1, [](const Texts& a) { return Value(std::to_string(member_hash(a[0]))); }},
    {"exact_plus", 2,
     [](const Texts& a) { return exact_or_null(Decimal::or_zero(a[0]).plus(Decimal::or_zero(a[1]))); }},
    {"exact_times", 2,
     [](const Texts& a) { return exact_or_null(Decimal::or_zero(a[0]).times(Decimal::or_zero(a[1]))); }},
    {"exact_round", 2,
     [](const Texts& a) {
       return exact_or_null(Decimal::parse(a[0], std::clamp(small_integer(a[1]), 0, Decimal::kMaxDigits)));
     }},
};

}  // namespace

std::span<const ScalarFunction> scalar_functions() { return kScalarFunctions; }

}  // namespace starsink::sandbox
