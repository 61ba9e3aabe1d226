#include "base/json_cursor.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>

#include "starsink/error.h"

namespace starsink {

void JsonCursor::fail(std::string_view expected) const {
  const std::string_view passed = since(begin_);
  const auto breaks = std::count(passed.begin(), passed.end(), '\n');
  std::string place = fmt::format("byte {}", passed.size() - (passed.rfind('\n') + 1) + 1);
  if (breaks > 0) place += fmt::format(" of the record's line {}", breaks + 1);
  throw Error(ErrorKind::kBadData, fmt::format("malformed JSON at {}: expected {}{}", place, expected,
                                               at_ == end_ ? ", but the record ends there" : ""));
}

std::string_view JsonCursor::literal_or_nested(size_t depth) {
  const char* start = at_;
  if (take("null") || take("true") || take("false")) return since(start);
  const char first = peek();
  if (depth >= max_depth_ && (first == '{' || first == '[')) {
    throw Error(
        ErrorKind::kBadData,
        fmt::format("JSON nesting is deeper than the limit of {} levels; see pipeline.max-nesting", max_depth_));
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
  const auto beyond_ascii = [](char c) { return static_cast<signed char>(c) < 0; };
  bool ascii = true;
  for (; at_ == end_ || *at_ != '"'; at_ = skip_plain(at_)) {
    if (at_ == end_) fail("a closing quote");
    if (*at_ == '\\') {
      pass_escape();
    } else if (beyond_ascii(*at_)) {
      ascii = false;
      at_ = std::find_if_not(at_, end_, beyond_ascii);
    } else {
      fail("a closing quote, or an escape in place of this control character");
    }
  }
  if (!ascii && !is_utf8(since(start))) {
    at_ = start;
    fail("UTF-8 in this string; save the input as UTF-8");
  }
}

void JsonCursor::pass_escape() {
  escaped_ = true;
  if (take("\\u")) {
    const unsigned unit = code_unit();
    if (unit < 0xD800 || unit > 0xDFFF) return;
    if (unit > 0xDBFF || !take("\\u") || (code_unit() & 0xFC00) != 0xDC00) fail("both halves of a surrogate pair");
    return;
  }
  ++at_;
  if (at_ == end_ || !contains("\"\\/bfnrt", rest().substr(0, 1))) fail("a valid escape");
  ++at_;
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
