#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"

// Text made from the option table.

namespace starsink::config {

/// Every option with its default and meaning, for `--help`.
std::string options_help();

/// The content of docs/pipeline-file.md.
std::string reference_page();

/// "block.option: value" for each option that is not at its default, with secrets masked.
std::vector<std::string> describe(const Settings& settings);

/// The secrets that the file itself holds, for removal from other programs' messages.
std::vector<std::string> secrets(const Settings& settings);
/// `text` with `****` for each of `secrets`, none of which may be empty.
std::string without_secrets(std::string_view text, const std::vector<std::string>& secrets);

}  // namespace starsink::config
