#pragma once

#include <string>

#include "cli/selftest/workspace.h"

namespace starsink::cli::selftest {

struct DatabaseChoice {
  std::string name;         ///< Empty if the pipeline names none.
  bool must_exist = false;  ///< True if the user named it on the command line.
};

/// Connects to the server, reads its version, and chooses the workspace's database. Then it creates, loads, reads and
/// drops one table. An account that lacks those privileges therefore gets a single error, and leaves at most that table
/// behind. Throws kUnavailable, kDenied or kConfig.
void prepare(Workspace& workspace, const DatabaseChoice& database);

/// The statements that give `user` all that the self-test needs in `database`.
std::string grants_needed(const std::string& database, const std::string& user);

}  // namespace starsink::cli::selftest
