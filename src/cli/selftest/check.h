#pragma once

#include <vector>

#include "starrocks/version.h"

namespace starsink::cli::selftest {

class Trial;

enum class Modes {
  kBoth,        ///< It runs once in each mode.
  kMultiTable,  ///< It has no meaning in per-table mode.
  kNeither,     ///< It does not depend on the mode, and runs once.
};

/// One assumption about the server.
struct Check {
  const char* name;
  /// Returns normally if the assumption holds. Otherwise it throws CheckFailed or an Error.
  void (*run)(Trial&);
  Modes modes = Modes::kBoth;
  /// The check is skipped on earlier servers, because starsink does not rely on the assumption there.
  starrocks::Version since{};
  starrocks::Version multi_table_since = starrocks::kMultiTableSince;
  /// The check mostly waits, so it gets a thread of its own.
  bool slow = false;
};

std::vector<Check> type_checks();
std::vector<Check> row_checks();
std::vector<Check> transaction_checks();
std::vector<Check> exactly_once_checks();
std::vector<Check> schema_checks();

}  // namespace starsink::cli::selftest
