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
  explicit Masker(const config::Settings& settings);

  /// Hides `name` too, wherever it stands as a word of its own, in any letter case.
  void hide(std::string_view name, std::string_view mask);
  [[nodiscard]] std::string masked(std::string_view text) const;

 private:
  struct Name {
    std::string text;
    std::string mask;
    bool anywhere = false;  ///< Whether to hide it inside a longer word too.
  };

  void hide_secret(const std::string& secret);
  void hide_host(std::string_view address);

  std::vector<Name> names_;
};

}  // namespace starsink::cli::selftest
