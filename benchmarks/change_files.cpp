#include "change_files.h"

#include <fmt/format.h>

#include <array>
#include <fstream>

#include "base/text.h"
#include "contenders.h"

namespace starsink::bench {
namespace {

std::string events_line(const TableName& table, std::string_view row) {
  return fmt::format(R"({{"table":"{}","row":{}}})", table.text(), row);
}

std::string debezium_line(const TableName& table, std::string_view row, uint64_t index) {
  return fmt::format(
      R"({{"before":null,"after":{0},"source":{{"version":"2.7.0.Final","connector":"mysql","name":"shop","ts_ms":{1},)"
      R"("snapshot":"false","db":"{2}","table":"{3}","server_id":1,"gtid":null,"file":"mysql-bin.000003","pos":{4},)"
      R"("row":0,"thread":7,"query":null}},"op":"c","ts_ms":{1},"transaction":null}})",
      row, 1'741'000'000'000 + index, table.database, table.table, 4 + index * 300);
}

std::string lsn_text(uint64_t index) { return fmt::format("{:X}/{:X}", 1 + (index >> 24), (index & 0xffffff) << 8); }

std::string wal2json_line(const TableName& table, std::string_view row, uint64_t index, uint64_t count) {
  static constexpr std::array kTypes{
      "bigint", "integer", "integer", "numeric(12,2)", "character varying(16)", "timestamp without time zone", "text"};
  // No generated value holds a comma.
  std::vector<std::string> columns = split(row.substr(1, row.size() - 2), ',');
  for (size_t column = 0; column < columns.size(); ++column) {
    const std::string_view member = columns[column];
    const size_t colon = member.find(':');
    columns[column] = fmt::format(R"({{"name":{},"type":"{}","value":{}}})", member.substr(0, colon), kTypes.at(column),
                                  member.substr(colon + 1));
  }
  const uint64_t xid = 1 + index / kRowsPerTransaction;
  const auto mark = [&](char action) {
    return fmt::format(R"({{"action":"{}","xid":{},"lsn":"{}","nextlsn":"{}"}})", action, xid,
                       lsn_text(xid * kRowsPerTransaction), lsn_text(xid * kRowsPerTransaction + 1));
  };
  const bool last = (index + 1) % kRowsPerTransaction == 0 || index + 1 == count;
  return fmt::format(R"({}{{"action":"I","xid":{},"lsn":"{}","schema":"{}","table":"{}","columns":[{}],)"
                     R"("pk":[{{"name":"id","type":"bigint"}}]}}{})",
                     index % kRowsPerTransaction == 0 ? mark('B') + '\n' : "", xid, lsn_text(index), table.database,
                     table.table, join(columns, ","), last ? '\n' + mark('C') : "");
}

}  // namespace

void write_change_file(const std::string& path, const std::string& format, const std::vector<TableName>& tables,
                       uint64_t count) {
  std::ofstream file(path);
  Rows rows(kRowSize);
  for (uint64_t index = 0; index < count; ++index) {
    const TableName& table = tables[index % tables.size()];
    if (format == "events") {
      file << events_line(table, rows.next()) << '\n';
    } else if (format == "debezium-json") {
      file << debezium_line(table, rows.next(), index) << '\n';
    } else {
      file << wal2json_line(table, rows.next(), index, count) << '\n';
    }
  }
  if (!file.flush()) throw std::runtime_error("cannot write " + path + "; is the disk full?");
}

}  // namespace starsink::bench
