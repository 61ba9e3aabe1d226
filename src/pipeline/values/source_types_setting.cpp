#include <fmt/format.h>

#include <array>

#include "base/text.h"
#include "pipeline/values/encoder.h"
#include "starsink/error.h"

namespace starsink::values {
namespace {

struct NamedSourceType {
  std::string_view name;
  SourceKind kind;
  Wire wire;
};

constexpr auto kNamedSourceTypes = std::to_array<NamedSourceType>({
    {"epoch-days", SourceKind::kDate, Wire::kDays},
    {"epoch-seconds", SourceKind::kInstant, Wire::kSeconds},
    {"epoch-millis", SourceKind::kInstant, Wire::kMillis},
    {"epoch-micros", SourceKind::kInstant, Wire::kMicros},
    {"epoch-nanos", SourceKind::kInstant, Wire::kNanos},
    {"utc-datetime", SourceKind::kInstant, Wire::kPlain},
    {"local-epoch-seconds", SourceKind::kDateTime, Wire::kSeconds},
    {"local-epoch-millis", SourceKind::kDateTime, Wire::kMillis},
    {"local-epoch-micros", SourceKind::kDateTime, Wire::kMicros},
    {"local-epoch-nanos", SourceKind::kDateTime, Wire::kNanos},
    {"time-millis", SourceKind::kTime, Wire::kMillis},
    {"time-micros", SourceKind::kTime, Wire::kMicros},
    {"time-nanos", SourceKind::kTime, Wire::kNanos},
    {"decimal", SourceKind::kDecimal, Wire::kPlain},
    {"double", SourceKind::kDouble, Wire::kPlain},
    {"base64", SourceKind::kBinary, Wire::kBase64},
    {"hex", SourceKind::kBinary, Wire::kHex},
    {"json-text", SourceKind::kJson, Wire::kQuoted},
    {"text", SourceKind::kText, Wire::kPlain},
});

}  // namespace

SourceType parse_source_type(std::string_view text) {
  const std::string name = to_lower(trim(text));
  std::string choices;
  for (const auto& named : kNamedSourceTypes) {
    if (named.name == name) return {.kind = named.kind, .wire = named.wire};
    choices += fmt::format("{}, ", named.name);
  }
  constexpr std::string_view kDecimal = "decimal-base64(";
  if (name.starts_with(kDecimal) && name.ends_with(')')) {
    const auto digits = std::string_view(name).substr(kDecimal.size(), name.size() - kDecimal.size() - 1);
    if (const auto scale = parse_number<uint8_t>(trim(digits))) {
      return {.kind = SourceKind::kDecimal, .wire = Wire::kBase64, .scale = *scale};
    }
  }
  throw Error(ErrorKind::kConfig, fmt::format("source-types: '{}' is not a source type; use one of {}{}SCALE)",
                                              printable(text), choices, kDecimal));
}

}  // namespace starsink::values
