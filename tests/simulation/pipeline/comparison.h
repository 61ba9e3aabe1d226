#pragma once

#include <string>
#include <vector>

#include "simulation/pipeline/source_database.h"
#include "support/test_server.h"

// Each function returns the first difference from the model that it finds, or an empty string.

namespace starsink::simulation {

/// Compares every cell of the targets with the databases' tables. It passes over rows of transactions that are to be
/// set aside, since per-table mode may store part of one.
std::string table_difference(test::TestServer& server, const std::vector<SourceDatabase>& databases);

/// A transaction with a flaw, while the pipeline has a dead-letter file.
struct SetAside {
  Transaction transaction;
  bool whole = true;  ///< If not, some of its rows may be stored instead.
};

/// Checks that each row of these transactions is either stored or in `dead_letters`, once, and that no other row is
/// there.
std::string dead_letter_difference(test::TestServer& server, const std::vector<SetAside>& set_aside,
                                   const std::string& dead_letters);

/// Checks, after the dead letters were fed back, that they undid no later change, and that the rows which they add to
/// tables that only grow are stored once. A transaction that had a malformed line is not fed back.
std::string feed_back_difference(test::TestServer& server, const std::vector<SourceDatabase>& databases,
                                 const std::vector<SetAside>& set_aside);

}  // namespace starsink::simulation
