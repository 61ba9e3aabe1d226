#include "config/reference.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/text.h"
#include "config/options/option.h"

namespace starsink::config {
namespace {

constexpr std::string_view kPageIntroduction = R"(# The pipeline file

<!-- Generated from src/config/options. To update: STARSINK_UPDATE_DOCS=1 build/tests/config/config_test -->

A pipeline file is YAML with the blocks `source`, `sink`, `route`, `tables` and `pipeline`. The directory `config/` has a
commented sample for each source, and `starsink check FILE` lists every problem in your own file. The library's
`Config::load` needs no `source` block. Save the file as UTF-8; UTF-16 works too.

| Value | How to write it |
|---|---|
| key | Flat (`tls.cert-file: a.pem`) or nested. An unknown or repeated key is an error |
| variable | `${NAME}` or `${NAME:-default}` inserts an environment variable into any value, after the YAML is parsed. Write `$${` for a literal `${` |
| size | Bytes, or a whole number with `kb`, `mb` or `gb`, which are powers of 1024 |
| duration | Milliseconds, or a whole number with `ms`, `s`, `min`, `h` or `d` |
| list | A YAML list, or text separated by `;` or `,` |
| map | `option.key: value`, a nested map, or a list of `key=value` |
| path | Absolute, or relative to the pipeline file |
| patterns | Case-sensitive regular expressions, separated by commas. One of them must match the whole of `database.table`. **A bare `.` matches a dot and `\.` matches any character**, so `shop.\.*` matches every table of `shop` |

`route` and `tables` are lists. A source table that no rule matches keeps its name. If several `tables` entries match a
target table, each setting comes from the first entry that has it.
)";

/// Returns every group of options, including those of one new `route` rule and one new `tables` entry.
OptionGroups all_groups(Settings& settings) {
  OptionGroups groups = block_groups(settings);
  groups.push_back(add_route(settings));
  groups.push_back(add_table_entry(settings));
  return groups;
}

std::string spelled_name(const Option& option) { return std::string(option.name) + (option.field.is_map ? ".*" : ""); }

std::string table_cell(std::string_view text) {
  std::string cell(text);
  replace_all(cell, "|", "\\|");
  return cell;
}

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

std::string reference_page() {
  Settings defaults;
  std::string page(kPageIntroduction);
  std::string_view block;
  for (const auto& group : all_groups(defaults)) {
    if (std::exchange(block, group.block) != group.block) page += fmt::format("\n## `{}`\n", block);
    page += fmt::format("\n### {}\n\n| Option | Value | Default | Meaning |\n|---|---|---|---|\n", group.title);
    for (const auto& option : group.options) {
      const std::string initial = option.field.show();
      page += fmt::format("| `{}` | {} | {} | {} |\n", spelled_name(option), table_cell(option.field.kind),
                          initial.empty() ? "" : fmt::format("`{}`", initial), table_cell(option.help));
    }
  }
  return page + flink_section();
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
