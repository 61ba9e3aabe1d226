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

namespace starsink::config::fields {

OptionField text(std::string& field);
OptionField secret(std::string& field);
/// Text whose `user:password@` or `password=` part is secret.
OptionField url(std::string& field);
/// Text that may also be written as a list.
OptionField comma_list(std::string& field);
OptionField list(std::vector<std::string>& field);
OptionField path(std::string& field);
OptionField paths(std::vector<std::string>& field);
/// Table patterns, in the syntax of `route`.
OptionField patterns(std::string& field);
/// One character, or "tab".
OptionField character(std::optional<char>& field);

OptionField flag(bool& field);
OptionField flag(std::optional<bool>& field);
OptionField count(size_t& field, size_t least, size_t most);
OptionField count(int& field, int least, int most);
OptionField size(size_t& field, size_t least = 1024, size_t most = size_t{1} << 40);
OptionField duration(Config::Duration& field, Config::Duration least = Config::Duration{1});
OptionField timestamp(std::optional<int64_t>& field);
OptionField address(Address& field);
OptionField address(std::optional<Address>& field);

enum class Keys { kAsWritten, kLowerCase };
/// Written as `option.key: value`, as a nested map, or as a list of `key=value`. A key such as "sasl.password" makes
/// its value secret.
OptionField map(std::map<std::string, std::string>& field, Keys keys = Keys::kAsWritten);

/// The index of `word` in `names`, in any letter case and with `_` for `-`. Throws kConfig if it is none of them.
size_t choose(std::string_view word, const std::vector<std::string>& names);

/// One of `names`; `set` and `get` take and give its index.
OptionField choice_by_index(std::vector<std::string> names, std::function<void(size_t)> set,
                            std::function<std::optional<size_t>()> get);

/// One of an enum's values. `names` has a name for each, in the enum's order.
template <typename Enum>
OptionField choice(Enum& field, std::vector<std::string> names) {
  return choice_by_index(
      std::move(names), [&field](size_t index) { field = static_cast<Enum>(index); },
      [&field] { return static_cast<size_t>(field); });
}

template <typename Enum>
OptionField choice(std::optional<Enum>& field, std::vector<std::string> names) {
  return choice_by_index(
      std::move(names), [&field](size_t index) { field = static_cast<Enum>(index); },
      [&field] { return field ? std::optional(static_cast<size_t>(*field)) : std::nullopt; });
}

}  // namespace starsink::config::fields
