#include "config/reloading.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/text.h"
#include "config/options/option.h"

namespace starsink::config {
namespace {

/// The keys of the entries of a map, or one empty key for another option.
std::set<std::string> keys_of(const OptionField& running, const OptionField& fresh) {
  if (running.entries == nullptr) return {""};
  std::set<std::string> keys;
  for (const auto* entries : {running.entries, fresh.entries}) {
    for (const auto& entry : *entries) keys.insert(entry.first);
  }
  return keys;
}

std::optional<std::string> value_at(const OptionField& field, const std::string& key) {
  if (field.entries == nullptr) return field.show();
  const auto found = field.entries->find(key);
  return found == field.entries->end() ? std::nullopt : std::optional(found->second);
}

/// `scope` is an item of a list, such as "route 2", or empty for a block.
void reload_group(const OptionGroup& running, const OptionGroup& fresh, const std::string& scope, Reloaded& result) {
  for (size_t index = 0; index < running.options.size(); ++index) {
    const OptionField& field = running.options[index].field;
    for (const std::string& key : keys_of(field, fresh.options[index].field)) {
      const auto before = value_at(field, key);
      const auto after = value_at(fresh.options[index].field, key);
      if (before == after) continue;
      const std::string option = std::string(running.options[index].name) + (key.empty() ? "" : "." + printable(key));
      const bool stays_set = !before.value_or("").empty() && !after.value_or("").empty();
      const bool reloads = (key.empty() || std::ranges::count(field.reloaded_keys, key) > 0) &&
                           (field.reloads == Reloads::kAlways || (field.reloads == Reloads::kWhileSet && stays_set));
      if (reloads) field.read({.items = {after.value_or("")}, .map_key = key});
      (reloads ? result.taken : result.need_a_restart)
          .push_back(scope.empty() ? qualified_name(running.block, option) : fmt::format("{} of {}", option, scope));
    }
  }
}

/// Each of these returns the options of a copy of one item, which `scratch` holds.
OptionGroup route_options(const Settings& settings, size_t index, Settings& scratch) {
  OptionGroup group = add_route(scratch);
  scratch.routes.back() = settings.routes[index];
  return group;
}

OptionGroup entry_options(const Settings& settings, size_t index, Settings& scratch) {
  OptionGroup group = add_table_entry(scratch);
  scratch.sink.tables.back() = settings.sink.tables[index];
  scratch.tables.back() = settings.tables[index];
  return group;
}

/// A reload may change the tokens, but must not take the last one away, which would let every client in.
void keep_last_tokens(const HttpSettings& running, HttpSettings& fresh, Reloaded& result) {
  constexpr std::pair<const char*, std::string HttpSettings::*> kTokenOptions[] = {
      {"source.auth-token", &HttpSettings::auth_token},
      {"source.second-auth-token", &HttpSettings::second_auth_token},
      {"source.auth-token-file", &HttpSettings::auth_token_file}};
  if (std::ranges::any_of(kTokenOptions, [&](const auto& option) { return !trim(fresh.*option.second).empty(); }))
    return;
  for (const auto& [name, field] : kTokenOptions) {
    if (std::exchange(fresh.*field, running.*field) != running.*field) result.need_a_restart.emplace_back(name);
  }
}

}  // namespace

Reloaded reload_options(const Settings& running, Settings fresh) {
  Reloaded result{.settings = running};
  keep_last_tokens(running.source.http, fresh.source.http, result);
  const OptionGroups groups = block_groups(result.settings);
  const OptionGroups fresh_groups = block_groups(fresh);
  for (size_t index = 0; index < groups.size(); ++index) reload_group(groups[index], fresh_groups[index], "", result);

  const auto compare_list = [&](const char* block, size_t size, size_t fresh_size, const auto& options_of) {
    // After an item is added or removed, the later ones would all seem to have changed.
    if (size != fresh_size) return result.need_a_restart.push_back(block);
    for (size_t index = 0; index < size; ++index) {
      Settings before;
      Settings after;
      reload_group(options_of(running, index, before), options_of(fresh, index, after),
                   fmt::format("{} {}", block, index + 1), result);
    }
  };
  compare_list("route", running.routes.size(), fresh.routes.size(), route_options);
  compare_list("tables", running.tables.size(), fresh.tables.size(), entry_options);
  return result;
}

std::vector<std::string> reloaded_files(Settings settings) {
  std::vector<std::string> paths;
  for (const OptionGroup& group : block_groups(settings)) {
    for (const Option& option : group.options) {
      if (option.field.reloads != Reloads::kNever && option.field.kind == "path") paths.push_back(option.field.show());
    }
  }
  std::erase(paths, "");
  return paths;
}

}  // namespace starsink::config
