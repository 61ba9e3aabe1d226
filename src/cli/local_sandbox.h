#pragma once

#include <memory>
#include <string>

#include "starsink/config.h"
#include "starsink/sandbox.h"

// The commands' access to the sandbox. These functions rethrow the sandbox's errors as starsink::Error.

namespace starsink::cli {

/// Starts a sandbox, and runs the statements of `init_file` in it, if one is named.
std::unique_ptr<sandbox::Sandbox> start_sandbox(const sandbox::Options& options, const std::string& init_file);

/// Gives `config` the sandbox's addresses and account.
void point_at(const sandbox::Sandbox& sandbox, Config& config);

/// Runs a query, and returns its result as an aligned table.
std::string query_text(sandbox::Sandbox& sandbox, const std::string& sql);

}  // namespace starsink::cli
