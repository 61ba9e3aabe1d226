#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/plain_text.h"
#include "base/text.h"

namespace starsink {

/// The most that the limit on nesting can be set to.
inline constexpr size_t kMaxJsonDepth = 1024;

/// Walks JSON text once, validating all that it passes and yielding values as the text that they were written in.
/// simdjson offers one or the other: its DOM turns numbers into doubles, and its on-demand parser checks neither raw
/// tokens nor what it skips. Every call throws kBadData on malformed text, quoting none of it.
class JsonCursor {
 public:
  /// `max_depth` limits the nesting within one `value`.
  explicit JsonCursor(std::string_view text, size_t max_depth = kMaxJsonDepth)
      : begin_(text.data()), at_(begin_), end_(begin_ + text.size()), max_depth_(max_depth) {}

  /// The first character of what comes next; '\0' at the end.
  [[gnu::always_inline]] char peek() {
    while (at_ != end_ && *at_ <= ' ' && is_space(*at_)) ++at_;
    return at_ == end_ ? '\0' : *at_;
  }

  [[gnu::always_inline]] std::string_view value(size_t depth = 0) {
    const char first = peek();
    if (first == '"') return string_token();
    return is_digit(first) || first == '-' ? number() : literal_or_nested(depth);
  }

  /// A string, with its quotes.
  std::string_view string() {
    if (peek() != '"') fail("a string");
    return string_token();
  }

  /// Calls `member(name)` with each name still quoted. It must read the member's value.
  template <typename Member>
  void raw_object(Member&& member) {
    for (bool more = open('{', '}'); more; more = go_on('}')) member(member_name());
  }

  /// Like `raw_object`, with the names as text. A name is good until its value is read.
  template <typename Member>
  void object(Member&& member) {
    raw_object([&](std::string_view name) { member(last_name(name)); });
  }

  /// Where the value of the member with this name goes.
  struct Binding {
    std::string_view name;
    std::string_view* value;
  };

  /// Reads the value of the member `name` into its slot. Without one, it passes over the value and returns false.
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

  /// Reads an object's members into their slots, and passes over the others.
  template <size_t kCount>
  [[gnu::always_inline]] void read_object(const Binding (&bindings)[kCount]) {
    for (bool more = open('{', '}'); more; more = go_on('}')) read_member(last_name(member_name()), bindings);
  }

  /// Has the values that `read_member` passes over added to `list`.
  void list_ignored(std::vector<std::string_view>& list) { ignored_ = &list; }

  /// Calls `element()`, which must read the element.
  template <typename Element>
  void array(Element&& element) {
    for (bool more = open('[', ']'); more; more = go_on(']')) element();
  }

  /// The text of the name that `raw_object` has just passed.
  std::string_view last_name(std::string_view quoted) {
    return escaped_ ? unescape_name(quoted) : std::string_view(quoted.data() + 1, quoted.size() - 2);
  }

  bool take_null() { return peek() == 'n' && take("null"); }

  /// Passes over `text`, unchecked, if exactly that comes next.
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
  /// The text passed since `rest()` began at `start`.
  [[nodiscard]] std::string_view since(const char* start) const { return {start, static_cast<size_t>(at_ - start)}; }

  [[noreturn]] void fail(std::string_view expected) const;

 private:
  static bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }

  [[gnu::always_inline]] bool take_adjacent(char c) {
    if (at_ == end_ || *at_ != c) return false;
    ++at_;
    return true;
  }

  /// Enters an object or array. False if it is empty, and so passed already.
  bool open(char opening, char closing) {
    if (!take(opening)) fail(opening == '{' ? "an object" : "an array");
    return !take(closing);
  }

  bool go_on(char closing) {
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
  void pass_escape();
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

/// Whether a value's text is a string. An absent value is empty.
inline bool is_string(std::string_view token) { return token.starts_with('"'); }
/// Whether a value is there and is not null.
inline bool is_set(std::string_view token) { return !token.empty() && token[0] != 'n'; }

struct JsonMember {
  std::string_view name;   ///< With its quotes and escapes.
  std::string_view value;  ///< As written.
};

/// Replaces `members` with views of the members of the object in `text`. If the text is not one valid JSON object, it
/// returns the reason, and `members` holds those that came before the fault.
std::optional<std::string> split_object(std::string_view text, std::vector<JsonMember>& members);

/// What a string stands for; the digits of a number; nothing for null.
std::string text_of(std::string_view token);
/// Whether `text` is one valid JSON value.
bool is_json(std::string_view text);
bool is_utf8(std::string_view text);
/// Appends valid JSON less the white space between its tokens.
void append_minified(std::string& out, std::string_view json);

}  // namespace starsink
