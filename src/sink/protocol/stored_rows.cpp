#include "sink/protocol/stored_rows.h"

#include <fmt/format.h>
#include <xxhash.h>

#include "base/text.h"
#include "starrocks/sql_text.h"

namespace starsink::sink {

std::string stored_key(std::string_view name) {
  const XXH128_hash_t hash = XXH3_128bits(name.data(), name.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

uint64_t stored_number(const std::optional<std::string>& text) {
  return parse_number<uint64_t>(text.value_or("")).value_or(0);
}

std::string partition_fields(const std::string& partition) {
  return fmt::format(R"("partition_key":"{}","partition_name":{})", stored_key(partition), json_string(partition));
}

std::string partitions_condition(std::vector<std::string> partitions) {
  constexpr size_t kPartitionsPerQuery = 500;
  if (partitions.empty() || partitions.size() > kPartitionsPerQuery) return {};
  for (auto& partition : partitions) partition = '\'' + stored_key(partition) + '\'';
  return fmt::format(" AND `partition_key` IN ({})", join(partitions, ", "));
}

TableSchema stored_schema(TableName name, std::initializer_list<StoredColumn> keys,
                          std::initializer_list<StoredColumn> values) {
  TableSchema schema{.name = std::move(name)};
  const auto add = [&](const StoredColumn& column, bool key) {
    schema.columns.push_back(
        {.name = column.name, .type = ColumnType::parse(column.type), .nullable = !key, .key = key});
  };
  add({"job_key", "VARCHAR(32)"}, true);
  for (const auto& column : keys) add(column, true);
  add({"format_version", "INT"}, false);
  add({"job", "STRING"}, false);
  for (const auto& column : values) add(column, false);
  return schema;
}

starrocks::CreateOptions stored_table_options(const Config& config) {
  starrocks::CreateOptions options{.buckets = 1};
  // Other properties are not copied, because they may name columns of the data tables.
  for (const auto& property : config.create_properties) {
    if (property.first == "replication_num" || property.first == "storage_volume") options.properties.insert(property);
  }
  return options;
}

Task<transport::SqlReply> select_stored(Session& session, TableName table, std::string columns, std::string condition,
                                        uint64_t newest_format) {
  const std::string rest = fmt::format("`format_version` FROM {} WHERE {}", starrocks::quoted_name(table), condition);
  transport::SqlReply reply = co_await session.try_read(fmt::format("SELECT {}, {}", columns, rest));
  // The read may have failed because a newer format has other columns, so check the version alone.
  transport::SqlReply versions;
  if (!reply.ok()) versions = co_await session.try_read("SELECT " + rest);
  for (const auto& row : (reply.ok() ? reply : versions).rows) {
    if (stored_number(row.back()) <= newest_format) continue;
    throw Error(
        ErrorKind::kConfig,
        fmt::format(
            "{} holds job '{}' in format version {}, and this starsink reads only up to version {}; upgrade starsink",
            printable(table.text()), printable(session.context.config.job_name), stored_number(row.back()),
            newest_format));
  }
  co_return reply;
}

Task<std::vector<std::string>> databases_with_table(Session& session, std::string table, std::string only) {
  std::string query =
      "SELECT TABLE_SCHEMA FROM information_schema.tables WHERE TABLE_NAME = " + starrocks::quoted_literal(table);
  if (!only.empty()) query += " AND TABLE_SCHEMA = " + starrocks::quoted_literal(only);
  const transport::SqlReply reply = co_await session.read(query);
  std::vector<std::string> databases;
  databases.reserve(reply.rows.size());
  for (const auto& row : reply.rows) databases.push_back(row.at(0).value_or(""));
  co_return databases;
}

}  // namespace starsink::sink
