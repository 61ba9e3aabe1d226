#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "config/options/option.h"

// The kinds of value that an option can have. Each function binds a parser for its kind to a field of the settings.

namespace starsink::config::fields {

OptionField text(std::string& field);
OptionField secret(std::string& field);
/// Text whose `user:password@` or `password=` part is secret.
OptionField url(std::string& field);
/// Refuses `user:password@` in an address before the address is split, so that no piece of the password is printed.
OptionField without_credentials(OptionField address);
/// Text that may also be written as a list, whose items are then joined by commas.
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

/// Marks an option that SIGHUP reloads. For a map, `keys` are the entries that it reloads.
OptionField reloaded(OptionField field, Reloads when = Reloads::kAlways, std::vector<std::string_view> keys = {});

/// Returns the index of `word` in `names`, ignoring letter case and treating `_` as `-`. Throws kConfig if it is
/// absent.
size_t choose(std::string_view word, const std::vector<std::string>& names);

/// One of `names`, stored as it is spelled there.
OptionField choice(std::string& field, const std::vector<std::string>& names);

/// One of an enum's values. `names` has a name for each, in the enum's order.
template <typename Enum>
OptionField choice(Enum& field, const std::vector<std::string>& names) {
  const auto read = [&field, names](const OptionText& input) {
    field = static_cast<Enum>(choose(input.scalar(), names));
  };
  return {join(names, " | "), read, [&field, names] { return names.at(static_cast<size_t>(field)); }};
}

template <typename Enum>
OptionField choice(std::optional<Enum>& field, const std::vector<std::string>& names) {
  const auto read = [&field, names](const OptionText& input) {
    field = static_cast<Enum>(choose(input.scalar(), names));
  };
  return {join(names, " | "), read, [&field, names] { return field ? names.at(static_cast<size_t>(*field)) : ""; }};
}

}  // namespace starsink::config::fields
