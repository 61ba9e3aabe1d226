#pragma once

#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "change/change.h"
#include "config/settings.h"
#include "pipeline/state/included_columns.h"

namespace starsink::pipeline {

struct TableMapping;
struct TableOrigin;
struct Target;

/// What the absence of a column from a row says about its source table.
enum class Coverage {
  kSparse,        ///< Nothing: a row has whichever columns it likes.
  kPartial,       ///< Nothing, but the columns that the row has are those of a table.
  kWithoutNulls,  ///< The column is NULL, or is not in the table.
  kComplete,
};
Coverage coverage_of(const Change& change, const ChangeTraits& traits);

/// Sees to it that `exclude-columns` fails closed. It keeps a column excluded when the source renames it, and stops the
/// run where a column that would be loaded may be an excluded one under another name. Thread-safe.
class ExcludedColumns {
 public:
  explicit ExcludedColumns(const config::Settings& settings);

  /// Whether any table keeps any column out. Input that cannot be parsed may then hold such a column.
  [[nodiscard]] bool any() const { return any_; }
  /// Adds the other names of its excluded columns to the target's settings.
  void extend(Target& target);
  /// Brings `TableOrigin::hidden` up to date with the rows that this run has seen.
  void update(const Target& target, TableOrigin& origin);
  /// Notes what a DDL step does to excluded columns. Throws kConfig as `check` does.
  void follow(const TableMapping& mapping, const Ddl& ddl);
  /// Throws kConfig unless a row with these columns is safe to load.
  void check(const TableMapping& mapping, std::span<const SourceColumn> columns, Coverage coverage);

 private:
  /// What one source table has shown of one excluded column.
  struct Sighting {
    bool seen = false;
    bool dropped = false;
    std::set<std::string> others;  ///< The columns that are known not to be it.
  };
  struct Exclusion {
    std::string name;                           ///< As the pipeline file has it.
    bool for_one_table = false;                 ///< Its entry names the table, and is not a pattern.
    std::set<std::string> names;                ///< All its names, in lower case.
    std::map<std::string, Sighting> sightings;  ///< By source table.
    std::set<std::string> cleared;  ///< The columns that have passed, and those that DDL has given another origin.
  };

  std::vector<Exclusion>& exclusions_of(const Target& target);
  void check_one(const TableMapping& mapping, Exclusion& exclusion, const std::vector<std::string>& given,
                 Coverage coverage);
  void store_sightings(const TableMapping& mapping);

  const config::Settings& settings_;
  const bool any_;
  IncludedColumns included_;
  std::mutex mutex_;
  std::map<std::string, std::vector<Exclusion>> exclusions_;  ///< By target.
};

}  // namespace starsink::pipeline
