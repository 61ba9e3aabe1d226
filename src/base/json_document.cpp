#include "base/json_document.h"

#include <algorithm>
#include <cstdint>
#include <forward_list>
#include <limits>
#include <map>
#include <vector>

#include "base/exact_number.h"
#include "base/json_cursor.h"

namespace starsink {
namespace {

class JsonLossFinder {
 public:
  JsonLossFinder(std::string_view json, std::vector<std::string_view>& keys) : json_(json), keys_(keys) {
    keys.clear();
  }

  JsonLosses find() && {
    read_value(0);
    json_.expect_end();
    return losses_;
  }

 private:
  void read_value(size_t depth) {
    const char first = json_.peek();
    if (depth > kMaxJsonDepth) json_.fail("less nesting");
    if (first == '[') return json_.array([&] { read_value(depth + 1); });
    if (first == '{') return read_object(depth);
    const std::string_view token = json_.value();
    if (first == '-' || is_digit(first)) check_number(token);
  }

  void read_object(size_t depth) {
    const size_t start = keys_.size();
    json_.raw_object([&](std::string_view key) {
      keys_.push_back(contains(key, "\\") ? unescaped(key) : key.substr(1, key.size() - 2));
      read_value(depth + 1);
    });
    const auto own = keys_.begin() + static_cast<ptrdiff_t>(start);
    std::sort(own, keys_.end());
    if (std::adjacent_find(own, keys_.end()) != keys_.end()) losses_.repeats_key = true;
    keys_.resize(start);
  }

  std::string_view unescaped(std::string_view key) { return unescaped_keys_.emplace_front(text_of(key)); }

  void check_number(std::string_view token) {
    constexpr size_t kSafeDigits = std::numeric_limits<double>::digits10;
    if (token.size() <= kSafeDigits && token.find_first_of("eE") == std::string_view::npos) return;
    if (parse_number<int64_t>(token) || parse_number<uint64_t>(token)) return;
    const ExactNumber number = ExactNumber::parse(token, ExactNumber::Spelling::kJson).value();
    if (number.fits({TypeKind::kDouble})) return;
    losses_.rounds_number = true;
    if (number.whole_digits() > static_cast<int64_t>(kSafeDigits)) losses_.changes_whole_part = true;
  }

  JsonCursor json_;
  std::vector<std::string_view>& keys_;  ///< Those of the objects that are open.
  std::forward_list<std::string> unescaped_keys_;
  JsonLosses losses_;
};

void append_last_members(std::string& out, JsonCursor& json, size_t depth) {
  const char first = json.peek();
  if (depth > kMaxJsonDepth) json.fail("less nesting");
  if (first != '[' && first != '{') {
    out += json.value();
    return;
  }
  std::vector<std::string> items;
  if (first == '[') {
    json.array([&] { append_last_members(items.emplace_back(), json, depth + 1); });
  } else {
    std::map<std::string, size_t> places;
    json.raw_object([&](std::string_view key) {
      const auto [place, is_new] = places.emplace(text_of(key), items.size());
      std::string& item = is_new ? items.emplace_back() : items[place->second];
      append_last_members(item.assign(key).append(":"), json, depth + 1);
    });
  }
  out += first + join(items, ",") + (first == '[' ? ']' : '}');
}

}  // namespace

JsonLosses find_json_losses(std::string_view json) {
  thread_local std::vector<std::string_view> keys;  // Reused, so that no row allocates.
  return JsonLossFinder(json, keys).find();
}

void append_without_repeats(std::string& out, std::string_view json) {
  JsonCursor cursor(json);
  append_last_members(out, cursor, 0);
}

}  // namespace starsink
