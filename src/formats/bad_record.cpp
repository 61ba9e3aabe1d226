#include "formats/bad_record.h"

#include <algorithm>
#include <string>

#include "base/text.h"

namespace starsink::formats {
namespace {

/// Removes a string from the front of `text`, and returns whether it closes.
bool skip_faulty_string(std::string_view& text) {
  for (size_t i = 1; i < text.size(); i += text[i] == '\\' ? 2 : 1) {
    if (text[i] != '"') continue;
    // Anything else after a string shows that a quote is missing or unescaped.
    text = trim(text.substr(i + 1));
    return !text.empty() && contains(":,]}", text.substr(0, 1));
  }
  return false;
}

/// Removes a value from the front of `text`, and returns whether its brackets close before the next member.
bool skip_faulty_value(std::string_view& text) {
  std::string closers;
  while (!text.empty()) {
    const char c = text.front();
    if (closers.empty() && (c == ',' || c == '}' || c == ':')) return c != ':';
    if (c == '"') {
      if (!skip_faulty_string(text)) return false;
      continue;
    }
    if (c == '{' || c == '[') closers += c == '{' ? '}' : ']';
    if (c == '}' || c == ']') {
      if (!closers.ends_with(c)) return false;
      closers.pop_back();
    }
    text.remove_prefix(1);
  }
  return false;
}

}  // namespace

std::optional<std::vector<JsonMember>> members_despite_faults(std::string_view text) {
  std::vector<JsonMember> members;
  constexpr size_t kConfluentPrefix = 5;
  text = trim(text.substr(text.starts_with('\0') ? std::min(kConfluentPrefix, text.size()) : 0));
  if (!take_char(text, '{')) return std::nullopt;
  const auto passed_since = [&](std::string_view start) { return trim({start.data(), text.data()}); };
  do {
    const std::string_view name = text = trim(text);
    if (!text.starts_with('"') || !skip_faulty_string(text)) return std::nullopt;
    members.push_back({passed_since(name), {}});
    if (!take_char(text, ':')) return std::nullopt;
    const std::string_view value = text;
    if (!skip_faulty_value(text)) return std::nullopt;
    members.back().value = passed_since(value);
  } while (take_char(text, ','));
  if (text != "}") return std::nullopt;
  return members;
}

std::string_view member_named(const std::vector<JsonMember>& members, std::string_view quoted_name) {
  std::string_view value;
  for (const JsonMember& member : members) {
    if (member.name == quoted_name) value = member.value;
  }
  return value;
}

}  // namespace starsink::formats
