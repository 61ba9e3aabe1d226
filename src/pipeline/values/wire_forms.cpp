#include "pipeline/values/wire_forms.h"

#include <openssl/bn.h>
#include <openssl/evp.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <memory>
#include <new>
#include <vector>

#include "base/assertion.h"
#include "base/json_cursor.h"
#include "base/text.h"
#include "pipeline/values/bad_value.h"
#include "pipeline/values/times.h"
#include "starsink/value.h"

namespace starsink::values {
namespace {

std::string bytes_of_base64(std::string_view text) {
  auto bytes = from_base64(text);
  if (!bytes) throw BadValue{"is not base64"};
  return std::move(*bytes);
}

/// The decimal digits of a big-endian two's-complement integer, which has at least one byte.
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

/// Appends a big-endian two's-complement integer, divided by ten to the power of `scale`.
void append_scaled_integer(std::string& out, std::string_view bytes, int scale) {
  constexpr size_t kMostBytes = 64 << 10;  // Enough for PostgreSQL's longest NUMERIC.
  if (bytes.empty() || bytes.size() > kMostBytes) throw BadValue{"is not an encoded number"};
  const std::string integer = integer_text(bytes);
  std::string_view digits = integer;
  if (take_char(digits, '-')) out += '-';
  if (scale <= 0) {
    out += digits;
    if (digits != "0") out.append(static_cast<size_t>(-scale), '0');
    return;
  }
  const auto fraction = static_cast<size_t>(scale);
  if (digits.size() <= fraction) out.append(fraction + 1 - digits.size(), '0');
  out += digits;
  out.insert(out.size() - fraction, 1, '.');
}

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
  bytes += '\0';  // Bits are little-endian and unsigned, so this becomes the sign byte.
  std::ranges::reverse(bytes);
  buffer.clear();
  append_scaled_integer(buffer, bytes, 0);
  return buffer;
}

/// The bytes whose values are the code points of `text`, which is UTF-8.
std::string bytes_of_latin1(std::string_view text) {
  const auto* const utf8 = reinterpret_cast<const uint8_t*>(text.data());
  std::string bytes;
  for (size_t at = 0; at < text.size();) {
    UChar32 code_point = 0;
    U8_NEXT(utf8, at, text.size(), code_point);
    if (code_point < 0 || code_point > 0xFF) throw BadValue{"is binary, but has a character beyond ISO-8859-1"};
    bytes += static_cast<char>(code_point);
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
  // The source holds a SET's bit mask in a Java long, which the 64th member makes negative.
  const auto negative = text.starts_with('-') ? parse_number<int64_t>(text) : std::nullopt;
  const auto ordinal = negative ? std::optional<uint64_t>(*negative) : parse_number<uint64_t>(text);
  if (!ordinal) return token;
  if (labels.empty() && *ordinal != 0) {
    throw BadValue{
        "is the number of an ENUM's or SET's member, and the source has not named the members; give the column a type "
        "such as enum('a','b') or set('a','b') in its table's source-types, or text to store the number"};
  }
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
  const std::string_view given = unquote(token, buffer);
  if (contains(given, ":")) return token;
  std::string text = "\"";
  append_time_of_day(text, given, unit);
  return buffer = text + '"';
}

class ArrayLiteralReader {
 public:
  ArrayLiteralReader(std::string_view literal, char separator) : rest_(literal), separator_(separator) {}

  std::string read() && {
    // An array whose indexes do not start at 1 has its bounds in front, as in [0:1]={5,6}.
    if (rest_.starts_with('[')) rest_.remove_prefix(std::min(rest_.find('{'), rest_.size()));
    array(1);
    if (!trim(rest_).empty()) malformed();
    return std::move(json_);
  }

 private:
  static constexpr int kMaxDimensions = 6;  // PostgreSQL's own limit.

  [[noreturn]] static void malformed() { throw BadValue{"is not an array; write it as [1,2] or {1,2}"}; }

  bool at(char c) { return (rest_ = trim(rest_)).starts_with(c); }

  bool take(char c) { return at(c) && take_char(rest_, c); }

  void array(int dimension) {
    if (dimension > kMaxDimensions || !take('{')) malformed();
    json_ += '[';
    for (bool more = !at('}'); more;) {
      at('{') ? array(dimension + 1) : element();
      more = take(separator_);
      if (more) json_ += ',';
    }
    if (!take('}')) malformed();
    json_ += ']';
  }

  void element() {
    if (take('"')) return quoted_element();
    const std::string_view text =
        trim(rest_.substr(0, rest_.find_first_of(std::string{separator_, '{', '}', '"', '\\'})));
    if (text.empty()) malformed();
    rest_.remove_prefix(text.size());
    if (equals_ignoring_case(text, "NULL")) {
      json_ += "null";
    } else {
      append_json_string(json_, text);
    }
  }

  void quoted_element() {
    std::string text;
    size_t i = 0;
    for (; i < rest_.size() && rest_[i] != '"'; ++i) {
      if (rest_[i] == '\\' && i + 1 < rest_.size()) ++i;
      text += rest_[i];
    }
    if (i == rest_.size()) malformed();
    rest_.remove_prefix(i + 1);
    append_json_string(json_, text);
  }

  std::string_view rest_;
  char separator_;
  std::string json_;
};

}  // namespace

std::string postgres_array_as_json(std::string_view literal, char separator) {
  return ArrayLiteralReader(literal, separator).read();
}

std::string_view unquote(std::string_view token, std::string& buffer) {
  if (!is_string(token)) return token;
  if (token.find('\\') == std::string_view::npos) return token.substr(1, token.size() - 2);
  buffer.clear();
  const bool is_valid = append_unescaped(buffer, token);
  STARSINK_ASSERT(is_valid);  // Decoders validate their JSON. Otherwise the text would be stored cut short.
  return buffer;
}

std::optional<std::string> from_base64(std::string_view text) {
  // OpenSSL skips white space, accepts '=' anywhere, and counts the padding as bytes.
  const size_t padding = text.size() - std::min(text.find('='), text.size());
  const bool blanks = std::ranges::any_of(text, [](char c) { return c <= ' '; });
  if (text.size() % 4 != 0 || padding > 2 || (padding > 0 && text.back() != '=') || blanks) return std::nullopt;
  std::string standard(text);
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  std::string bytes(text.size() / 4 * 3, '\0');
  const int size =
      EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(standard.data()), static_cast<int>(text.size()));
  if (size != static_cast<int>(bytes.size())) return std::nullopt;
  bytes.resize(bytes.size() - padding);
  return bytes;
}

