#pragma once

#include <mutex>
#include <string>

#include "starsink/config.h"
#include "transport/io.h"

namespace starsink::starrocks {

/// The login, shared by a sink's threads. `config` must outlive it.
class Credentials {
 public:
  explicit Credentials(const Config& config) : config_(config), password_(read()) {}

  transport::Login current();
  /// Reads the password again after the server refused `refused`, and returns whether it has changed.
  bool renew(const transport::Login& refused);

 private:
  [[nodiscard]] std::string read() const;

  const Config& config_;
  std::mutex mutex_;
  std::string password_;
};

}  // namespace starsink::starrocks
