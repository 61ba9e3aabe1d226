#include "base/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>

#include "base/json_cursor.h"

namespace starsink {
namespace {

char lower_ascii(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replaced = diagonal + (lower_ascii(letter) == lower_ascii(b[j - 1]) ? 0 : 1);
      diagonal = row[j];
      row[j] = std::min({replaced, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row.back();
}

/// Removes "\uXXXX" from the front of `text`, and returns its value.
std::optional<uint32_t> take_code_unit(std::string_view& text) {
  uint32_t unit = 0;
  if (text.size() < 6 || !text.starts_with("\\u")) return std::nullopt;
  if (std::from_chars(&text[2], &text[2] + 4, unit, 16).ptr != &text[2] + 4) return std::nullopt;
  text.remove_prefix(6);
  return unit;
}

/// Removes one "\uXXXX", or a surrogate pair, from the front of `text`, and appends the character as UTF-8. simdjson
/// does this only for padded input, which would cost a copy of each string.
bool take_code_point(std::string_view& text, std::string& out) {
  const auto first = take_code_unit(text);
  if (!first || (*first >= 0xDC00 && *first <= 0xDFFF)) return false;
  uint32_t point = *first;
  if (point >= 0xD800 && point <= 0xDBFF) {
    const auto second = take_code_unit(text);
    if (!second || *second < 0xDC00 || *second > 0xDFFF) return false;
    point = 0x10000 + ((point - 0xD800) << 10) + (*second - 0xDC00);
  }
  const int continuations = int{point >= 0x80} + int{point >= 0x800} + int{point >= 0x10000};
  constexpr uint32_t kLeads[] = {0x00, 0xC0, 0xE0, 0xF0};
  out += static_cast<char>(kLeads[continuations] | (point >> (6 * continuations)));
  for (int i = continuations - 1; i >= 0; --i) out += static_cast<char>(0x80 | ((point >> (6 * i)) & 0x3F));
  return true;
}

constexpr std::string_view kEscapeLetters = "\"\\bfnrt/";
constexpr std::string_view kEscapedBytes = "\"\\\b\f\n\r\t/";

void append_escape(std::string& out, char c) {
  if (const size_t known = kEscapedBytes.find(c); known != std::string_view::npos) {
    out += '\\';
    out += kEscapeLetters[known];
  } else {
    out += fmt::format("\\u{:04x}", static_cast<int>(c));
  }
}

bool is_control(char c) { return static_cast<unsigned char>(c) < 0x20; }

/// The length of the UTF-8 character at the start of `text`, or 0 if it is not valid.
size_t utf8_length(std::string_view text) {
  const auto length = static_cast<size_t>(std::max(std::countl_one(static_cast<unsigned char>(text[0])), 1));
  return is_utf8(text.substr(0, length)) ? length : 0;
}

}  // namespace

std::string to_lower(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), lower_ascii);
  return lower;
}

bool equals_ignoring_case(std::string_view a, std::string_view b) {
  return std::ranges::equal(a, b, {}, lower_ascii, lower_ascii);
}

bool is_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 0x80; });
}

std::string_view trim(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find(separator, start), text.size());
    if (const auto part = trim(text.substr(start, end - start)); !part.empty()) parts.emplace_back(part);
    start = end + 1;
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string joined;
  for (const auto& part : parts) {
    if (&part != parts.data()) joined += separator;
    joined += part;
  }
  return joined;
}

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

void append_hex(std::string& out, std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  for (const char byte : bytes) {
    out += kDigits[static_cast<unsigned char>(byte) >> 4];
    out += kDigits[byte & 0xF];
  }
}

bool is_hex_bytes(std::string_view text) {
  return text.size() % 2 == 0 && text.find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

std::string printable(std::string_view text, size_t limit) {
  std::string out;
  size_t at = 0;
  while (at < text.size() && at < limit) {
    const size_t length = utf8_length(text.substr(at));
    if (length == 0) {
      out += fmt::format("\\x{:02x}", static_cast<unsigned char>(text[at]));
    } else if (is_control(text[at])) {
      append_escape(out, text[at]);
    } else {
      out += text.substr(at, length);
    }
    at += std::max<size_t>(length, 1);
  }
  return at < text.size() ? out + "..." : out;
}

std::string nearest(std::string_view word, const std::vector<std::string>& candidates) {
  std::string best;
  size_t best_distance = 2 + word.size() / 3;
  for (const auto& candidate : candidates) {
    if (word.size() > candidate.size() * 2 + 2) continue;
    if (const size_t distance = edit_distance(word, candidate); distance < best_distance) {
      best = candidate;
      best_distance = distance;
    }
  }
  return best;
}

void append_json_string(std::string& out, std::string_view text) {
  out += '"';
  size_t plain_from = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '"' && text[i] != '\\' && !is_control(text[i])) continue;
    out += text.substr(plain_from, i - plain_from);
    append_escape(out, text[i]);
    plain_from = i + 1;
  }
  out += text.substr(plain_from);
  out += '"';
}

std::string json_string(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

bool append_unescaped(std::string& out, std::string_view quoted) {
  if (quoted.size() < 2) return false;
  std::string_view rest = quoted.substr(1, quoted.size() - 2);
  for (size_t slash = rest.find('\\'); slash != std::string_view::npos; slash = rest.find('\\')) {
    out += rest.substr(0, slash);
    rest.remove_prefix(slash);
    if (const size_t known = rest.size() < 2 ? std::string_view::npos : kEscapeLetters.find(rest[1]);
        known != std::string_view::npos) {
      out += kEscapedBytes[known];
      rest.remove_prefix(2);
    } else if (!take_code_point(rest, out)) {
      return false;
    }
  }
  out += rest;
  return true;
}

}  // namespace starsink
