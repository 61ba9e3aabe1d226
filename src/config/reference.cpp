#include "config/reference.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "config/options/flink.h"
#include "config/options/option.h"

namespace starsink::config {
namespace {

constexpr std::string_view kPageIntroduction = R"(# The pipeline file

<!-- Generated from src/config/options. To update: STARSINK_UPDATE_DOCS=1 build/tests/config/config_test -->

A pipeline file is YAML with the blocks `source`, `sink`, `route`, `tables` and `pipeline`. The directory `config/` has a
commented one for each source, and `starsink check FILE` lists every problem in yours. The library's `Config::load`
needs no `source` block.

| Value | Written as |
|---|---|
| key | Flat (`tls.cert-file: a.pem`) or nested. An unknown or repeated key is an error |
| variable | `${NAME}` or `${NAME:-default}`, in any value, substituted after parsing. `$${` is a plain `${` |
| size | Bytes, or a whole number with `kb`, `mb` or `gb`, which are powers of 1024 |
| duration | Milliseconds, or a whole number with `ms`, `s`, `min`, `h` or `d` |
| list | A YAML list, or text separated by `;` or `,` |
| map | `option.key: value`, a nested map, or a list of `key=value` |
| path | Relative to the pipeline file |
| patterns | Regular expressions separated by commas, matched against the whole of `database.table` in the same letter case. **A bare `.` is a dot and `\.` is any character**, so all of `shop` is `shop.\.*` |

`route` and `tables` are lists. A source table that no rule matches keeps its name. Where several `tables` entries match
a sink table, each setting comes from the first that has it.
)";

/// Every group of options, tied to default values.
struct DefaultGroups {
  DefaultGroups() : groups(block_groups(settings)) {
    groups.push_back(route_group(route));
    groups.push_back(table_group(table, pipeline_table));
  }

  Settings settings;
  Route route;
  TableSettings table;
  PipelineTableSettings pipeline_table;
  OptionGroups groups;
};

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

std::string flink_section() {
  std::string text = "\n## Flink's options\n\n| Option | Here |\n|---|---|\n";
  for (const auto& alias : flink_aliases()) {
    text += fmt::format("| `{}` | Another name for `{}` |\n", alias.flink_name, alias.name);
  }
  const auto refused = refused_flink_options();
  for (size_t i = 0; i < refused.size(); ++i) {
    const bool first = i == 0 || refused[i - 1].reason != refused[i].reason;
    const bool last = i + 1 == refused.size() || refused[i + 1].reason != refused[i].reason;
    text += fmt::format("{}`{}`", first ? "| " : ", ", refused[i].name);
    if (last) text += fmt::format(" | Refused: {} |\n", refused[i].reason);
  }
  std::vector<std::string> names;
  for (const auto name : ignored_flink_options()) names.push_back(fmt::format("`{}`", name));
  return text + "\nThese are accepted and ignored, with one notice:\n\n" + wrapped(join(names, ", ") + '.', "");
}

std::vector<std::string> secrets_of(const OptionField& value) {
  std::vector<std::string> found = value.secrets ? value.secrets() : std::vector<std::string>{};
  std::erase(found, "");
  // The longest first, since one may hold another.
  std::ranges::sort(found, std::greater{}, &std::string::size);
  return found;
}

std::string masked(const OptionField& value) { return without_secrets(value.show(), secrets_of(value)); }

}  // namespace

std::string options_help() {
  const DefaultGroups defaults;
  std::string text;
  for (const auto& group : defaults.groups) {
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
  const DefaultGroups defaults;
  std::string page(kPageIntroduction);
  std::string_view block;
  for (const auto& group : defaults.groups) {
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
  const DefaultGroups defaults;
  std::vector<std::string> lines;
  for (size_t g = 0; g < groups.size(); ++g) {
    for (size_t o = 0; o < groups[g].options.size(); ++o) {
      const Option& option = groups[g].options[o];
      if (option.field.show() == defaults.groups[g].options[o].field.show()) continue;
      lines.push_back(
          fmt::format("{}: {}", qualified_name(groups[g].block, option.name), printable(masked(option.field), 1000)));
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
