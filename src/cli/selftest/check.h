#pragma once

#include <functional>
#include <vector>

#include "cli/selftest/fixture.h"
#include "cli/selftest/report.h"
#include "starrocks/version.h"

namespace starsink::cli::selftest {

enum class Modes {
  kBoth,        ///< It runs once in each mode.
  kMultiTable,  ///< It has no meaning in per-table mode.
  kNeither,     ///< It does not depend on the mode, and runs once.
};

/// One assumption about the server.
struct Check {
  const char* name;
  /// Returns normally if the assumption holds. Otherwise it throws CheckFailed or an Error.
  void (*run)(Fixture&);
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
std::vector<Check> schema_checks();
std::vector<Check> catalog_checks();

/// Runs every check that the server's version allows, a few at a time, and passes the results to `on_result` in the
/// order of the checks. A check that `Workspace::stop` has cut short is skipped. Throws kUnavailable if the server goes
/// away.
void run_checks(Workspace& workspace, const std::function<void(CheckResult)>& on_result);

}  // namespace starsink::cli::selftest
