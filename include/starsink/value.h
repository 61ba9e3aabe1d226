#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "starsink/export.h"

namespace starsink {

/// One value of a row. It is a view: it owns no text, and the writer copies what it needs during the call.
class STARSINK_API Value {
 public:
  enum class Kind : uint8_t {
    kJson,
    kNull,
    kBoolean,
    kInteger,
    kReal,
    kDecimal,
    kText,
    kBytes,
    kDate,
    kDateTime,
    kInstant,
  };

  /// Empty JSON text, which no column takes.
  Value() : Value(Kind::kJson, std::string_view()) {}
  /// A plain string is JSON text, such as `12`, `"a"` or `[1,2]`, as it is for `Row`. For a string value, use `text`.
  // NOLINTNEXTLINE(google-explicit-constructor)
  Value(const std::convertible_to<std::string_view> auto& json) : Value(Kind::kJson, std::string_view(json)) {}

  static Value null() { return {Kind::kNull, 0}; }
  static Value boolean(bool value) { return {Kind::kBoolean, value ? 1 : 0}; }
  static Value integer(int64_t value) { return {Kind::kInteger, value}; }
  /// Must be finite, as StarRocks stores no NaN or infinity. In an integer or DECIMAL column, a whole number keeps its
  /// exact value, and any other number counts as the shortest decimal that identifies it, such as 0.1.
  static Value real(double value);
  /// An exact number of any size, written as in JSON, such as "-12.50" or "1e3".
  static Value decimal(std::string_view digits) { return {Kind::kDecimal, digits}; }
  /// UTF-8 text, which needs no quoting or escaping.
  static Value text(std::string_view utf8) { return {Kind::kText, utf8}; }
  /// Raw bytes, for a VARBINARY column.
  static Value bytes(std::string_view raw) { return {Kind::kBytes, raw}; }
  static Value date(std::chrono::sys_days day) { return {Kind::kDate, day.time_since_epoch().count()}; }
  /// A wall-clock time, which is stored as it is.
  static Value datetime(std::chrono::local_time<std::chrono::microseconds> time) {
    return {Kind::kDateTime, time.time_since_epoch().count()};
  }
  /// A point in time, which is stored as the wall-clock time of the sink's time zone.
  static Value instant(std::chrono::sys_time<std::chrono::microseconds> time) {
    return {Kind::kInstant, time.time_since_epoch().count()};
  }

  [[nodiscard]] Kind kind() const { return static_cast<Kind>(size_and_kind_ & kKindMask); }
  /// What a kJson, kDecimal, kText or kBytes value was made from. Empty for the other kinds.
  [[nodiscard]] std::string_view view() const {
    return {reinterpret_cast<const char*>(payload_), size_and_kind_ >> kKindBits};  // NOLINT(performance-no-int-to-ptr)
  }

  /// Appends the value as JSON text: bytes as a string of hex digits, and an instant as UTC with a final Z. Throws
  /// kBadData for a value that has no such text. A kJson value is appended unchecked.
  void append_json(std::string& out) const;

 private:
  static constexpr size_t kKindBits = 8;
  static constexpr size_t kKindMask = (size_t{1} << kKindBits) - 1;

  Value(Kind kind, int64_t number) : payload_(number), size_and_kind_(static_cast<size_t>(kind)) {}
  Value(Kind kind, std::string_view text)
      : payload_(reinterpret_cast<intptr_t>(text.data())),
        size_and_kind_(text.size() << kKindBits | static_cast<size_t>(kind)) {}

  // Two words, so that a value is passed in registers like the string_view that it usually is.
  int64_t payload_;
  size_t size_and_kind_;
};

}  // namespace starsink
