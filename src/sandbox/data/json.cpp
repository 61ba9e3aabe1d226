#include "sandbox/data/json.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <utility>

#include <nlohmann/json.hpp>

#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

constexpr int kMaxJsonDepth = 1024;

/// Its floats are long doubles, so that every number that MaskingIterator lets through is in range.
using Json = nlohmann::basic_json<std::map, std::vector, std::string, bool, std::int64_t, std::uint64_t, long double>;

bool is_ascii(char c) { return (c & 0x80) == 0; }
bool is_masked_letter(char c) { return is_letter(c) || !is_ascii(c); }

/// Feeds text to nlohmann's parser, which then only has to check the syntax: JsonItemFinder takes the values from the
/// original text. The iterator masks the input on which that parser would give another verdict than the sandbox:
/// - A byte beyond ASCII becomes a letter. The parser would refuse invalid UTF-8 and skip a byte order mark.
/// - A zero byte becomes another control character. The parser would take it for the end of the text.
/// - A run of digits is cut to three, or to four after the `u` of an escape. The parser would refuse a huge number.
/// For speed, it also cuts a run of letters to six, which is longer than any keyword or escape.
struct MaskingIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  const char** next = nullptr;  ///< Shared with JsonItemFinder, because SAX events carry no position.
  const char* end = nullptr;
  int digits_left = 3;
  int letters = 0;

  char operator*() const { return **next == '\0' ? '\1' : is_ascii(**next) ? **next : 'x'; }
  MaskingIterator& operator++() {
    const char*& at = *next;
    const char c = *at++;
    digits_left = is_digit(c) ? digits_left - 1 : c == 'u' ? 4 : 3;
    letters = is_masked_letter(c) ? letters + 1 : 0;
    while (digits_left == 0 && at != end && is_digit(*at)) ++at;
    while (letters == 6 && at != end && is_masked_letter(*at)) ++at;
    return *this;
  }
  /// The parser compares an iterator only with the end.
  bool operator==(const MaskingIterator&) const { return *next == end; }
};

/// `raw` is one valid JSON value.
Field json_field(std::string_view raw) {
  switch (raw.front()) {
    case '"':
      return {Field::Kind::kString, raw};
    case '[':
      return {Field::Kind::kArray, raw};
    case '{':
      return {Field::Kind::kObject, raw};
    case 'n':
      return {Field::Kind::kNull, raw};
    case 't':
    case 'f':
      return {Field::Kind::kBoolean, raw};
    default:
      return {Field::Kind::kNumber, raw};
  }
}

/// A SAX handler that finds the text of each item of the outermost array or object.
class JsonItemFinder {
 public:
  JsonItemFinder(std::string_view text, const std::function<void(const JsonItem&)>& on_item)
      : text_(text), next_(text.data()), on_item_(on_item) {}

  /// Parses one value, and returns the text that was read. With `to_end`, only white space may follow the value.
  std::string_view parse(bool to_end) {
    const MaskingIterator input{&next_, text_.data() + text_.size()};
    Json::sax_parse(input, input, this, Json::input_format_t::json, to_end);
    return text_.substr(0, position());
  }

