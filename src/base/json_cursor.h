#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/plain_text.h"
#include "base/text.h"

namespace starsink {

/// The highest limit on nesting that can be set.
inline constexpr size_t kMaxJsonDepth = 1024;

/// Reads JSON text in one pass. It validates everything that it reads or skips, and returns each value as a view of its
/// original text, so that numbers keep their digits. simdjson cannot do both: its DOM turns numbers into doubles, and
/// its on-demand parser validates neither raw tokens nor what it skips. Calls throw kBadData on malformed text. The
/// message gives the position, but quotes none of the text.
class JsonCursor {
 public:
  /// `max_depth` limits the nesting within one `value`.
  explicit JsonCursor(std::string_view text, size_t max_depth = kMaxJsonDepth)
      : begin_(text.data()), at_(begin_), end_(begin_ + text.size()), max_depth_(max_depth) {}

  /// Skips white space, and returns the next character without consuming it, or '\0' at the end.
  [[gnu::always_inline]] char peek() {
    while (at_ != end_ && *at_ <= ' ' && is_space(*at_)) ++at_;
    return at_ == end_ ? '\0' : *at_;
  }

  [[gnu::always_inline]] std::string_view value(size_t depth = 0) {
    const char first = peek();
    if (first == '"') return string_token();
    return is_digit(first) || first == '-' ? number() : literal_or_nested(depth);
  }

  /// Reads a string, and returns it with its quotes.
  std::string_view string() {
    if (peek() != '"') fail("a string");
    return string_token();
  }

  /// Reads an object. Calls `member(name)` with each name still quoted; the callback must read the member's value.
  template <typename Member>
  void raw_object(Member&& member) {
    for (bool more = open('{', '}'); more; more = has_next('}')) member(member_name());
  }

  /// Like `raw_object`, with the names unescaped. A name is valid until the member's value is read.
  template <typename Member>
  void object(Member&& member) {
    raw_object([&](std::string_view name) { member(last_name(name)); });
  }

  /// Says where to store the value of the member with this name.
  struct Binding {
    std::string_view name;
    std::string_view* value;
  };

  /// Reads the value of the member `name` into its binding. If it has none, skips the value and returns false.
  template <size_t kCount>
  [[gnu::always_inline]] bool read_member(std::string_view name, const Binding (&bindings)[kCount]) {
    std::string_view* target = nullptr;
#pragma GCC unroll 16  // So that each comparison is with a constant.
    for (size_t i = 0; i < kCount; ++i) {
      if (bindings[i].name == name) target = bindings[i].value;
    }
    const std::string_view text = value();
    if (target != nullptr) *target = text;
    if (target == nullptr && ignored_ != nullptr) ignored_->push_back(text);
    return target != nullptr;
  }

  /// Reads an object's members into their bindings, and skips the other members.
  template <size_t kCount>
  [[gnu::always_inline]] void read_object(const Binding (&bindings)[kCount]) {
    for (bool more = open('{', '}'); more; more = has_next('}')) read_member(last_name(member_name()), bindings);
  }

  /// Makes `read_member` add the values that it skips to `list`.
  void list_ignored(std::vector<std::string_view>& list) { ignored_ = &list; }

  /// Reads an array. Calls `element()` for each element; the callback must read the element.
  template <typename Element>
  void array(Element&& element) {
    for (bool more = open('[', ']'); more; more = has_next(']')) element();
  }

  /// Unescapes the name that `raw_object` has just read.
  std::string_view last_name(std::string_view quoted) {
    return escaped_ ? unescape_name(quoted) : std::string_view(quoted.data() + 1, quoted.size() - 2);
  }

  bool take_null() { return peek() == 'n' && take("null"); }

  /// Consumes `text`, without validating it, if exactly that text comes next.
  [[gnu::always_inline]] bool take(std::string_view text) {
    if (!rest().starts_with(text)) return false;
    at_ += text.size();
    return true;
  }

  [[gnu::always_inline]] bool take(char c) { return peek() == c && take_adjacent(c); }

