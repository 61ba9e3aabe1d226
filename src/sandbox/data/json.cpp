#include "sandbox/data/json.h"

#include <fmt/format.h>

#include <charconv>
#include <map>

#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

constexpr int kMaxJsonDepth = 1024;
constexpr std::string_view kEscapeLetters = "\"\\/bfnrt";
constexpr std::string_view kEscapedBytes = "\"\\/\b\f\n\r\t";

[[noreturn]] void bad_json(std::string_view why) { throw Error(fmt::format("Failed to parse json: {}", why)); }

unsigned take_code_unit(std::string_view& rest) {
  unsigned unit = 0;
  if (rest.size() < 6 || !rest.starts_with("\\u") ||
      std::from_chars(&rest[2], &rest[5] + 1, unit, 16).ptr != &rest[5] + 1) {
    bad_json("bad escape in a string");
  }
  rest.remove_prefix(6);
  return unit;
}

unsigned take_code_point(std::string_view& rest) {
  const unsigned unit = take_code_unit(rest);
  if (unit < 0xD800 || unit > 0xDFFF) return unit;
  const unsigned low = take_code_unit(rest);
  if (unit > 0xDBFF || low < 0xDC00 || low > 0xDFFF) bad_json("half a surrogate pair");
  return 0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00);
}

void append_utf8(std::string& text, unsigned point) {
  constexpr unsigned kLeadBits[] = {0, 0xC0, 0xE0, 0xF0};
  int following =
      static_cast<int>(point >= 0x80) + static_cast<int>(point >= 0x800) + static_cast<int>(point >= 0x10000);
  text += static_cast<char>(kLeadBits[following] | point >> (6 * following));
  while (following-- > 0) text += static_cast<char>(0x80 | (point >> (6 * following) & 0x3F));
}

/// Takes the escape at the front of `rest`, and appends what it stands for.
void take_escape(std::string_view& rest, std::string& text) {
  const auto letter = rest.size() > 1 ? kEscapeLetters.find(rest[1]) : std::string_view::npos;
  if (letter == std::string_view::npos) return append_utf8(text, take_code_point(rest));
  text += kEscapedBytes[letter];
  rest.remove_prefix(2);
}

std::string unescaped(std::string_view rest) {
  std::string text;
  for (auto plain = rest.find('\\'); plain != std::string_view::npos; plain = rest.find('\\')) {
    text += rest.substr(0, plain);
    rest.remove_prefix(plain);
    take_escape(rest, text);
  }
  return text += rest;
}

std::string without_spaces(std::string_view json) {
  std::string compact;
  bool in_string = false;
  for (std::size_t i = 0; i < json.size(); ++i) {
    if (in_string || !is_space(json[i])) compact += json[i];
    if (json[i] == '"') in_string = !in_string;
    if (json[i] == '\\') compact += json[++i];
  }
  return compact;
}

}  // namespace

std::string Field::text() const {
  if (kind == Kind::kString) return unescaped(raw.substr(1, raw.size() - 2));
  return kind == Kind::kArray || kind == Kind::kObject ? without_spaces(raw) : std::string(raw);
}

char JsonReader::peek() {
  while (at_ != end_ && is_space(*at_)) ++at_;
  return at_ != end_ ? *at_ : '\0';
}

Field JsonReader::value() {
  const char first = peek();
  const char* start = at_;
  auto kind = Field::Kind::kNumber;
  if (first == '"') {
    kind = Field::Kind::kString;
    skip_string();
  } else if (first == '{') {
    kind = Field::Kind::kObject;
    object([](Field, Field) {});
  } else if (first == '[') {
    kind = Field::Kind::kArray;
    array([this] { value(); });
  } else if (first == 't' || first == 'f') {
    kind = Field::Kind::kBoolean;
    skip_word(first == 't' ? "true" : "false");
  } else if (first == 'n') {
    kind = Field::Kind::kNull;
    skip_word("null");
  } else {
    skip_number();
  }
  return {kind, {start, at_}};
}

std::string_view JsonReader::object(const std::function<void(Field, Field)>& on_member) {
  peek();
  const char* start = at_;
  sequence('{', '}', [&] {
    const Field key = value();
    if (key.kind != Field::Kind::kString) bad_json("a key must be a string");
    expect(':');
    on_member(key, value());
  });
  return {start, at_};
}

void JsonReader::array(const std::function<void()>& read_element) { sequence('[', ']', read_element); }

void JsonReader::sequence(char open, char close, const std::function<void()>& read_item) {
  if (++depth_ > kMaxJsonDepth) bad_json("the document is nested too deeply");
  expect(open);
  if (peek() != close) {
    for (read_item(); peek() == ','; read_item()) ++at_;
  }
  expect(close);
  --depth_;
}

void JsonReader::expect(char c) {
  if (peek() != c) bad_json(fmt::format("expected '{}'", c));
  ++at_;
}

void JsonReader::skip_string() {
  for (++at_; at_ != end_ && *at_ != '"';) {
    if (static_cast<unsigned char>(*at_) < ' ') bad_json("a control character in a string is not escaped");
    if (*at_ != '\\') {
      ++at_;
      continue;
    }
    std::string_view rest(at_, end_);
    std::string ignored;
    take_escape(rest, ignored);
    at_ = rest.data();
  }
  expect('"');
}

void JsonReader::skip_number() {
  const auto skip_one_of = [this](char a, char b) {
    const bool found = at_ != end_ && (*at_ == a || *at_ == b);
    if (found) ++at_;
    return found;
  };
  skip_one_of('-', '-');
  if (!skip_one_of('0', '0')) skip_digits();
  if (skip_one_of('.', '.')) skip_digits();
  if (!skip_one_of('e', 'E')) return;
  skip_one_of('+', '-');
  skip_digits();
}

void JsonReader::skip_digits() {
  if (at_ == end_ || !is_digit(*at_)) bad_json("expected a value");
  while (at_ != end_ && is_digit(*at_)) ++at_;
}

void JsonReader::skip_word(std::string_view word) {
  if (!std::string_view(at_, end_).starts_with(word)) bad_json("expected a value");
  at_ += word.size();
}

std::string json_quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c != '"' && c != '\\' && static_cast<unsigned char>(c) >= ' ') {
      quoted += c;
    } else if (const auto known = kEscapedBytes.find(c); known != std::string_view::npos) {
      quoted += {'\\', kEscapeLetters[known]};
    } else {
      quoted += fmt::format("\\u{:04x}", static_cast<int>(c));
    }
  }
  return quoted + '"';
}

std::string json_as_stored(Field field) {
  JsonReader reader(field.raw);
  std::vector<std::string> items;
  if (field.kind == Field::Kind::kArray) {
    reader.array([&] { items.push_back(json_as_stored(reader.value())); });
    return "[" + join(items, ", ") + "]";
  }
  if (field.kind == Field::Kind::kObject) {
    std::map<std::string, Field> members;
    reader.object([&](Field key, Field value) { members.emplace(key.text(), value); });
    for (const auto& [key, value] : members) items.push_back(json_quoted(key) + ": " + json_as_stored(value));
    return "{" + join(items, ", ") + "}";
  }
  return field.kind == Field::Kind::kString ? json_quoted(field.text()) : std::string(field.raw);
}

}  // namespace starsink::sandbox
