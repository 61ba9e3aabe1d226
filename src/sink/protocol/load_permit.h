#pragma once

#include <vector>

#include "sink/protocol/session.h"

namespace starsink::sink {

/// Blocks this process's DDL on some tables for as long as it is held.
class LoadPermit {
 public:
  LoadPermit() = default;
  LoadPermit(const LoadPermit&) = delete;
  ~LoadPermit() { release(); }

  /// Waits until no DDL runs on the tables. The wait is bounded, because DDL has a time limit.
  Task<> acquire(transport::Io& io, std::vector<SharedTable*> tables);
  void release();

 private:
  std::vector<SharedTable*> held_;
};

}  // namespace starsink::sink