  bool null() { return end_value(position()); }
  bool boolean(bool) { return end_value(position()); }
  bool string(const std::string&) { return end_value(position()); }
  bool number_integer(std::int64_t) { return end_number(); }
  bool number_unsigned(std::uint64_t) { return end_number(); }
  bool number_float(long double, const std::string&) { return end_number(); }
  bool binary(const Json::binary_t&) { return false; }
  bool start_object(std::size_t) { return open(); }
  bool start_array(std::size_t) { return open(); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool key(const std::string&) {
    if (depth_ == 1) key_ = take_until(position());
    return true;
  }
  // The parser's own message is left out. It quotes the row, and clients classify a failure by the words in it.
  [[noreturn]] bool parse_error(std::size_t, const std::string&, const Json::exception&) const {
    throw Error(fmt::format("Failed to parse json: bad input after {} bytes of a document", position()));
  }

 private:
  std::size_t position() const { return next_ - text_.data(); }

  bool open() {
    if (++depth_ > kMaxJsonDepth) throw Error("Failed to parse json: the document is nested too deeply");
    if (depth_ == 1) taken_ = position();
    return true;
  }
  bool close() {
    --depth_;
    return end_value(position());
  }
  /// The parser has read one character past the number, unless the text ends with it.
  bool end_number() { return end_value(is_digit(text_[position() - 1]) ? position() : position() - 1); }
  bool end_value(std::size_t end) {
    if (depth_ == 1) on_item_({key_, take_until(end)});
    return true;
  }

  /// Returns the key or value that ends at `end`. Only separators lie between it and the previous one.
  Field take_until(std::size_t end) {
    std::size_t start = std::exchange(taken_, end);
    while (is_space(text_[start]) || text_[start] == ',' || text_[start] == ':') ++start;
    return json_field(text_.substr(start, end - start));
  }

  std::string_view text_;
  const char* next_;
  const std::function<void(const JsonItem&)>& on_item_;
  Field key_;
  std::size_t taken_ = 0;
  int depth_ = 0;
};

/// Replaces each run of ASCII in `text` with `convert(run)`, and copies the other bytes. They must not reach nlohmann,
/// which refuses invalid UTF-8.
std::string convert_ascii_runs(std::string_view text, std::string (*convert)(const std::string&)) {
  std::string converted;
  for (auto start = text.begin(); start != text.end();) {
    const auto ascii_end = std::find_if_not(start, text.end(), is_ascii);
    converted += convert({start, ascii_end});
    start = std::find_if(ascii_end, text.end(), is_ascii);
    converted.append(ascii_end, start);
  }
  return converted;
}

std::string json_unescaped(std::string_view content) {
  if (content.find('\\') == std::string_view::npos) return std::string(content);
  return convert_ascii_runs(content,
                            [](const std::string& run) { return Json::parse('"' + run + '"').get<std::string>(); });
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

/// The server holds a number as a 64-bit integer or as a double. A short one keeps its spelling here.
std::string json_number_as_stored(std::string_view raw) {
  constexpr std::size_t kDigitsOfDouble = 15;
  const auto real = to_number<double>(raw);
  const bool kept = raw.size() <= kDigitsOfDouble || to_number<std::int64_t>(raw) || to_number<std::uint64_t>(raw);
  return kept || !real ? std::string(raw) : fmt::format("{}", *real);
}

}  // namespace

std::string Field::text() const {
  if (kind == Kind::kString) return json_unescaped(raw.substr(1, raw.size() - 2));
  return kind == Kind::kArray || kind == Kind::kObject ? without_spaces(raw) : std::string(raw);
}

std::string_view read_json_items(std::string_view text, const std::function<void(const JsonItem&)>& on_item) {
  return JsonItemFinder(text, on_item).parse(false);
}

std::vector<JsonItem> json_items(std::string_view text) {
  std::vector<JsonItem> items;
  read_json_items(text, [&](const JsonItem& item) { items.push_back(item); });
  return items;
}

std::optional<Field> parse_json(std::string_view text) try {
  return json_field(trim(JsonItemFinder(text, [](const JsonItem&) {}).parse(true)));
} catch (const Error&) {
  return std::nullopt;
}

std::string json_quoted(std::string_view text) {
  const auto needs_escape = [](unsigned char c) { return c < ' ' || c == '"' || c == '\\'; };
  if (std::none_of(text.begin(), text.end(), needs_escape)) return '"' + std::string(text) + '"';
  const auto escape = [](const std::string& run) {
    const std::string quoted = Json(run).dump();
    return quoted.substr(1, quoted.size() - 2);
  };
  return '"' + convert_ascii_runs(text, escape) + '"';
}

std::string json_as_stored(Field field) {
  if (field.kind == Field::Kind::kArray) {
    return "[" + join(json_items(field.raw), ", ", [](const JsonItem& item) { return json_as_stored(item.value); }) +
           "]";
  }
  if (field.kind == Field::Kind::kObject) {
    std::map<std::string, Field> members;
    for (const auto& [key, value] : json_items(field.raw)) members.emplace(key.text(), value);
    const auto member = [](const auto& entry) {
      return json_quoted(entry.first) + ": " + json_as_stored(entry.second);
    };
    return "{" + join(members, ", ", member) + "}";
  }
  if (field.kind == Field::Kind::kNumber) return json_number_as_stored(field.raw);
  return field.kind == Field::Kind::kString ? json_quoted(field.text()) : std::string(field.raw);
}

}  // namespace starsink::sandbox