std::string_view quoted_hex(std::string_view bytes, std::string& buffer) {
  buffer.clear();
  Value::bytes(bytes).append_json(buffer);
  return buffer;
}

std::string_view unwrap(const SourceType& source, std::string_view token, std::string& buffer) {
  const auto wrapped = parse_number<int64_t>(is_string(token) ? token.substr(1, token.size() - 2) : token);
  if (!wrapped || *wrapped >= 0) return token;
  const int bits = std::clamp(source.length - 1, 1, 64);
  if (bits < 64 && *wrapped < -(int64_t{1} << (bits - 1)))
    throw BadValue{"is negative, but its source type is unsigned"};
  return buffer = std::to_string(static_cast<uint64_t>(*wrapped) & (UINT64_MAX >> (64 - bits)));
}

bool may_have_wrapped(const SourceType& source, const ColumnType& target) {
  if (source.sign != Sign::kUnknown) return false;
  const ColumnType flinks_type{TypeKind::kDecimal, 20, 0};
  return target.kind == TypeKind::kLargeInt || (source.declared() && target == flinks_type);
}

std::optional<std::string> self_scaled_decimal(const SourceType& source, std::string_view token) {
  std::vector<JsonMember> members;
  if (source.wire != Wire::kConnect || !token.starts_with('{') || split_object(token, members)) return std::nullopt;
  if (members.size() != 2 || members[0].name != R"("scale")" || members[1].name != R"("value")") return std::nullopt;
  try {
    std::string buffer;
    return std::string(unpack_decimal({}, token, buffer));
  } catch (const BadValue&) {
    return std::nullopt;
  }
}

bool is_packed(const SourceType& source) {
  const bool base64 = source.declared() && source.wire == Wire::kBase64;
  return base64 || source.kind == SourceKind::kBinary || source.wire == Wire::kOrdinal ||
         (source.kind == SourceKind::kTime && is_time_unit(source.wire));
}

std::string_view unpack(const SourceType& source, std::string_view token, std::string& buffer) {
  if (!is_packed(source)) return token;
  switch (source.kind) {
    case SourceKind::kInteger:
      return unpack_decimal({.scale = 0}, token, buffer);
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
