#include "starsink/value.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>

#include "base/date_time.h"
#include "base/exact_number.h"
#include "base/json_cursor.h"
#include "base/text.h"
#include "starsink/error.h"

namespace starsink {
namespace {

[[noreturn]] void refuse_value(const std::string& reason) { throw Error(ErrorKind::kBadData, reason); }

void append_time(std::string& out, int64_t micros_since_1970, bool with_time) {
  if (!append_json_time(out, LocalTime(std::chrono::microseconds(micros_since_1970)), with_time)) {
    refuse_value("the date lies outside the years 0000 to 9999, which are all that StarRocks stores");
  }
}

}  // namespace

Value Value::real(double value) { return {Kind::kReal, std::bit_cast<int64_t>(value)}; }

void Value::append_json(std::string& out) const {
  switch (kind()) {
    case Kind::kJson:
      out += view();
      return;
    case Kind::kNull:
      out += "null";
      return;
    case Kind::kBoolean:
      out += payload_ != 0 ? "true" : "false";
      return;
    case Kind::kInteger:
      fmt::format_to(std::back_inserter(out), "{}", payload_);
      return;
    case Kind::kReal: {
      const auto number = std::bit_cast<double>(payload_);
      if (!std::isfinite(number)) refuse_value("the number is NaN or infinite, which StarRocks cannot store");
      fmt::format_to(std::back_inserter(out), "{}", number);
      return;
    }
    case Kind::kDecimal:
      if (!is_json_number(view())) {
        refuse_value("the decimal is not a number; write it like -12.50");
      }
      out += view();
      return;
    case Kind::kText:
      if (!is_utf8(view())) refuse_value("the text is not UTF-8; convert it, or pass it as bytes");
      append_json_string(out, view());
      return;
    case Kind::kBytes:
      out += '"';
      append_hex(out, view());
      out += '"';
      return;
    case Kind::kDate: {
      // The clamp keeps the product from overflowing. A day that it moves is still out of range.
      constexpr int64_t kMicrosPerDay = 86'400'000'000;
      append_time(out, std::clamp(payload_, INT64_MIN / kMicrosPerDay, INT64_MAX / kMicrosPerDay) * kMicrosPerDay,
                  false);
      return;
    }
    case Kind::kDateTime:
    case Kind::kInstant:
      append_time(out, payload_, true);
      if (kind() == Kind::kInstant) out.insert(out.size() - 1, 1, 'Z');
      return;
  }
}

}  // namespace starsink
