#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/exact_number.h"
#include "change/source_type.h"
#include "pipeline/values/encoder.h"
#include "starsink/schema.h"
#include "starsink/value.h"

namespace starsink::values {

/// A summary, of bounded size, of the values of a column whose source declares no type. It gives the type that holds
/// them all.
class ColumnProfile {
 public:
  enum class Role {
    kValue,
    kSortKey,     ///< It cannot be a DOUBLE.
    kPrimaryKey,  ///< It can be neither a DOUBLE nor a DECIMAL.
  };

  void add(const SourceType& source, Value value, const EncoderState& state);

  /// Returns nullopt if there were only nulls.
  [[nodiscard]] std::optional<ColumnType> type(Role role) const;
  /// Whether a numeric column of this type would give each value back as it was written.
  [[nodiscard]] bool keeps_spelling(const ColumnType& type) const;
  /// Whether a number's point or comma may set off thousands or decimals.
  [[nodiscard]] bool is_ambiguous() const { return ambiguous_; }
  /// The comment for a column of these values that is not one of text.
  [[nodiscard]] std::string_view mark() const;
  /// Whether the values are strings from Kafka Connect that could all be its decimals in base64.
  [[nodiscard]] bool may_be_packed_decimals() const { return kinds_ == kText && only_packed_; }
  /// Whether one of the strings ends in '=', which a word does not.
  [[nodiscard]] bool has_padding() const { return padded_; }

  [[nodiscard]] bool has_only_numbers() const { return kinds_ == kNumber && !are_codes(); }
  /// For numbers: the digits before and after the point that a DECIMAL needs, and whether any has an exponent.
  [[nodiscard]] int64_t whole_digits() const { return whole_digits_; }
  [[nodiscard]] int64_t scale() const { return scale_; }
  [[nodiscard]] bool has_exponents() const { return exponent_; }

  /// A fraction with more digits is a measurement, and no amount.
  static constexpr int kMostDigitsOfAmount = 6;

 private:
  enum Kind : unsigned {
    kText = 1,
    kBoolean = 2,
    kDocument = 4,
    kNumber = 8,
    kDate = 16,
    kLocalTime = 32,
    kInstant = 64,
    kLongDocument = 128,  ///< It has a number that a JSON column would round.
  };

  void add_typed(const SourceType& source, Value value, const EncoderState& state);
  static Kind read_time(std::string_view text);
  Kind read_written(std::string_view text, DecimalMark mark, const EncoderState& state);
  void add_number(const ExactNumber& number);
  void note_fraction(const ExactNumber& number);
  /// Whether values that could be numbers are more likely codes, such as 12E3, 192.168.100.101, or 1.1 beside
  /// 1.10.
  [[nodiscard]] bool are_codes() const;
  [[nodiscard]] ColumnType number_type(Role role) const;

  unsigned kinds_ = 0;
  bool written_ = false;  ///< The values are CSV text.
  bool ambiguous_ = false;
  bool only_packed_ = true;  ///< Each string is base64 that is as short as a decimal's.
  bool padded_ = false;

  // The rest is about numbers.
  int64_t whole_digits_ = 0;
  int64_t scale_ = 0;  ///< It counts trailing zeros too.
  int64_t least_scale_ = std::numeric_limits<int64_t>::max();
  bool whole_ = true;  ///< No fraction differs from zero.
  bool fits_bigint_ = true;
  bool fits_largeint_ = true;
  bool fits_double_ = true;
  bool plain_doubles_ = true;  ///< A DOUBLE prints each as it was written.
  bool trailing_zero_ = false;
  bool exponent_ = false;       ///< A number such as 1.2E3 or 1e-5.
  bool bare_exponent_ = false;  ///< CSV text such as 12E3.
  bool restyled_ = false;       ///< A number had spaces, thousands separators, a decimal comma or an unusual sign.
  bool decimal_commas_ = false;
  bool like_phone_number_ = false;
  bool only_dotted_codes_ = true;
  bool two_spellings_ = false;
  std::map<std::string, size_t> fractions_;  ///< The first few numbers with a fraction, and the digits of that.
};

}  // namespace starsink::values
