#include "base/json_cursor.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <array>

#include "starsink/error.h"

namespace starsink {
namespace {

/// A rule for `plain_text::prefix` that stops at a quote, a backslash or a control character, but not at UTF-8.
struct StringSyntax {
  static bool stops(char c) { return static_cast<unsigned char>(c) < ' ' || c == '"' || c == '\\'; }
#ifdef __SSE2__
  static __m128i stops(__m128i bytes) {
    return _mm_andnot_si128(_mm_cmplt_epi8(bytes, _mm_setzero_si128()), plain_text::NotPlain::stops(bytes));
  }
#endif
};

/// For each letter, the byte that it stands for after a backslash, or 0 if it is no escape.
constexpr auto kByteOfEscape = [] {
  std::array<unsigned char, 256> bytes{};
  for (size_t i = 0; i < kEscapeLetters.size(); ++i) bytes[static_cast<uint8_t>(kEscapeLetters[i])] = kEscapedBytes[i];
  return bytes;
}();

/// simdjson decodes only whole strings in padded buffers, which would cost a copy and a parse of each string.
void append_utf8(std::string& out, unsigned point) {
  const int continuations = int{point >= 0x80} + int{point >= 0x800} + int{point >= 0x10000};
  constexpr unsigned kLeads[] = {0x00, 0xC0, 0xE0, 0xF0};
  out += static_cast<char>(kLeads[continuations] | (point >> (6 * continuations)));
  for (int i = continuations - 1; i >= 0; --i) out += static_cast<char>(0x80 | ((point >> (6 * i)) & 0x3F));
}

}  // namespace

void JsonCursor::fail(std::string_view expected) const {
  const std::string_view passed = since(begin_);
  const auto breaks = std::count(passed.begin(), passed.end(), '\n');
  std::string place = fmt::format("byte {}", passed.size() - (passed.rfind('\n') + 1) + 1);
  if (breaks > 0) place += fmt::format(" of the record's line {}", breaks + 1);
  const char* hint = "";
  if (at_ == end_) {
    hint = ", but the record ends there";
  } else if (passed.ends_with('0') && is_digit(*at_)) {
    hint = ", since digits with a leading zero are not a number in JSON";
  } else if (trim(passed).ends_with(',') && (*at_ == '}' || *at_ == ']')) {
    hint = ", since JSON allows no comma before a closing bracket";
  }
  throw Error(ErrorKind::kBadData, fmt::format("malformed JSON at {}: expected {}{}", place, expected, hint));
}

std::string_view JsonCursor::literal_or_nested(size_t depth) {
  const char* start = at_;
  if (take("null") || take("true") || take("false")) return since(start);
  const char first = peek();
  if (depth >= max_depth_ && (first == '{' || first == '[')) {
    throw Error(ErrorKind::kBadData,
                fmt::format("JSON nesting is deeper than the limit of {} levels; {}", max_depth_,
                            max_depth_ < kMaxJsonDepth ? "see pipeline.max-nesting" : "flatten the value"));
  }
  if (first == '{') {
    raw_object([&](std::string_view) { value(depth + 1); });
  } else if (first == '[') {
    array([&] { value(depth + 1); });
  } else {
    fail(first == 'N' || first == 'I' ? "a value, and JSON has no NaN or Infinity" : "a value");
  }
  return since(start);
}

void JsonCursor::reach_closing_quote(const char* start) {
  bool ascii = true;
  while (at_ == end_ || *at_ != '"') {
    if (at_ == end_) fail("a closing quote");
    if (*at_ == '\\') {
      escape();
    } else if (static_cast<signed char>(*at_) < 0) {
      ascii = false;
    } else {
      fail("a closing quote, or an escape in place of this control character");
    }
    at_ = ascii ? skip_plain(at_) : at_ + plain_text::prefix<StringSyntax>(at_, rest().size());
  }
  if (!ascii && !is_utf8(since(start))) {
    at_ = start;
    fail("UTF-8 in this string; convert the text to UTF-8, which the starsink command does if you set source.encoding");
  }
}

[[gnu::always_inline]] inline unsigned JsonCursor::escape() {
  escaped_ = true;
  if (take("\\u")) {
    const unsigned unit = code_unit();
    if (unit < 0xD800 || unit > 0xDFFF) return unit;
    const unsigned low = unit <= 0xDBFF && take("\\u") ? code_unit() : 0;
    if (low < 0xDC00 || low > 0xDFFF) fail("both halves of a surrogate pair");
    return 0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00);
  }
  ++at_;
  if (at_ == end_ || kByteOfEscape[static_cast<unsigned char>(*at_)] == 0) fail("a valid escape");
  return kByteOfEscape[static_cast<unsigned char>(*at_++)];
}

unsigned JsonCursor::code_unit() {
  unsigned unit = 0;
  if (end_ - at_ < 4 || std::from_chars(at_, at_ + 4, unit, 16).ptr != at_ + 4) fail("four hex digits");
  at_ += 4;
  return unit;
}

std::string_view JsonCursor::unescape_name(std::string_view quoted) {
  name_ = text_of(quoted);
  return name_;
}

std::optional<std::string> split_object(std::string_view text, std::vector<JsonMember>& members) {
  members.clear();
  try {
    JsonCursor json(text);
    json.raw_object([&](std::string_view name) { members.push_back({name, json.value()}); });
    json.expect_end();
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

bool append_unescaped(std::string& out, std::string_view quoted) {
  if (quoted.size() < 2) return false;
  JsonCursor json(quoted.substr(1, quoted.size() - 2));
  try {
    for (size_t slash = json.rest().find('\\'); slash != std::string_view::npos; slash = json.rest().find('\\')) {
      out.append(json.at_, slash);
      json.at_ += slash;
      append_utf8(out, json.escape());
    }
  } catch (const Error&) {
    return false;
  }
  out += json.rest();
  return true;
}

std::string text_of(std::string_view token) {
  if (!is_string(token)) return std::string(is_set(token) ? token : "");
  std::string text;
  append_unescaped(text, token);
  return text;
}

bool is_json(std::string_view text) {
  try {
    JsonCursor json(text);
    json.value();
    json.expect_end();
    return true;
  } catch (const Error&) {
    return false;
  }
}

bool is_utf8(std::string_view text) { return simdjson::validate_utf8(text.data(), text.size()); }

void append_minified(std::string& out, std::string_view json) {
  const size_t start = out.size();
  out.resize(start + json.size() + simdjson::SIMDJSON_PADDING);
  size_t length = 0;
  if (const auto error = simdjson::minify(json.data(), json.size(), out.data() + start, length)) {
    throw Error(ErrorKind::kBadData, fmt::format("malformed JSON: {}", simdjson::error_message(error)));
  }
  out.resize(start + length);
}

}  // namespace starsink