  void expect_end() {
    peek();
    if (at_ != end_) fail("the end of the record");
  }

  [[nodiscard]] std::string_view rest() const { return {at_, static_cast<size_t>(end_ - at_)}; }
  /// The text consumed since the cursor was at `start`.
  [[nodiscard]] std::string_view since(const char* start) const { return {start, static_cast<size_t>(at_ - start)}; }

  [[noreturn]] void fail(std::string_view expected) const;

 private:
  friend bool append_unescaped(std::string& out, std::string_view quoted);

  [[gnu::always_inline]] bool take_adjacent(char c) {
    if (at_ == end_ || *at_ != c) return false;
    ++at_;
    return true;
  }

  /// Enters an object or an array. If it is empty, consumes its end too and returns false.
  bool open(char opening, char closing) {
    if (!take(opening)) fail(opening == '{' ? "an object" : "an array");
    return !take(closing);
  }

  /// Consumes the comma before the next member or element. If there is none, consumes `closing` and returns false.
  bool has_next(char closing) {
    if (take(',')) return true;
    if (!take(closing)) fail(closing == '}' ? "',' or '}'" : "',' or ']'");
    return false;
  }

  std::string_view member_name() {
    const std::string_view name = string();
    if (!take(':')) fail("':'");
    return name;
  }

  /// Finds the next quote, backslash, control character or byte beyond ASCII.
  [[nodiscard, gnu::always_inline]] const char* skip_plain(const char* from) const {
    return from + plain_prefix({from, end_});
  }

  [[gnu::always_inline]] std::string_view string_token() {
    const char* start = at_;
    escaped_ = false;
    at_ = skip_plain(start + 1);
    if (at_ == end_ || *at_ != '"') reach_closing_quote(start);
    ++at_;
    return since(start);
  }

  void digits() {
    const size_t count = digit_prefix(rest());
    if (count == 0) fail("a digit");
    at_ += count;
  }

  [[gnu::always_inline]] std::string_view number() {
    const char* start = at_;
    if (*at_ == '-') ++at_;
    if (!take_adjacent('0')) digits();
    if (take_adjacent('.')) digits();
    if (take_adjacent('e') || take_adjacent('E')) {
      if (!take_adjacent('+')) take_adjacent('-');
      digits();
    }
    return since(start);
  }

  std::string_view literal_or_nested(size_t depth);
  void reach_closing_quote(const char* start);
  /// Reads one escape, or the two of a surrogate pair, and returns the code point.
  unsigned escape();
  unsigned code_unit();
  std::string_view unescape_name(std::string_view quoted);

  const char* begin_;
  const char* at_;
  const char* end_;
  size_t max_depth_;
  std::vector<std::string_view>* ignored_ = nullptr;
  bool escaped_ = false;  ///< The last string holds an escape.
  std::string name_;
};

/// Whether a value's JSON text is a string. An empty `token` stands for an absent value.
inline bool is_string(std::string_view token) { return token.starts_with('"'); }
/// Whether a value is present and is not null.
inline bool is_set(std::string_view token) { return !token.empty() && token[0] != 'n'; }

struct JsonMember {
  std::string_view name;   ///< With its quotes and escapes.
  std::string_view value;  ///< As written.
};

/// Replaces `members` with views of the members of the object in `text`. If the text is not one valid JSON object, it
/// returns the reason, and `members` holds those that came before the fault.
std::optional<std::string> split_object(std::string_view text, std::vector<JsonMember>& members);

/// Appends the text of a quoted JSON string, with its escapes decoded. Returns false if an escape is malformed or a
/// surrogate is unpaired. The other bytes are copied unchecked.
bool append_unescaped(std::string& out, std::string_view quoted);
/// Returns a string unescaped, an empty text for null or an absent value, and any other value as it is written.
std::string text_of(std::string_view token);
/// Whether `text` is one valid JSON value.
bool is_json(std::string_view text);
bool is_utf8(std::string_view text);
/// Appends valid JSON without the white space between its tokens.
void append_minified(std::string& out, std::string_view json);

}  // namespace starsink
