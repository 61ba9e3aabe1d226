#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/options/option.h"
#include "config/settings.h"

// Text that is generated from the option table.

namespace starsink::config {

/// Returns every group of options, including those of one new `route` rule and one new `tables` entry.
OptionGroups all_groups(Settings& settings);
/// The option's name as help shows it. That of a map ends in ".*".
std::string spelled_name(const Option& option);

/// Lists every option with its default and meaning, for `--help`.
std::string options_help();

/// Returns "block.option: value" for each option that differs from its default, with secrets masked.
std::vector<std::string> describe(const Settings& settings);

/// Returns the passwords and tokens in the settings, so that callers can mask them in messages.
std::vector<std::string> secrets(const Settings& settings);
/// Replaces each of `secrets` in `text` by `****`. No secret may be empty.
std::string without_secrets(std::string_view text, const std::vector<std::string>& secrets);

}  // namespace starsink::config
