#pragma once

#include <vector>

#include "sink/protocol/session.h"

namespace starsink::sink {

/// Keeps DDL off some tables while it lives.
class LoadPermit {
 public:
  LoadPermit() = default;
  LoadPermit(const LoadPermit&) = delete;
  ~LoadPermit() { release(); }

  /// Waits for any DDL on the tables, which has a time limit of its own.
  Task<> acquire(transport::Io& io, std::vector<SharedTable*> tables);
  void release();

 private:
  std::vector<SharedTable*> held_;
};

}  // namespace starsink::sink
