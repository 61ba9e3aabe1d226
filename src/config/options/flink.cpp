#include "config/options/flink.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "config/options/option.h"
#include "starsink/error.h"

namespace starsink::config {

std::string_view name_for_flink_alias(std::string_view name) {
  const auto* alias = std::ranges::find(kFlinkAliases, name, &FlinkAlias::flink_name);
  return alias == std::end(kFlinkAliases) ? "" : alias->name;
}

bool is_ignored_flink_option(std::string_view name, const std::vector<std::string>& values) {
  const auto covers_name = [lower = to_lower(name)](const std::string& refused) { return is_under(lower, refused); };
  const auto is_off = [](const std::string& value) { return value.empty() || equals_ignoring_case(value, "false"); };
  for (const auto& [names, reason] : kRefusedFlinkOptions) {
    if (std::ranges::none_of(split(names, ' '), covers_name)) continue;
    if (std::ranges::all_of(values, is_off)) return true;
    throw Error(ErrorKind::kConfig, fmt::format("not supported: {}", reason));
  }
  return std::ranges::find(kIgnoredFlinkOptions, name) != std::end(kIgnoredFlinkOptions);
}

}  // namespace starsink::config
