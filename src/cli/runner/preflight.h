#pragma once

#include <string>
#include <vector>

#include "config/settings.h"
#include "starsink/error.h"
#include "starsink/hooks.h"

namespace starsink::cli {

struct Findings {
  std::vector<Error> problems;     ///< Each once. The first decides the exit code.
  std::vector<std::string> notes;  ///< What was, or could not be, checked.
  std::vector<std::string> ddl;    ///< What the start of the input needs.
};

/// How far a check goes. Each takes in the one before.
enum class Scope { kSettings, kInput, kServer };

/// Every start-up check, and a dry run over the start of the input. Writes nothing. Of the hooks, only `log` is used.
Findings preflight(const config::Settings& settings, Scope scope, const Hooks& hooks);

}  // namespace starsink::cli
