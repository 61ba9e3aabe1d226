#include "config/reference.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/text.h"

namespace starsink::config {
namespace {

std::string wrapped(std::string_view text, std::string_view indent) {
  constexpr size_t kWidth = 100;
  std::string out;
  std::string line(indent);
  for (const auto& word : split(text, ' ')) {
    if (line.size() + word.size() >= kWidth) out += std::exchange(line, indent) + '\n';
    line += (line.size() > indent.size() ? " " : "") + word;
  }
  return out + line + '\n';
}

std::vector<std::string> secrets_of(const OptionField& value) {
  std::vector<std::string> found = value.secrets ? value.secrets() : std::vector<std::string>{};
  std::erase(found, "");
  // Longer secrets are masked first, because one may contain another.
  std::ranges::sort(found, std::greater{}, &std::string::size);
  return found;
}

}  // namespace

OptionGroups all_groups(Settings& settings) {
  OptionGroups groups = block_groups(settings);
  groups.push_back(add_route(settings));
  groups.push_back(add_table_entry(settings));
  return groups;
}

std::string spelled_name(const Option& option) { return std::string(option.name) + (option.field.is_map ? ".*" : ""); }

std::string options_help() {
  Settings defaults;
  std::string text;
  for (const auto& group : all_groups(defaults)) {
    text += fmt::format("\n{}: {}\n", group.block, group.title);
    for (const auto& option : group.options) {
      const std::string initial = option.field.show();
      text += fmt::format("  {}: {}{}\n", spelled_name(option), option.field.kind,
                          initial.empty() ? "" : fmt::format(" (default {})", initial));
      text += wrapped(option.help, "      ");
    }
  }
  return text;
}

std::vector<std::string> describe(const Settings& settings) {
  Settings copy = settings;
  const OptionGroups groups = block_groups(copy);
  Settings defaults;
  const OptionGroups default_groups = block_groups(defaults);
  std::vector<std::string> lines;
  for (size_t g = 0; g < groups.size(); ++g) {
    for (size_t o = 0; o < groups[g].options.size(); ++o) {
      const Option& option = groups[g].options[o];
      if (option.field.show() == default_groups[g].options[o].field.show()) continue;
      const std::string value = without_secrets(option.field.show(), secrets_of(option.field));
      lines.push_back(fmt::format("{}: {}", qualified_name(groups[g].block, option.name), printable(value, 1000)));
    }
  }
  return lines;
}

std::vector<std::string> secrets(const Settings& settings) {
  Settings copy = settings;
  std::vector<std::string> all;
  for (const auto& group : block_groups(copy)) {
    for (const auto& option : group.options) std::ranges::move(secrets_of(option.field), std::back_inserter(all));
  }
  return all;
}

std::string without_secrets(std::string_view text, const std::vector<std::string>& secrets) {
  std::string result(text);
  for (const auto& secret : secrets) replace_all(result, secret, "****");
  return result;
}

}  // namespace starsink::config
