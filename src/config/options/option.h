#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"

// The option table. To add an option, give settings.h a field with its default, and its block's file a row.

namespace starsink::config {

/// What a user wrote for one option.
struct OptionText {
  std::vector<std::string> items;  ///< Exactly one, unless `is_list`.
  bool is_list = false;
  std::string map_key;    ///< For an option that is a map: the part of the key after the option's name.
  std::string directory;  ///< What a relative path starts from.

  /// Throws kConfig on a list.
  [[nodiscard]] const std::string& scalar() const;
  /// The items of a list, or the parts of a text between `;` and `,`.
  [[nodiscard]] std::vector<std::string> parts() const;
};

/// Ties an option to a field, which must outlive it. fields.h makes these.
struct OptionField {
  std::string kind;  ///< For the reference: "size", "a | b".
  std::function<void(const OptionText&)>
      read;                           ///< Throws kConfig on a bad value, and leaves naming the place to others.
  std::function<std::string()> show;  ///< Empty if unset.
  std::function<std::vector<std::string>()> secrets;  ///< If set, the parts of `show` that must not be printed.
  bool is_map = false;
};

struct Option {
  std::string_view name;
  OptionField field;
  std::string_view help;
};

/// Options that share a block and a heading of the reference.
struct OptionGroup {
  std::string_view block;
  std::string_view title;
  std::vector<Option> options;
  std::vector<std::string_view> sources;  ///< The source types that it applies to; empty for all.
  bool library = false;                   ///< Whether its fields are in `Config`.
};

using OptionGroups = std::vector<OptionGroup>;

/// The title of the group that says how to reach the server.
inline constexpr std::string_view kConnectionTitle = "Connection";

OptionGroups source_groups(Settings& settings);
OptionGroups sink_groups(Settings& settings);
OptionGroups pipeline_groups(Settings& settings);
/// The three above.
OptionGroups block_groups(Settings& settings);
OptionGroup route_group(Route& route);
OptionGroup table_group(TableSettings& library, PipelineTableSettings& pipeline);

struct FoundOption {
  const OptionGroup* group;
  const Option* option;
  std::string map_key;
};

/// Finds a key of a block, written with or without the block's name in front.
std::optional<FoundOption> find_option(const OptionGroups& groups, std::string_view block, std::string_view key);

/// Says that a key is unknown, and names the nearest one or the block where it belongs.
std::string unknown_key_message(const OptionGroups& groups, std::string_view block, std::string_view key);

/// The name that messages use, such as "source.path" or "sink.semantic".
std::string qualified_name(std::string_view block, std::string_view key);

/// Whether `key` is `name`, or starts with `name` and a dot.
bool is_under(std::string_view key, std::string_view name);

}  // namespace starsink::config
