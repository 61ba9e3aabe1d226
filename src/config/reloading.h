#pragma once

#include <string>
#include <vector>

#include "config/settings.h"

// Compares two readings of a pipeline file, by the option table.

namespace starsink::config {

/// Options are given by their names alone, since a value may be secret.
struct Reloaded {
  Settings settings;                        ///< The running settings, with the new values of the options that reload.
  std::vector<std::string> taken;           ///< The options whose new values `settings` has.
  std::vector<std::string> need_a_restart;  ///< The other options that differ.
};

Reloaded reload_options(const Settings& running, Settings fresh);

/// The files that the options which reload name.
std::vector<std::string> reloaded_files(Settings settings);

}  // namespace starsink::config
