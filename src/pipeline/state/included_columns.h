#pragma once

#include <map>
#include <mutex>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "change/change.h"

namespace starsink::pipeline {

struct TableMapping;

/// Guards the names of the columns that are loaded, under either list: a column that is kept out must not get in by
/// taking one of them. Calls throw kConfig where it has, or may have. Thread-safe.
class IncludedColumns {
 public:
  void follow(const TableMapping& mapping, const Ddl& ddl);
  /// `whole` says that the source table has no other columns than these.
  void check(const TableMapping& mapping, std::span<const SourceColumn> columns, bool whole);

 private:
  /// Returns what was there before.
  std::vector<SourceColumn> replace_last(const TableMapping& mapping, std::span<const SourceColumn> columns);

  std::mutex mutex_;
  /// By target and source table, the columns of the last whole row, unless a statement has followed it.
  std::map<std::pair<std::string, std::string>, std::vector<SourceColumn>> last_;
};

}  // namespace starsink::pipeline
