// Generates docs/pipeline-file.md from the option table, and checks that the page is current.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>
#include <sstream>
#include <utility>

#include "base/text.h"
#include "config/options/flink.h"
#include "config/reference.h"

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

std::string table_cell(std::string_view text) {
  std::string cell(text);
  replace_all(cell, "|", "\\|");
  return cell;
}

std::string flink_section() {
  std::string text = "\n## Flink's options\n\n| Option | In starsink |\n|---|---|\n";
  for (const auto& [flink_name, name] : kFlinkAliases)
    text += fmt::format("| `{}` | Another name for `{}` |\n", flink_name, name);
  for (const auto& [names, reason] : kRefusedFlinkOptions) {
    text += fmt::format("| `{}` | Refused: {} |\n", join(split(names, ' '), "`, `"), reason);
  }
  return text + fmt::format("\nstarsink ignores these options, and logs one notice that lists them:\n\n`{}`.\n",
                            fmt::join(kIgnoredFlinkOptions, "`, `"));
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

TEST(OptionTable, TheReferencePageIsCurrent) {
  const char* path = "docs/pipeline-file.md";
  if (std::getenv("STARSINK_UPDATE_DOCS") != nullptr) std::ofstream(path) << reference_page();
  std::ostringstream page;
  page << std::ifstream(path).rdbuf();
  EXPECT_TRUE(page.str() == reference_page())
      << path << " is stale. From the repository's root, run this test program with STARSINK_UPDATE_DOCS=1.";
}

}  // namespace
}  // namespace starsink::config
