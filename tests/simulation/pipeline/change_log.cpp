#include "simulation/pipeline/change_log.h"

#include <fmt/format.h>

#include <functional>

#include "base/text.h"

namespace starsink::simulation {
namespace {

using Kind = Statement::Kind;
using ColumnFilter = std::function<bool(size_t column)>;

bool every_column(size_t /*column*/) { return true; }
bool key_column(size_t column) { return column == kId; }

/// The row after the change, with a flaw in one of its values if it is to have one.
SourceRow logged_row(const RowChange& change, Flaw flaw) {
  SourceRow row = change.after;
  if (change.spoils && flaw == Flaw::kBadValue) row[kNumber] = kBadNumber;
  if (change.spoils && flaw == Flaw::kRefusedByServer) row[kBody] = kRefusedWord;
  return row;
}

std::string logged_line(std::string json, bool spoils, Flaw flaw) {
  if (spoils && flaw == Flaw::kMalformed) json.insert(json.rfind(':'), "?");
  return json + '\n';
}

std::string json_value(const SourceRow& row, size_t column, bool all_text = false) {
  const auto& cell = row[column];
  if (!cell) return "null";
  return all_text || !is_digit(cell->front()) ? json_string(*cell) : *cell;
}

std::string joined_columns(const Layout& layout, const ColumnFilter& wanted,
                           const std::function<std::string(size_t)>& text) {
  std::vector<std::string> parts;
  for (size_t column = 0; column < layout.columns.size(); ++column) {
    if (wanted(column)) parts.push_back(text(column));
  }
  return join(parts, ",");
}

std::string json_object(const Layout& layout, const SourceRow& row, const ColumnFilter& wanted, bool all_text = false) {
  const auto member = [&](size_t i) {
    return fmt::format(R"("{}":{})", layout.columns[i], json_value(row, i, all_text));
  };
  return '{' + joined_columns(layout, wanted, member) + '}';
}

bool keeps_body(const RowChange& change) {
  return !change.before.empty() && change.before[kBody] == change.after[kBody];
}

/// An update holds only the key and the columns that changed.
std::string write_events(const Transaction& transaction) {
  std::string lines;
  for (const Statement& statement : transaction.statements) {
    const Layout& layout = statement.layout;
    const std::string start = fmt::format(R"({{"table":"shop.{}","op":)", layout.table);
    if (statement.kind == Kind::kTruncate) lines += start + "\"truncate\"}\n";
    for (const RowChange& change : statement.changes) {
      std::string rest;
      if (statement.kind == Kind::kInsert) {
        rest = R"("upsert","row":)" + json_object(layout, logged_row(change, transaction.flaw), every_column);
      } else if (statement.kind == Kind::kDelete) {
        rest = R"("delete","row":)" + json_object(layout, change.before, key_column);
      } else {
        const auto changed = [&](size_t i) { return i == kId || change.before[i] != change.after[i]; };
        rest = R"("update","row":)" + json_object(layout, change.after, changed);
        if (change.before[kId] != change.after[kId])
          rest += R"(,"old":)" + json_object(layout, change.before, key_column);
      }
      lines += logged_line(start + rest + '}', change.spoils, transaction.flaw);
    }
  }
  return lines + "{\"txn_end\":true}\n";
}

/// An update leaves out a `body` that did not change, as PostgreSQL does with a TOAST value.
template <bool FullIdentity>
std::string write_wal2json(const Transaction& transaction) {
  const std::string lsn = fmt::format(R"("xid":{0},"lsn":"0/{0:X}00")", transaction.number);
  std::string lines = fmt::format("{{\"action\":\"B\",{}}}\n", lsn);
  for (const Statement& statement : transaction.statements) {
    const Layout& layout = statement.layout;
    const auto image = [&](const char* name, const SourceRow& row, const ColumnFilter& wanted) {
      const auto column = [&](size_t i) {
        return fmt::format(R"({{"name":"{}","type":"{}","value":{}}})", layout.columns[i],
                           is_text_column(i) ? "text" : "integer", json_value(row, i));
      };
      return row.empty() ? "" : fmt::format(R"(,"{}":[{}])", name, joined_columns(layout, wanted, column));
    };
    const std::string start = fmt::format(R"({{"action":"{}","schema":"shop","table":"{}")",
                                          "IUDT"[static_cast<size_t>(statement.kind)], layout.table);
    if (statement.kind == Kind::kTruncate) lines += start + "}\n";
    for (const RowChange& change : statement.changes) {
      const auto sent = [&](size_t i) { return i != kBody || !keeps_body(change); };
      const std::string json = start + image("columns", logged_row(change, transaction.flaw), sent) +
                               image("identity", change.before, FullIdentity ? every_column : key_column) +
                               (layout.keyed ? R"(,"pk":[{"name":"id","type":"integer"}]})" : R"(,"pk":[]})");
      lines += logged_line(json, change.spoils, transaction.flaw);
    }
  }
  return lines + fmt::format("{{\"action\":\"C\",{}}}\n", lsn);
}

/// A key change is a delete and then a create, and a `body` that did not change is a placeholder.
std::string write_debezium(const Transaction& transaction) {
  std::string lines;
  size_t events = 0;
  for (const Statement& statement : transaction.statements) {
    const auto add = [&](char op, const std::string& before, const std::string& after, bool spoils) {
      const std::string json = fmt::format(
          R"({{"before":{},"after":{},"source":{{"connector":"postgresql","db":"pg","schema":"shop","table":"{}"}},)"
          R"("op":"{}","transaction":{{"id":"{}","total_order":{}}}}})",
          before, after, statement.layout.table, op, transaction.number, ++events);
      lines += logged_line(json, spoils, transaction.flaw);
    };
    for (const RowChange& change : statement.changes) {
      const bool keeps_key = statement.kind == Kind::kUpdate && change.before[kId] == change.after[kId];
      if (!change.before.empty() && !keeps_key)
        add('d', json_object(statement.layout, change.before, key_column), "null", false);
      if (change.after.empty()) continue;
      SourceRow row = logged_row(change, transaction.flaw);
      if (keeps_body(change)) row[kBody] = "__debezium_unavailable_value";
      add(keeps_key ? 'u' : 'c', "null", json_object(statement.layout, row, every_column), change.spoils);
    }
  }
  return fmt::format(
      "{{\"status\":\"BEGIN\",\"id\":\"{0}\",\"event_count\":null,\"data_collections\":null}}\n{1}"
      "{{\"status\":\"END\",\"id\":\"{0}\",\"event_count\":{2},\"data_collections\":[]}}\n",
      transaction.number, lines, events);
}

std::string write_canal(const Transaction& transaction) {
  constexpr const char* kTypes[] = {"INSERT", "UPDATE", "DELETE", "TRUNCATE", "ALTER"};
  const Statement& statement = transaction.statements.front();
  const Layout& layout = statement.layout;
  const std::string start = fmt::format(R"({{"database":"shop","table":"{}","type":"{}")", layout.table,
                                        kTypes[static_cast<size_t>(statement.kind)]);
  if (statement.changes.empty()) {
    const std::string sql = statement.kind == Kind::kAlter ? statement.sql : "TRUNCATE TABLE `" + layout.table + '`';
    return fmt::format("{},\"isDdl\":true,\"data\":null,\"sql\":{}}}\n", start, json_string(sql));
  }
  std::vector<std::string> rows;
  std::vector<std::string> old_values;
  for (const RowChange& change : statement.changes) {
    const SourceRow row = change.after.empty() ? change.before : logged_row(change, transaction.flaw);
    rows.push_back(json_object(layout, row, every_column, true));
    const auto changed = [&](size_t i) { return change.before[i] != change.after[i]; };
    if (statement.kind == Kind::kUpdate) old_values.push_back(json_object(layout, change.before, changed, true));
  }
  const auto type = [&](size_t i) {
    return fmt::format(R"("{}":"{}")", layout.columns[i], is_text_column(i) ? "text" : "int");
  };
  return logged_line(fmt::format(R"({},"isDdl":false,"pkNames":{},"mysqlType":{{{}}},"data":[{}],"old":{}}})", start,
                                 layout.keyed ? R"(["id"])" : "null", joined_columns(layout, every_column, type),
                                 join(rows, ","), old_values.empty() ? "null" : '[' + join(old_values, ",") + ']'),
                     true, transaction.flaw);
}

constexpr ChangeLog kChangeLogs[] = {
    {"events", "events", {.truncates = true}, false, write_events},
    {"wal2json", "wal2json", {.truncates = true}, true, write_wal2json<false>},
    {"wal2json with full identities", "wal2json", {.truncates = true, .swaps_keys = true}, true, write_wal2json<true>},
    {"Debezium", "debezium-json", {}, false, write_debezium},
    {"Canal",
     "canal-json",
     {.truncates = true, .alters = true, .swaps_keys = true, .one_statement = true},
     true,
     write_canal},
};

}  // namespace

std::span<const ChangeLog> change_logs() { return kChangeLogs; }

}  // namespace starsink::simulation
