#pragma once

#include <cctz/time_zone.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/assertion.h"
#include "base/plain_values.h"
#include "base/text.h"
#include "change/source_type.h"
#include "config/format_choices.h"
#include "pipeline/values/numbers.h"
#include "starsink/schema.h"
#include "starsink/value.h"

namespace starsink::values {

using config::DateOrder;
using config::InvalidDates;

/// What the encoders of one thread share. It must outlive them.
struct EncoderState {
  cctz::time_zone zone = cctz::utc_time_zone();
  bool sanitize = false;                  ///< Messages name no value.
  std::optional<DateOrder> date_order;    ///< If unset, an ambiguous date is a bad value.
  std::optional<char> decimal_separator;  ///< '.' or ','. If unset, an ambiguous number is a bad value.
  InvalidDates invalid_dates = InvalidDates::kNull;

  // Values met so far. The caller warns about them.
  uint64_t zero_dates = 0;
  uint64_t infinite_dates = 0;
  uint64_t cut_fractions = 0;      ///< Times that lost digits past the microsecond.
  uint64_t instants = 0;           ///< Converted to `zone`.
  uint64_t doubtful_decimals = 0;  ///< Read as digits, though they are base64 too.
  std::string doubtful_column;     ///< Of the last of them.
};

/// What a job has learnt of a column that is fed values of undeclared type. All its threads share it.
struct ColumnMemory {
  enum class Integers { kShort, kLong, kDoubles };
  enum class DecimalEncoding { kUnknown, kPlain, kPacked };

  std::atomic<bool> inferred = false;  ///< This process chose its type.
  /// Whether it has been given an integer that a DOUBLE would round, or has become a DOUBLE; never both.
  std::atomic<Integers> integers = Integers::kShort;
  std::atomic<DecimalEncoding> decimal_encoding =
      DecimalEncoding::kUnknown;  ///< How Kafka Connect has been seen to write its decimals.

  /// Moves `integers` on to this state. False if it is in the other one.
  bool settle(Integers wanted) {
    auto found = Integers::kShort;
    return integers.compare_exchange_strong(found, wanted) || found == wanted;
  }
};

/// Writes one source column's values as its target column needs them. It converts only: whether the result fits
/// (range, length, NOT NULL) is the writer's check.
class Encoder {
 public:
  /// `memory` is for a source of undeclared type and a column whose type may have been inferred. Numbers that such a
  /// column would change are refused, since nobody chose that.
  Encoder(const SourceType& source, const Column& target, EncoderState& state, ColumnMemory* memory = nullptr);

  /// Returns the JSON text to store in the column. That is the value's own text if it needs no change; otherwise it is
  /// a constant or lies in `buffer`, which is overwritten. A kJson value must be valid JSON.
  /// Throws kBadData naming the column, the value and the remedy. The caller adds the table and the place.
  std::string_view encode(Value value, std::string& buffer) const {
    if (value.kind() != Value::Kind::kJson) [[unlikely]] {
      return convert_typed(value, buffer);
    }
    const std::string_view token = value.view();
    STARSINK_DEBUG_ASSERT(!token.empty());
    return passes(token) ? token : convert(source_, token, buffer);
  }

  /// The most bytes with which a value in its column's natural spelling passes unchanged and unnoted; 0 if the source's
  /// type gives it another meaning.
  [[nodiscard]] size_t longest_natural() const { return source_ == SourceType{} ? longest_passing_number_ : 0; }

 private:
  [[nodiscard, gnu::always_inline]] bool passes(std::string_view token) const {
    if (token[0] == '"')
      return strings_pass_ ||
             (times_pass_ && plain_time(token, target_.type.kind == TypeKind::kDateTime) == token.size());
    if (token[0] > '9') return token[0] == 'n';
    if (token.size() > longest_passing_number_) return false;
    return numbers_pass_ || (integers_pass_ && digit_prefix(token.substr(1)) == token.size() - 1);
  }
  std::string_view convert(const SourceType& source, std::string_view token, std::string& buffer) const;
  std::string_view convert_typed(Value value, std::string& buffer) const;
  [[noreturn]] void refuse(std::string_view token, std::string_view reason) const;
  // These throw BadValue.
  void check_decimal_encoding(std::string_view token) const;
  void check_unchanged(std::string_view token, std::string_view number) const;

  SourceType source_;
  Column target_;
  EncoderState* state_;
  ColumnMemory* memory_ = nullptr;  ///< Only for a column of numbers.
  size_t longest_passing_number_ = SIZE_MAX;
  bool strings_pass_ = false;
  bool numbers_pass_ = false;
  bool integers_pass_ = false;
  bool times_pass_ = false;
  mutable WrittenNumbers written_numbers_;
};

}  // namespace starsink::values
