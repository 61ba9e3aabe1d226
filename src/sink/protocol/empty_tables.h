#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "sink/protocol/label_fates.h"

namespace starsink::sink {

/// Applies the rule that an empty table has no position, for any job, unless the input emptied it. Calls must not
/// overlap.
class EmptyTables {
 public:
  EmptyTables(Session& session, PositionStore& store, LabelFates& fates)
      : session_(session), store_(store), fates_(fates) {}

  /// Deletes the table's positions if it is empty. Call it before the subtask first writes to the table, since
  /// afterwards nobody could tell. Returns false if the account may not read the table.
  Task<bool> examine(TableName table, uint64_t table_id);
  /// The id that the table had when it was examined.
  [[nodiscard]] std::optional<uint64_t> examined_id(const TableName& table) const;
  /// Call before the source drops the table. These partitions' positions pass to the next table of that name, although
  /// that is empty.
  Task<> pass_on(TableName table, std::set<std::string> partitions);

  /// Whether `examine` would have deleted the record, if this were no dry run.
  [[nodiscard]] bool is_void(const std::string& record) const { return void_records_.contains(record); }
  /// Whether the record is that of a table which the job's last batch has left empty.
  [[nodiscard]] bool was_emptied(const std::string& record) const { return emptied_records_.contains(record); }

 private:
  Task<> spare_emptied(PositionStore::Records& records);

  Session& session_;
  PositionStore& store_;
  LabelFates& fates_;
  std::map<std::string, uint64_t> examined_;  ///< By `TableName::text`.
  std::set<std::string> void_records_;
  std::set<std::string> inherited_records_;  ///< Those that `pass_on` has passed on.
  std::set<std::string> emptied_records_;
};

}  // namespace starsink::sink
