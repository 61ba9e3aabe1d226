#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "config/options/option.h"

// The kinds of value that an option can have. Each function ties one to a field.

namespace starsink::config::values {

Value text(std::string& field);
Value secret(std::string& field);
/// Text whose `user:password@` or `password=` part is secret.
Value url(std::string& field);
/// Text that may also be written as a list.
Value comma_list(std::string& field);
Value list(std::vector<std::string>& field);
Value path(std::string& field);
Value paths(std::vector<std::string>& field);
/// Table patterns, in the syntax of `route`.
Value patterns(std::string& field);
/// One character, or "tab".
Value character(std::optional<char>& field);

Value flag(bool& field);
Value flag(std::optional<bool>& field);
Value count(size_t& field, size_t least, size_t most);
Value count(int& field, int least, int most);
Value size(size_t& field, size_t least = 1024, size_t most = size_t{1} << 40);
Value duration(Duration& field, Duration least = Duration{1});
Value timestamp(std::optional<int64_t>& field);
Value address(Address& field);
Value address(std::optional<Address>& field);

enum class Keys { kAsWritten, kLowerCase };
/// Written as `option.key: value`, as a nested map, or as a list of `key=value`. A key such as "sasl.password" makes
/// its value secret.
Value map(std::map<std::string, std::string>& field, Keys keys = Keys::kAsWritten);

/// The index of `word` in `names`, in any letter case and with `_` for `-`. Throws kConfig if it is none of them.
size_t choose(std::string_view word, const std::vector<std::string>& names);

/// One of `names`; `set` and `get` take and give its index.
Value choice_by_index(std::vector<std::string> names, std::function<void(size_t)> set,
                      std::function<std::optional<size_t>()> get);

/// One of an enum's values. `names` has a name for each, in the enum's order.
template <typename Enum>
Value choice(Enum& field, std::vector<std::string> names) {
  return choice_by_index(
      std::move(names), [&field](size_t index) { field = static_cast<Enum>(index); },
      [&field] { return static_cast<size_t>(field); });
}

template <typename Enum>
Value choice(std::optional<Enum>& field, std::vector<std::string> names) {
  return choice_by_index(
      std::move(names), [&field](size_t index) { field = static_cast<Enum>(index); },
      [&field] { return field ? std::optional(static_cast<size_t>(*field)) : std::nullopt; });
}

}  // namespace starsink::config::values
