#include "pipeline/values/wire_forms.h"

#include <algorithm>

#include "base/json_cursor.h"
#include "base/text.h"
#include "formats/binary_text.h"
#include "pipeline/values/bad_value.h"
#include "pipeline/values/numbers.h"
#include "pipeline/values/times.h"

namespace starsink::values {
namespace {

std::string_view unpack_decimal(const SourceType& source, std::string_view token, std::string& buffer) {
  std::string_view packed = token;
  std::optional<int> scale = source.length == 0 && source.scale == -1 ? std::nullopt : std::optional(source.scale);
  if (token.starts_with('{')) {
    std::string_view scale_text;
    JsonCursor(token).read_object({{"scale", &scale_text}, {"value", &packed}});
    scale = parse_number<int16_t>(scale_text);
  } else if (!is_string(token)) {
    return token;
  }
  if (!scale || !is_string(packed)) throw BadValue{"is a packed decimal with no scale or no digits"};
  const std::string bytes = bytes_of_base64(unquote(packed, buffer));
  buffer.clear();
  append_scaled_integer(buffer, bytes, *scale);
  if (source.length > 0 && *scale > source.length &&
      buffer.size() - std::min(buffer.find_first_not_of("-0."), buffer.size()) > static_cast<size_t>(source.length)) {
    throw BadValue{
        "has more digits than its schema's precision, so the scale there cannot be trusted; give the column the type "
        "decimal-base64(SCALE) in its table's source-types"};
  }
  return buffer;
}

std::string_view unpack_bits(std::string_view token, std::string& buffer) {
  std::string bytes = bytes_of_base64(unquote(token, buffer));
  bytes += '\0';  // A sign byte, since bits have no sign.
  std::ranges::reverse(bytes);
  buffer.clear();
  append_scaled_integer(buffer, bytes, 0);
  return buffer;
}

std::string bytes_of_latin1(std::string_view text) {
  std::string bytes;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto lead = static_cast<unsigned char>(text[i]);
    if (lead > 0xC3 || (lead >= 0x80 && ++i == text.size()))
      throw BadValue{"is binary, but has a character beyond ISO-8859-1"};
    bytes += lead < 0x80 ? text[i] : static_cast<char>(lead << 6 | (text[i] & 0x3F));
  }
  return bytes;
}

std::string_view unpack_binary(Wire wire, std::string_view token, std::string& buffer) {
  if (!is_string(token)) throw BadValue{"is not a string, as binary must be"};
  const std::string_view text = unquote(token, buffer);
  if (wire == Wire::kBase64) return quoted_hex(bytes_of_base64(text), buffer);
  if (wire == Wire::kLatin1) return quoted_hex(bytes_of_latin1(text), buffer);
  const std::string_view digits = text.substr(text.starts_with("\\x") || text.starts_with("0x") ? 2 : 0);
  if (!is_hex_bytes(digits)) {
    throw BadValue{"is not hex; if it is base64, give the column the type base64 in its table's source-types"};
  }
  return buffer = '"' + to_lower(digits) + '"';
}

std::string_view unpack_labels(const SourceType& source, std::string_view token, std::string& buffer) {
  const auto& labels = source.labels;
  const std::string_view text = unquote(token, buffer);
  // The 64th member of a SET makes Java's long negative.
  const auto negative = text.starts_with('-') ? parse_number<int64_t>(text) : std::nullopt;
  const auto ordinal = negative ? std::optional<uint64_t>(*negative) : parse_number<uint64_t>(text);
  if (!ordinal || labels.empty()) return token;
  const bool set = source.kind == SourceKind::kSet;
  if (set ? (labels.size() < 64 && *ordinal >> labels.size() != 0) : *ordinal > labels.size()) {
    if (std::ranges::find(labels, text) != labels.end()) return token;
    throw BadValue{"is not one of its ENUM's or SET's members"};
  }
  std::vector<std::string> chosen;
  for (size_t i = 0; i < labels.size(); ++i) {
    if (set ? (i < 64 && (*ordinal >> i & 1) != 0) : i + 1 == *ordinal) chosen.push_back(labels[i]);
  }
  return buffer = json_string(join(chosen, ","));
}

std::string_view unpack_time(Wire unit, std::string_view token, std::string& buffer) {
  if (contains(token, ":")) return token;
  std::string text = "\"";
  append_time_of_day(text, unquote(token, buffer), unit);
  return buffer = text + '"';
}

}  // namespace

std::string_view unquote(std::string_view token, std::string& buffer) {
  if (!is_string(token)) return token;
  if (token.find('\\') == std::string_view::npos) return token.substr(1, token.size() - 2);
  buffer.clear();
  append_unescaped(buffer, token);
  return buffer;
}

std::string bytes_of_base64(std::string_view text) {
  auto bytes = formats::from_base64(text);
  if (!bytes) throw BadValue{"is not base64"};
  return std::move(*bytes);
}

std::string_view quoted_hex(std::string_view bytes, std::string& buffer) {
  buffer = '"';
  append_hex(buffer, bytes);
  return buffer += '"';
}

bool is_packed(const SourceType& source) {
  const bool base64 = source.declared() && source.wire == Wire::kBase64;
  return base64 || source.kind == SourceKind::kBinary || source.wire == Wire::kOrdinal ||
         (source.kind == SourceKind::kTime && is_time_unit(source.wire));
}

std::string_view unpack(const SourceType& source, std::string_view token, std::string& buffer) {
  if (!is_packed(source)) return token;
  switch (source.kind) {
    case SourceKind::kDecimal:
      return unpack_decimal(source, token, buffer);
    case SourceKind::kBits:
      return is_string(token) ? unpack_bits(token, buffer) : token;
    case SourceKind::kBinary:
      return unpack_binary(source.wire, token, buffer);
    case SourceKind::kTime:
      return unpack_time(source.wire, token, buffer);
    default:
      return unpack_labels(source, token, buffer);
  }
}

}  // namespace starsink::values
