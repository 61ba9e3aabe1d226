#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"

// The option table. To add an option, add a field with its default to settings.h, and a row to the file of its block.

namespace starsink::config {

/// What a user wrote for one option.
struct OptionText {
  std::vector<std::string> items;  ///< Exactly one, unless `is_list`.
  bool is_list = false;
  std::string map_key;    ///< For an option that is a map: the part of the key after the option's name.
  std::string directory;  ///< The directory that relative paths are resolved against.

  /// Returns the single value. Throws kConfig if the user wrote a list.
  [[nodiscard]] const std::string& scalar() const;
  /// Returns the items of a list, or splits a single value at each `;` and `,`.
  [[nodiscard]] std::vector<std::string> parts() const;
};

/// Whether a running job takes a new value of an option at SIGHUP.
enum class Reloads {
  kNever,
  kAlways,
  kWhileSet,  ///< One value can replace another, but it takes a restart to set or unset the option.
};

/// Reads and prints one field of the settings, which must outlive this object. fields.h creates these.
struct OptionField {
  std::string kind;                                   ///< The type as the manual gives it, such as "size" or "a | b".
  std::function<void(const OptionText&)> read;        ///< Throws kConfig on a bad value. The caller adds the place.
  std::function<std::string()> show;                  ///< Returns an empty string if the field is unset.
  std::function<std::vector<std::string>()> secrets;  ///< Optional. Returns the parts of the value to mask.
  bool is_map = false;
  const std::map<std::string, std::string>* entries = nullptr;  ///< Of a map.
  Reloads reloads = Reloads::kNever;
  std::vector<std::string_view> reloaded_keys;  ///< Of a map: the keys to which `reloads` applies.
};

struct Option {
  std::string_view name;
  OptionField field;
  std::string_view help;
};

/// Options that share a block and a heading in the manual.
struct OptionGroup {
  std::string_view block;
  std::string_view title;
  std::vector<std::string_view> sources;  ///< The source types that these options apply to. Empty means all.
  bool library = false;                   ///< Whether the fields are in `Config`, so that the library has them too.
  std::vector<Option> options;
};

using OptionGroups = std::vector<OptionGroup>;

/// The title of the group that says how to reach the server.
inline constexpr std::string_view kConnectionTitle = "Connection";

void add_source_groups(Settings& settings, OptionGroups& groups);
void add_sink_groups(Settings& settings, OptionGroups& groups);
void add_pipeline_groups(Settings& settings, OptionGroups& groups);
/// Returns the groups of the `source`, `sink` and `pipeline` blocks together.
OptionGroups block_groups(Settings& settings);
/// These append an item to the `route` or `tables` list, and return its options, which are valid until the next item.
OptionGroup add_route(Settings& settings);
OptionGroup add_table_entry(Settings& settings);

struct FoundOption {
  const OptionGroup* group;
  const Option* option;
  std::string map_key;
};

/// Finds a key of a block, written with or without the block's name in front.
std::optional<FoundOption> find_option(const OptionGroups& groups, std::string_view block, std::string_view key);

/// The message suggests a similar key, or the block in which this key belongs.
std::string unknown_key_message(const OptionGroups& groups, std::string_view block, std::string_view key);

/// Returns the key with its block in front, such as "source.path" or "sink.semantic".
std::string qualified_name(std::string_view block, std::string_view key);

/// Whether `key` is `name`, or starts with `name` and a dot.
bool is_under(std::string_view key, std::string_view name);

}  // namespace starsink::config
