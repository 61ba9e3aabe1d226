#pragma once

#include <map>
#include <optional>
#include <string>

#include "starsink/config.h"
#include "starsink/schema.h"

namespace starsink::starrocks {

struct CreateOptions {
  TableSettings settings;
  int buckets = 0;
  std::map<std::string, std::string> properties;
  bool loads_add_buckets = true;  ///< If false, a new table must not depend on automatic bucketing.
  std::string comment;
};

/// Throws kConfig if StarRocks would refuse the table.
std::string create_table_statement(const TableSchema& schema, const CreateOptions& options);

/// Returns the schema after a change. It is the same if it already reflects the change, and has no columns after
/// DropTable. Throws kConfig if StarRocks cannot make the change.
TableSchema changed(const TableSchema& schema, const SchemaChange& change);

/// The statement that makes the change, or nullopt if the table reflects it already.
std::optional<std::string> change_statement(const TableSchema& schema, const SchemaChange& change,
                                            Config::Duration timeout);

}  // namespace starsink::starrocks
