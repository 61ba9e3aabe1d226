#pragma once

// Choices of the pipeline file that decoders and encoders act on.

namespace starsink::config {

enum class DateOrder { kYearMonthDay, kDayMonthYear, kMonthDayYear };

/// What becomes of zero and infinite dates.
enum class InvalidDates {
  kNull,   ///< NULL; as kClamp where the column is NOT NULL.
  kClamp,  ///< The first or last moment that StarRocks has.
  kError,
};

}  // namespace starsink::config
