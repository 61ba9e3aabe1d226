#pragma once

#include <string>

#include "base/descriptor.h"

namespace starsink::cli {

/// A checked copy of `sink.tls.ca-file` in memory. libcurl and Connector/C++ read their CA file again for new
/// connections. They are given this copy's path, so that they never meet a file that is half written or invalid.
class CaSnapshot {
 public:
  /// Throws kConfig if the file holds no certificate, or if /proc is not mounted.
  explicit CaSnapshot(const std::string& file);

  [[nodiscard]] std::string path() const;
  /// Makes `path` lead to the other's certificates, in one step.
  void replace_with(const CaSnapshot& other);

 private:
  Descriptor copy_;
};

}  // namespace starsink::cli
