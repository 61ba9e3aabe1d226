#include "sink/protocol/table_identity.h"

#include <fmt/format.h>

#include "sink/protocol/stored_rows.h"
#include "starrocks/catalog.h"
#include "starrocks/sql_text.h"

namespace starsink::sink {
namespace {

std::optional<uint64_t> id_in(const std::map<std::string, uint64_t>& ids, const std::string& table) {
  const auto found = ids.find(table);
  return found == ids.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

Task<TableIds::IdsByName> TableIds::query(std::string database, std::string table) {
  transport::SqlReply reply = co_await session_.try_read(starrocks::table_ids_query(database, table));
  if (!reply.ok()) reply = co_await session_.read(starrocks::table_ids_query(database, table, /*without_ids=*/true));
  IdsByName ids;
  for (const auto& row : reply.rows) ids[row.at(0).value_or("")] = stored_number(row.at(1));
  co_return ids;
}

Task<std::optional<uint64_t>> TableIds::read(TableName table) {
  const IdsByName ids = co_await query(table.database, table.table);
  co_return id_in(ids, table.table);
}

Task<std::optional<uint64_t>> TableIds::remembered(TableName table) {
  if (!first_seen_.contains(table.database)) {
    IdsByName ids = co_await query(table.database, std::string());
    first_seen_[table.database] = std::move(ids);
  }
  co_return id_in(first_seen_.at(table.database), table.table);
}

Task<> TableIds::look_up(std::vector<const SharedTable*> tables) {
  std::map<std::string, std::map<std::string, SchemaRef>> unknown;
  for (const SharedTable* table : tables) {
    const auto known = current_.find(table->name.text());
    const SchemaRef schema = table->schema();
    if (known == current_.end() || known->second.schema != schema)
      unknown[table->name.database][table->name.table] = schema;
  }
  for (const auto& group : unknown) {
    const std::string only = group.second.size() == 1 ? group.second.begin()->first : "";
    const IdsByName ids = co_await query(group.first, only);
    for (const auto& [table, schema] : group.second)
      current_[TableName{group.first, table}.text()] = {schema, id_in(ids, table).value_or(0)};
  }
}

Task<std::optional<bool>> is_empty(Session& session, TableName table) {
  const std::string query =
      fmt::format("SELECT 1 FROM (SELECT 1 AS one FROM {} LIMIT 1) AS first_row", starrocks::quoted_name(table));
  const transport::SqlReply reply = co_await session.try_read(query);
  const bool has_no_rows = reply.rows.empty();
  if (reply.ok()) co_return has_no_rows;
  if (session.context.config.dry_run) {
    // Its creation may only have been planned.
    TableIds ids(session);
    const std::optional<uint64_t> id = co_await ids.read(table);
    if (!id) co_return true;
  }
  const Error error = sql_error(reply, query);
  if (error.kind() != ErrorKind::kDenied) throw Error(error);
  co_return std::nullopt;
}

}  // namespace starsink::sink
