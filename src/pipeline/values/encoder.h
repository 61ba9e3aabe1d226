#pragma once

#include <cctz/time_zone.h>

#include <atomic>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/assertion.h"
#include "base/plain_values.h"
#include "change/source_type.h"
#include "config/settings.h"
#include "pipeline/values/column_marks.h"
#include "pipeline/values/numbers.h"
#include "starsink/schema.h"
#include "starsink/value.h"

namespace starsink::values {

using config::DateOrder;
using config::InvalidDates;

/// The settings and counters that the encoders of one thread share. It must outlive them.
struct EncoderState {
  cctz::time_zone zone = cctz::utc_time_zone();
  bool sanitize = false;                      ///< Error messages leave out the value.
  std::optional<DateOrder> date_order;        ///< If unset, an ambiguous date is refused.
  std::optional<char> decimal_separator;      ///< '.' or ','. If unset, an ambiguous number is refused.
  std::optional<InvalidDates> invalid_dates;  ///< If unset, the kind of date decides.

  // Counts of the values that the pipeline tells the user about.
  uint64_t zero_dates = 0;
  uint64_t infinite_dates = 0;
  uint64_t cut_fractions = 0;  ///< Times that lost digits past the microsecond.
  uint64_t instants = 0;       ///< Times that were converted to `zone`.
  uint64_t rounded = 0;        ///< Values of `lossy-columns` that lost digits.
  uint64_t cut = 0;            ///< Those that lost their end, their time of day or, like NaN, everything.

  uint64_t respelled = 0;  ///< Rises with each value that leaves a column's `ColumnMemory::spelling` at kOther.

  [[nodiscard]] uint64_t total_count() const {
    return zero_dates + infinite_dates + cut_fractions + instants + rounded + cut;
  }
};

/// The type under which the column reads the source's values. If CSV shows no decimal separator, and the column's
/// earlier input had commas, 1.200 may be either number.
SourceType as_read_by(const Column& column, SourceType source);

/// What the pipeline has learnt about a target column whose source declares no type. All threads share it.
struct ColumnMemory {
  /// A column that holds an integer beyond 2^53 must not become a DOUBLE, and the reverse. Whichever comes first wins.
  enum class Integers {
    kShort,    ///< Neither has happened.
    kLong,     ///< The column has been given an integer that a DOUBLE would round.
    kDoubles,  ///< The column is being changed to DOUBLE, or has been.
  };
  /// Whether Kafka Connect writes the column's decimals or bytes as digits or as base64.
  enum class Encoding { kUnknown, kPlain, kPacked };
  /// How this process has seen the values of an inferred integer column written.
  enum class Spelling {
    kPlain,     ///< As the column prints them.
    kOther,     ///< Some in another way, such as 1,200 or 5.0.
    kRecorded,  ///< Likewise, and the table's record says so.
  };

  std::atomic<bool> inferred = false;  ///< This process chose the column's type.
  /// The column is known to print each of its numbers as it was written, so that it may become one of text.
  std::atomic<bool> as_written = false;
  std::atomic<bool> has_exponents = false;  ///< Its sample had numbers such as 1.2E3, so 12E3 is no code.
  std::atomic<Integers> integers = Integers::kShort;
  std::atomic<Encoding> encoding = Encoding::kUnknown;
  std::atomic<Spelling> spelling = Spelling::kPlain;

  /// Sets `integers` to kLong or kDoubles. Returns false if it already has the other of the two.
  bool settle(Integers wanted) {
    auto found = Integers::kShort;
    return integers.compare_exchange_strong(found, wanted) || found == wanted;
  }
};

/// What a value may lose in order to fit its column.
enum class Loss {
  kFloatingPoint,  ///< A FLOAT, DOUBLE or JSON column may round a fraction, since the user chose such a type.
  kNothing,
  kWhatItMust,  ///< It may be rounded or cut, which is counted. This never applies to a column that orders rows.
};

/// What a column's table and its settings ask of the values.
struct ColumnRules {
  Loss loss = Loss::kFloatingPoint;
  bool orders_rows = false;  ///< The value decides which row wins, as a key or a merge condition does.
  bool mixes_times = false;  ///< A column that was inferred takes times both with and without a zone.
};

/// Converts the values of one source column for its target column. The writer then checks that the result fits the
/// column's range, length and NOT NULL.
class Encoder {
 public:
  /// Pass `memory` if the source declares no type and the column's type may have been inferred. The encoder then
  /// refuses a number that the column would change, because the user did not choose that type. Pass it for
  /// `Wire::kConnect` too, so that the encoder can learn how decimals are written.
  Encoder(const SourceType& source, const Column& target, EncoderState& state, ColumnMemory* memory = nullptr,
          ColumnRules rules = {});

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

  /// A value that `plain_value` accepts for the column can bypass the encoder if it has at most this many bytes.
  /// Returns 0 if the source has a type of its own, since the same text may then mean another value.
  [[nodiscard]] size_t max_verbatim_bytes() const {
    return source_ == SourceType{} && times_pass_ == is_temporal(target_.type.kind) ? longest_passing_number_ : 0;
  }

 private:
  /// A quick test for the common values that need no conversion. It may miss some.
  [[nodiscard, gnu::always_inline]] bool passes(std::string_view token) const {
    if (token[0] == '"')
      return strings_pass_ ||
             (times_pass_ && plain_time(token, target_.type.kind == TypeKind::kDateTime) == token.size());
    if (token[0] > '9') return token[0] == 'n';
    if (token.size() > longest_passing_number_)
      return long_fractions_pass_ && token.find('.') != std::string_view::npos;
    return numbers_pass_ || (integers_pass_ && digit_prefix(token.substr(sign_bytes_)) == token.size() - sign_bytes_);
  }
  std::string_view convert(const SourceType& source, std::string_view token, std::string& buffer) const;
  std::string_view convert_typed(Value value, std::string& buffer) const;
  [[noreturn]] void refuse(std::string_view token, std::string_view reason) const;
  /// Throws BadValue if the column would not keep all of `token`, which was converted to `number`.
  void check_unchanged(std::string_view token, std::string_view number) const;
  /// Notes in the ColumnMemory if the column would print the number in another way.
  void note_spelling(std::string_view token, std::string_view number) const;

  SourceType source_;
  Column target_;
  EncoderState* state_;
  ColumnMemory* memory_;
  ColumnRules rules_;
  size_t sign_bytes_ = 1;  ///< 0 if a negative integer needs converting.
  size_t longest_passing_number_ = SIZE_MAX;
  bool strings_pass_ = false;
  bool numbers_pass_ = false;
  bool long_fractions_pass_ = false;
  bool integers_pass_ = false;
  bool times_pass_ = false;
};

}  // namespace starsink::values
