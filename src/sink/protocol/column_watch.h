#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sink/protocol/load.h"
#include "sink/protocol/session.h"

namespace starsink::sink {

/// Notices that a table has been altered from outside. The server drops a field that a table lacks without an error, so
/// a load for yesterday's columns would lose values. A load's plan keeps the columns that it found, so reading them
/// between the plan and the commit leaves no gap.
class ColumnWatch {
 public:
  explicit ColumnWatch(Session& session) : session_(session) {}

  /// Fails with kAltered, and marks the loads concerned, if their tables' columns are not as expected. Checks that wait
  /// at the same time share one query for each database.
  Task<Outcome> check(std::string database, std::span<Load* const> loads);

 private:
  struct Reading {
    std::vector<std::string> tables;
    std::map<std::string, uint64_t> fingerprints;
    Outcome failure;
    bool done = false;
  };

  Task<> read(std::string database, Reading& reading);

  Session& session_;
  std::map<std::string, std::shared_ptr<Reading>> unsent_;  ///< By database.
  bool busy_ = false;
  transport::Signal idle_;
};

}  // namespace starsink::sink
