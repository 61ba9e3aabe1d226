#pragma once

#include <string>

#include "cli/selftest/workspace.h"
#include "starsink/hooks.h"

namespace starsink::cli::selftest {

struct DatabaseChoice {
  std::string name;       ///< Empty if the pipeline names none.
  bool demanded = false;  ///< The user named it on the command line, so it must exist.
};

/// Connects to the server, reads its version, and chooses the workspace's database. Then it creates, loads, reads and
/// drops one table. An account that lacks those privileges therefore gets a single error, and leaves at most that table
/// behind. Throws kUnavailable, kDenied or kConfig.
void prepare(Workspace& workspace, const DatabaseChoice& database, const Hooks& hooks);

/// The statements that give `user` all that the self-test needs in `database`.
std::string grants_needed(const std::string& database, const std::string& user);

}  // namespace starsink::cli::selftest
