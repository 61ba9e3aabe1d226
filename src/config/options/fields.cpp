#include "config/options/fields.h"

#include <fmt/format.h>

#include <algorithm>
#include <ctime>
#include <span>
#include <utility>

#include "base/text.h"
#include "config/table_pattern.h"
#include "config/url_credentials.h"
#include "starsink/error.h"

namespace starsink::config::fields {
namespace {

[[noreturn]] void reject(std::string_view value, std::string_view wanted) {
  throw Error(ErrorKind::kConfig, value.empty() ? fmt::format("has no value; give {}", wanted)
                                                : fmt::format("'{}' is not {}", printable(value, 80), wanted));
}

struct Unit {
  uint64_t factor;
  std::string_view names;  ///< Separated by spaces. Messages use the first.
};

constexpr Unit kSizeUnits[] = {
    {uint64_t{1} << 40, "tb t tib"}, {1 << 30, "gb g gib"}, {1 << 20, "mb m mib"},
    {1 << 10, "kb k kib"},           {1, "b byte bytes"},
};

constexpr Unit kTimeUnits[] = {
    {86'400'000, "d day days"},
    {3'600'000, "h hour hours"},
    {60'000, "min m mins minute minutes"},
    {1000, "s sec secs second seconds"},
    {1, "ms milli millis millisecond milliseconds"},
};

/// Units below a millisecond. Their factor is a divisor.
constexpr Unit kFineTimeUnits[] = {
    {1000, "us µs micro micros microsecond microseconds"},
    {1'000'000, "ns nano nanos nanosecond nanoseconds"},
};

std::optional<uint64_t> factor_of(std::string_view unit, std::span<const Unit> units) {
  for (const auto& candidate : units) {
    if (std::ranges::count(split(candidate.names, ' '), unit) > 0) return candidate.factor;
  }
  return std::nullopt;
}

/// Parses a whole number and an optional unit, and returns the amount in the smallest of `units`.
std::optional<uint64_t> parse_quantity(std::string_view text, std::span<const Unit> units,
                                       std::span<const Unit> fractions = {}) {
  text = trim(text);
  const auto number = parse_number<uint64_t>(take_digits(text));
  const std::string unit = to_lower(trim(text));
  if (!number || unit.empty()) return number;
  if (const auto divisor = factor_of(unit, fractions)) return *number / *divisor;
  const auto factor = factor_of(unit, units);
  if (!factor || *number > UINT64_MAX / *factor) return std::nullopt;
  return *number * *factor;
}

std::string show_quantity(uint64_t amount, std::span<const Unit> units) {
  if (amount == 0) return "0";
  const auto unit = std::ranges::find_if(units, [&](const Unit& u) { return amount % u.factor == 0; });
  return fmt::format("{}{}", amount / unit->factor, unit->names.substr(0, unit->names.find(' ')));
}

template <typename Number>
OptionField whole_number(Number& field, Number least, Number most) {
  const auto read = [&field, least, most](const OptionText& input) {
    const auto number = parse_number<Number>(trim(input.scalar()));
    if (!number || *number < least || *number > most) {
      reject(input.scalar(), fmt::format("a whole number from {} to {}", least, most));
    }
    field = *number;
  };
  return {"number", read, [&field] { return std::to_string(field); }};
}

bool parse_flag(const OptionText& input) {
  const std::string word = to_lower(trim(input.scalar()));
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  reject(input.scalar(), "true or false");
}

std::string resolve_path(const std::string& name, const OptionText& input) {
  return name.empty() || name == "-" || name.starts_with('/') ? name : input.directory + name;
}

Address parse_address(const OptionText& input) {
  const std::string_view text = trim(input.scalar());
  const size_t colon = text.rfind(':');
  const bool has_host = colon != std::string_view::npos;
  const auto port = parse_number<uint16_t>(has_host ? text.substr(colon + 1) : text);
  std::string_view host = has_host ? text.substr(0, colon) : "127.0.0.1";
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (!port || host.empty() || host.find_first_of(bracketed ? "/ " : "/ :") != std::string_view::npos) {
    reject(text, "an address such as 127.0.0.1:8470 or '[::1]:8470'");
  }
  return {std::string(host), *port};
}

std::string show_address(const Address& address) {
  return fmt::format("{}:{}", contains(address.host, ":") ? '[' + address.host + ']' : address.host, address.port);
}

bool is_secret_key(std::string_view key) {
  const std::string lower = to_lower(key);
  constexpr std::string_view kSecretWords[] = {"password", "secret",  "token",   "jaas",         "authorization",
                                               "key.pem",  "ssl_key", "api-key", "bearer.config"};
  return std::ranges::any_of(kSecretWords, [&](std::string_view word) { return contains(lower, word); });
}

std::vector<std::string> secrets_in_url(std::string_view text) {
  std::vector<std::string> found;
  const size_t query = std::min(text.find('?'), text.size());
  if (const size_t at = end_of_credentials(text); at != std::string_view::npos) {
    const size_t slashes = text.find("//");
    const size_t colon = text.find(':', slashes < at ? slashes : 0);
    if (colon < at) found.emplace_back(text.substr(colon + 1, at - colon - 1));
  }
  for (const auto& parameter : split(text.substr(query), '&')) {
    const size_t equals = parameter.find('=');
    if (equals != std::string::npos && is_secret_key(parameter.substr(0, equals))) {
      found.push_back(parameter.substr(equals + 1));
    }
  }
  return found;
}

}  // namespace

OptionField text(std::string& field) {
  return {"text", [&field](const OptionText& input) { field = input.scalar(); }, [&field] { return field; }};
}

OptionField secret(std::string& field) {
  OptionField value = text(field);
  value.kind = "secret";
  value.secrets = [&field] { return std::vector{field}; };
  return value;
}

OptionField url(std::string& field) {
  OptionField value = text(field);
  value.kind = "URL";
  value.secrets = [&field] { return secrets_in_url(field); };
  return value;
}

OptionField without_credentials(OptionField address) {
  address.read = [read = address.read](const OptionText& input) {
    if (end_of_credentials(join(input.items, ",")) != std::string::npos) {
      throw Error(ErrorKind::kConfig,
                  "has credentials in it; give them as username and password, and write host:port here");
    }
    read(input);
  };
  return address;
}

OptionField comma_list(std::string& field) {
  return {"text or list", [&field](const OptionText& input) { field = join(input.items, ", "); },
          [&field] { return field; }};
}

OptionField list(std::vector<std::string>& field) {
  return {"list", [&field](const OptionText& input) { field = input.parts(); }, [&field] { return join(field, ";"); }};
}

OptionField path(std::string& field) {
  return {"path", [&field](const OptionText& input) { field = resolve_path(input.scalar(), input); },
          [&field] { return field; }};
}

OptionField paths(std::vector<std::string>& field) {
  const auto read = [&field](const OptionText& input) {
    field.clear();
    for (const auto& item : input.items) {
      if (!item.empty()) field.push_back(resolve_path(item, input));
    }
  };
  return {"path or list", read, [&field] { return join(field, ";"); }};
}

OptionField patterns(std::string& field) {
  const auto read = [&field](const OptionText& input) {
    std::string joined = join(input.items, ",");
    std::ranges::replace(joined, ';', ',');
    const TablePattern well_formed(joined);
    field = joined;
  };
  return {"patterns", read, [&field] { return field; }};
}

OptionField character(std::optional<char>& field) {
  const auto read = [&field](const OptionText& input) {
    const std::string& word = input.scalar();
    const bool tab = word == "\\t" || equals_ignoring_case(word, "tab");
    if (!tab && word.size() != 1) reject(word, "one ASCII character in quotes, or tab");
    field = tab ? '\t' : word.front();
  };
  return {"character", read, [&field] { return field ? std::string(1, *field) : ""; }};
}

OptionField flag(bool& field) {
  return {"true | false", [&field](const OptionText& input) { field = parse_flag(input); },
          [&field] { return fmt::format("{}", field); }};
}

OptionField flag(std::optional<bool>& field) {
  return {"true | false", [&field](const OptionText& input) { field = parse_flag(input); },
          [&field] { return field ? fmt::format("{}", *field) : ""; }};
}

OptionField count(size_t& field, size_t least, size_t most) { return whole_number(field, least, most); }
OptionField count(int& field, int least, int most) { return whole_number(field, least, most); }

OptionField size(size_t& field, size_t least, size_t most) {
  const auto read = [&field, least, most](const OptionText& input) {
    const auto bytes = parse_quantity(input.scalar(), kSizeUnits);
    if (!bytes || *bytes < least || *bytes > most) {
      reject(input.scalar(), fmt::format("a size from {} to {}, such as 134217728 or 128mb",
                                         show_quantity(least, kSizeUnits), show_quantity(most, kSizeUnits)));
    }
    field = *bytes;
  };
  return {"size", read, [&field] { return show_quantity(field, kSizeUnits); }};
}

OptionField duration(Config::Duration& field, Config::Duration least) {
  const auto read = [&field, least](const OptionText& input) {
    // The limit keeps a deadline from overflowing the clock's type.
    constexpr Config::Duration kMost = std::chrono::days{36'500};
    const auto ms = parse_quantity(input.scalar(), kTimeUnits, kFineTimeUnits);
    if (!ms || std::cmp_less(*ms, least.count()) || std::cmp_greater(*ms, kMost.count())) {
      reject(input.scalar(), fmt::format("a duration from {} to 100 years, such as 500ms, 30s, 5min or 7d",
                                         show_quantity(least.count(), kTimeUnits)));
    }
    field = Config::Duration(*ms);
  };
  return {"duration", read, [&field] { return show_quantity(field.count(), kTimeUnits); }};
}

OptionField timestamp(std::optional<int64_t>& field) {
  const auto read = [&field](const OptionText& input) {
    const std::string word(trim(input.scalar()));
    if (const auto ms = parse_number<int64_t>(word); ms && *ms >= 0) {
      field = ms;
      return;
    }
    std::tm time{};
    const char* rest = strptime(word.c_str(), "%Y-%m-%dT%H:%M:%S%z", &time);
    const int64_t offset = time.tm_gmtoff;
    const int day = time.tm_mday;
    const int64_t seconds = timegm(&time) - offset;
    if (rest == nullptr || *rest != '\0' || time.tm_mday != day || seconds < 0) {
      reject(word, "milliseconds since 1970, or a time such as 2026-01-31T08:00:00Z");
    }
    field = seconds * 1000;
  };
  return {"time", read, [&field] { return field ? std::to_string(*field) : ""; }};
}

OptionField address(Address& field) {
  return {"host:port", [&field](const OptionText& input) { field = parse_address(input); },
          [&field] { return show_address(field); }};
}

OptionField address(std::optional<Address>& field) {
  return {"host:port", [&field](const OptionText& input) { field = parse_address(input); },
          [&field] { return field ? show_address(*field) : ""; }};
}

OptionField map(std::map<std::string, std::string>& field, Keys keys) {
  const auto put = [&field, keys](std::string_view key, std::string_view value) {
    field[keys == Keys::kLowerCase ? to_lower(key) : std::string(key)] = value;
  };
  const auto read = [put](const OptionText& input) {
    if (!input.map_key.empty()) {
      put(input.map_key, join(input.items, ","));
      return;
    }
    for (const std::string_view pair : input.parts()) {
      const size_t equals = pair.find('=');
      if (equals == 0 || equals == std::string_view::npos) {
        throw Error(ErrorKind::kConfig, "takes 'key: value' lines indented under it, or a list of key=value");
      }
      put(trim(pair.substr(0, equals)), trim(pair.substr(equals + 1)));
    }
  };
  const auto show = [&field] {
    std::vector<std::string> pairs;
    for (const auto& [key, value] : field) pairs.push_back(fmt::format("{}={}", key, value));
    return join(pairs, ";");
  };
  const auto secrets = [&field] {
    std::vector<std::string> found;
    for (const auto& [key, value] : field) {
      if (is_secret_key(key)) found.push_back(value);
    }
    return found;
  };
  return {"map", read, show, secrets, /*is_map=*/true, &field};
}

OptionField reloaded(OptionField field, Reloads when, std::vector<std::string_view> keys) {
  field.reloads = when;
  field.reloaded_keys = std::move(keys);
  return field;
}

size_t choose(std::string_view word, const std::vector<std::string>& names) {
  const auto normalized = [](std::string_view name) {
    std::string lower = to_lower(trim(name));
    std::ranges::replace(lower, '_', '-');
    return lower;
  };
  const auto found = std::ranges::find(names, normalized(word), normalized);
  if (found != names.end()) return found - names.begin();
  const std::string close = word.empty() ? "" : nearest(word, names);
  reject(word, fmt::format("one of {}{}", join(names, ", "), close.empty() ? "" : "; did you mean '" + close + "'?"));
}

OptionField choice(std::string& field, const std::vector<std::string>& names) {
  const auto read = [&field, names](const OptionText& input) { field = names[choose(input.scalar(), names)]; };
  return {join(names, " | "), read, [&field] { return field; }};
}

}  // namespace starsink::config::fields
