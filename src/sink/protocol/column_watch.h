#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "sink/protocol/load.h"
#include "sink/protocol/session.h"

namespace starsink::sink {

/// Detects that another client has altered a table. The server silently drops a field that the table lacks, so a load
/// that was built for an outdated schema would lose values. Once the server has planned a load, the load keeps the
/// columns of that plan. Reading the columns between the plan and the commit therefore catches every change that
/// matters.
class ColumnWatch {
 public:
  explicit ColumnWatch(Session& session) : session_(session) {}

  /// Returns a kAltered failure if a table's columns differ from those that its load was built for, and sets
  /// `Load::altered` on each such load. Checks that are waiting at the same time share one query for each database.
  Task<MaybeFailure> check(std::string database, std::span<Load* const> loads);

 private:
  struct SharedQuery {
    std::vector<std::string> tables;
    std::map<std::string, uint64_t> fingerprints;
    MaybeFailure failure;
    bool done = false;
  };

  Task<> read(std::string database, SharedQuery& shared);

  Session& session_;
  std::map<std::string, std::shared_ptr<SharedQuery>> unsent_;  ///< The next query for each database.
  bool busy_ = false;
  transport::Signal idle_;
};

}  // namespace starsink::sink
