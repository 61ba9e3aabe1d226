#include "config/options/option.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "config/options/flink.h"
#include "starsink/error.h"

namespace starsink::config {
namespace {

std::optional<FoundOption> find_spelling(const OptionGroups& groups, std::string_view block, std::string_view key) {
  for (const auto& group : groups) {
    if (group.block != block) continue;
    for (const auto& option : group.options) {
      if (key == option.name) return FoundOption{&group, &option, ""};
      if (option.field.is_map && is_under(key, option.name)) {
        return FoundOption{&group, &option, std::string(key.substr(option.name.size() + 1))};
      }
    }
  }
  return std::nullopt;
}

std::string nearest_key(const OptionGroups& groups, std::string_view block, std::string_view key) {
  std::vector<std::string> names;
  for (const auto& group : groups) {
    if (group.block != block) continue;
    for (const auto& option : group.options) {
      names.emplace_back(option.name);
      if (option.field.is_map && contains(key, ".")) names.back() += key.substr(key.rfind('.'));
    }
  }
  for (const auto& spelling : {std::string(key), qualified_name(block, key)}) {
    if (auto name = nearest(spelling, names); !name.empty()) return name;
  }
  const auto longer = std::ranges::find_if(names, [&](const auto& name) { return contains(name, key); });
  return longer == names.end() ? "" : *longer;
}

}  // namespace

const std::string& OptionText::scalar() const {
  if (is_list) throw Error(ErrorKind::kConfig, "takes one value, not a list; quote a value that starts with '['");
  return items.front();
}

std::vector<std::string> OptionText::parts() const {
  if (is_list) return items;
  std::string text = items.front();
  std::ranges::replace(text, ';', ',');
  return split(text, ',');
}

OptionGroups block_groups(Settings& settings) {
  OptionGroups groups;
  add_source_groups(settings, groups);
  add_sink_groups(settings, groups);
  add_pipeline_groups(settings, groups);
  return groups;
}

std::optional<FoundOption> find_option(const OptionGroups& groups, std::string_view block, std::string_view key) {
  const std::string qualified = qualified_name(block, key);
  const std::string_view bare = std::string_view(qualified).substr(std::min(block.size() + 1, qualified.size()));
  for (const auto spelling : {std::string_view(qualified), bare, name_for_flink_alias(qualified)}) {
    if (auto found = find_spelling(groups, block, spelling)) return found;
  }
  return std::nullopt;
}

std::string unknown_key_message(const OptionGroups& groups, std::string_view block, std::string_view key) {
  // The message omits what follows the separator, because it may be a password.
  if (const size_t end = key.find_first_of(":="); end != std::string_view::npos) {
    return fmt::format("write '{}: value', with a colon and then a space", printable(trim(key.substr(0, end))));
  }
  // YAML reads a password in braces as further keys.
  if (const auto above = find_option(groups, block, key.substr(0, key.find('.')));
      above && above->option->field.secrets) {
    return fmt::format("{} takes one value, and no keys below it; quote a value that starts with '{{'",
                       above->option->name);
  }
  const std::string unknown = fmt::format("unknown key '{}' {}", printable(key),
                                          block.empty() ? "at the top level" : fmt::format("in {}", block));
  for (const auto& group : groups) {
    if (group.block != block && find_option(groups, group.block, key)) {
      return fmt::format("{}; it belongs in the {} block, indented under it", unknown, group.block);
    }
  }
  if (const auto name = nearest_key(groups, block, key); !name.empty()) {
    return fmt::format("{}; did you mean '{}'?", unknown, printable(name));
  }
  return unknown + "; docs/pipeline-file.md lists the keys";
}

std::string qualified_name(std::string_view block, std::string_view key) {
  return key != block && is_under(key, block) ? std::string(key) : fmt::format("{}.{}", block, key);
}

bool is_under(std::string_view key, std::string_view name) {
  return key.starts_with(name) && (key.size() == name.size() || key[name.size()] == '.');
}

}  // namespace starsink::config
