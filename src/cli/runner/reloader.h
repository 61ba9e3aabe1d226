#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "cli/console.h"
#include "cli/runner/ca_snapshot.h"
#include "config/loader.h"
#include "config/reloading.h"
#include "sources/source.h"

namespace starsink::cli {

/// Does what SIGHUP asks of a running job, as docs/operating.md describes.
class Reloader {
 public:
  /// `loaded` is the pipeline file as it was read with `options`, before the command line changed anything.
  Reloader(config::Settings loaded, config::LoadOptions options, Console& console);

  /// Makes the sinks that open with `sink` follow reloads. They must close before this object is destroyed.
  void connect(Config& sink);
  /// Applies every change that needs no restart, or none if any file is invalid, and logs the outcome.
  void reload(sources::Source& source);

 private:
  config::Settings read_pipeline();
  std::string read_password(const Config& sink);
  void apply(config::Reloaded reloaded, sources::Source& source);

  const config::LoadOptions options_;
  Console& console_;
  std::optional<CaSnapshot> ca_;

  std::mutex mutex_;
  config::Settings running_;  ///< Only `reload` changes it, under `mutex_`.
};

}  // namespace starsink::cli
