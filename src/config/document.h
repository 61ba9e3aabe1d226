#pragma once

#include <string>
#include <string_view>
#include <vector>

// Reads a pipeline file's YAML as a list of dotted keys, so that nested and flat spellings look the same.

namespace starsink::config {

struct YamlKey {
  std::string key;  ///< Nested keys are joined by dots.
  int line = 0;
  std::vector<std::string> items;  ///< Exactly one, unless `is_list`.
  bool is_list = false;
  std::vector<std::vector<YamlKey>> mappings;  ///< The items of a list that are mappings themselves.
  std::string problem;                         ///< If not empty, why the value differs from what the user wrote.
};

/// yaml-cpp decodes `content` as UTF-8, UTF-16 or UTF-32. Throws kConfig, naming `path` and the line, on bad YAML.
std::vector<YamlKey> parse_document(std::string_view content, const std::string& path);

/// Replaces `${NAME}` and `${NAME:-default}` from the environment, and `$${` by `${`. Throws kConfig if one is unset.
/// It leaves a `${name}` as it is if the regular expression `pattern` has a group of that name.
std::string substitute_variables(std::string_view text, std::string_view pattern = {});

}  // namespace starsink::config
