#pragma once

#include <span>
#include <string>
#include <string_view>

// The options of Flink CDC and of Flink's StarRocks connector that are not ours. Names start with their block's.

namespace starsink::config {

struct FlinkAlias {
  std::string_view flink_name;
  std::string_view name;
};

struct RefusedOption {
  std::string_view name;  ///< Covers the keys under it too.
  std::string_view reason;
};

std::span<const FlinkAlias> flink_aliases();
/// Those that mean nothing here.
std::span<const std::string_view> ignored_flink_options();
/// Those whose effect starsink lacks.
std::span<const RefusedOption> refused_flink_options();

/// Our option's name within its block; empty if `name` is no alias.
std::string_view name_for_flink_alias(std::string_view name);

/// Whether an option is one of Flink's that can be passed over. Throws kConfig if it asks for an effect that we lack.
bool is_ignored_flink_option(std::string_view name, std::span<const std::string> values);

}  // namespace starsink::config
