#include "starsink/config.h"

#include <fmt/format.h>

#include "base/text.h"
#include "config/loader.h"
#include "config/options/flink.h"
#include "config/options/option.h"
#include "starsink/error.h"

namespace starsink {

Config Config::load(const std::string& path) { return config::load_settings(path, {.for_library = true}).sink; }

Config& Config::set(std::string_view option, std::string_view value) {
  std::string_view block = "sink";
  for (const std::string_view other : {"pipeline", "source"}) {
    if (config::is_under(option, other)) block = other;
  }
  config::Settings settings{.sink = *this};
  const auto groups = config::block_groups(settings);
  const auto found = config::find_option(groups, block, option);
  config::OptionText input{.items = {std::string(value)}, .map_key = found ? found->map_key : ""};
  try {
    if (config::is_ignored_flink_option(config::qualified_name(block, option), input.items)) return *this;
    if (found && !found->group->library) throw Error(ErrorKind::kConfig, "only the starsink binary has this option");
    if (found) found->option->field.read(input);
  } catch (const Error& error) {
    throw Error(ErrorKind::kConfig, fmt::format("{}: {}", printable(option), error.what()));
  }
  if (!found) throw Error(ErrorKind::kConfig, config::unknown_key_message(groups, block, option));
  return *this = std::move(settings.sink);
}

}  // namespace starsink
