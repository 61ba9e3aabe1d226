#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"

namespace starsink::cli::selftest {

/// Makes a message fit for a public bug report. It hides the names and secrets of the pipeline file, and whatever
/// looks like an address, since the server's errors name nodes that the file does not.
class Masker {
 public:
  /// `database` is the one that the self-test uses, which the file may not name.
  Masker(const config::Settings& settings, std::string_view database);

  [[nodiscard]] std::string masked(std::string_view text) const;

 private:
  struct Name {
    std::string text;
    std::string mask;
    bool anywhere = false;  ///< Whether to hide it inside a longer word too.
  };

  /// Hides `name` in any letter case. Unless `anywhere` is true, it must stand as a word of its own.
  void hide(std::string_view name, std::string_view mask, bool anywhere = false);
  void hide_host(std::string_view address);

  std::vector<Name> names_;
};

}  // namespace starsink::cli::selftest
