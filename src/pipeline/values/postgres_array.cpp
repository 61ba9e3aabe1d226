#include "pipeline/values/postgres_array.h"

#include <algorithm>

#include "base/text.h"
#include "pipeline/values/bad_value.h"

namespace starsink::values {
namespace {

class ArrayLiteralReader {
 public:
  explicit ArrayLiteralReader(std::string_view literal) : rest_(literal) {}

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

  bool take(char c) {
    if (!at(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void array(int dimension) {
    if (dimension > kMaxDimensions || !take('{')) malformed();
    json_ += '[';
    for (bool more = !at('}'); more;) {
      at('{') ? array(dimension + 1) : element();
      more = take(',');
      if (more) json_ += ',';
    }
    if (!take('}')) malformed();
    json_ += ']';
  }

  void element() {
    if (take('"')) return quoted_element();
    const std::string_view text = trim(rest_.substr(0, rest_.find_first_of(",{}\"\\")));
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
  std::string json_;
};

}  // namespace

std::string postgres_array_as_json(std::string_view literal) { return ArrayLiteralReader(literal).read(); }

}  // namespace starsink::values
