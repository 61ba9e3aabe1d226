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
  /// Returns if the assumption holds. Throws Disproved, or the Error that it met, if not.
  void (*run)(Trial&);
  Modes modes = Modes::kBoth;
  /// starsink does not make the assumption of earlier servers.
  starrocks::Version since{};
  starrocks::Version multi_table_since = starrocks::kMultiTableSince;
  /// It spends its time waiting, so it runs beside the others.
  bool slow = false;
};

std::vector<Check> type_checks();
std::vector<Check> row_checks();
std::vector<Check> transaction_checks();
std::vector<Check> exactly_once_checks();
std::vector<Check> schema_checks();

}  // namespace starsink::cli::selftest
