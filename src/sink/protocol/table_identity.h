#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sink/protocol/session.h"

namespace starsink::sink {

/// Finds the ids of target tables. A table keeps its id when it is altered, renamed or truncated, and gets a new one
/// when it is dropped and created again. The id is 0 on a server that does not tell it.
class TableIds {
 public:
  explicit TableIds(Session& session) : session_(session) {}

  /// Asks the server. Returns nullopt if the table does not exist.
  Task<std::optional<uint64_t>> read(TableName table);
  /// Like `read`, from what the server said of the whole database when this was first called for it.
  Task<std::optional<uint64_t>> remembered(TableName table);
  /// Makes `of` work for these tables. It asks the server only about those that are new, or whose schema has changed.
  Task<> look_up(std::vector<const SharedTable*> tables);
  [[nodiscard]] uint64_t of(const SharedTable& table) const { return current_.at(table.name.text()).id; }

 private:
  using IdsByName = std::map<std::string, uint64_t>;
  struct Current {
    SchemaRef schema;  ///< A table that is created again gets another schema object.
    uint64_t id = 0;
  };

  /// An empty `table` asks for all of the database's.
  Task<IdsByName> query(std::string database, std::string table);

  Session& session_;
  std::map<std::string, Current> current_;
  std::map<std::string, IdsByName> first_seen_;  ///< By database.
};

inline bool is_same_table(uint64_t id, uint64_t other) { return id == 0 || other == 0 || id == other; }

/// Whether the table has no rows. Returns nullopt if the account may not read it.
Task<std::optional<bool>> is_empty(Session& session, TableName table);

}  // namespace starsink::sink
