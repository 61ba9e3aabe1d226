#include "formats/log_order.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/json_cursor.h"
#include "base/stable_hash.h"
#include "base/text.h"
#include "formats/debezium/message.h"
#include "formats/decoder.h"
#include "starsink/error.h"

// The quick tests search for text that begins with a rare letter, which is several times faster than for a quote.

namespace starsink::formats {
namespace {

uint64_t log_number(std::string_view text) { return parse_number<uint64_t>(text).value_or(0); }

/// The number of a file such as "binlog.000012".
uint64_t binlog_number(std::string_view file) { return log_number(file.substr(file.rfind('.') + 1)); }

LogMark make_log_mark(const LogMoment& moment, bool is_statement, std::string_view database, std::string_view table) {
  LogMark mark{.is_statement = is_statement};
  if (moment != LogMoment{}) mark.moment = moment;
  // For a RENAME, Debezium lists both names.
  if (!text_of(database).empty() && !text_of(table).empty() && !contains(table, ","))
    mark.table = text_of(database) + '.' + text_of(table);
  return mark;
}

LogMark read_debezium_mark(std::string_view record) {
  std::string_view payload, source, op, ddl;
  JsonCursor(strip_confluent_framing(record))
      .read_object({{"payload", &payload}, {"source", &source}, {"op", &op}, {"ddl", &ddl}});
  if (source.empty() && payload.starts_with('{'))
    JsonCursor(payload).read_object({{"source", &source}, {"op", &op}, {"ddl", &ddl}});
  if (!source.starts_with('{') || (op.empty() && ddl.empty())) return {};

  std::string_view file, position, lsn, time, snapshot, database, schema, table;
  JsonCursor(source).read_object({{"file", &file},
                                  {"pos", &position},
                                  {"lsn", &lsn},
                                  {"ts_ms", &time},
                                  {"snapshot", &snapshot},
                                  {"db", &database},
                                  {"schema", &schema},
                                  {"table", &table}});
  if (snapshot == R"("incremental")") return {};  // Such a row is not from the log.
  // The time comes last, since that of a statement is when it began. A snapshot's statements have the position of its
  // rows and come before them, whatever their times say.
  const bool opens_snapshot = is_string(ddl) && is_snapshot(snapshot);
  const LogMoment moment{binlog_number(text_of(file)), log_number(is_set(lsn) ? lsn : position),
                         opens_snapshot ? 0 : log_number(time)};
  LogMark mark = make_log_mark(moment, is_string(ddl) || op == R"("t")",
                               is_string(schema) && schema.size() > 2 ? schema : database, table);
  mark.rises = is_set(file);
  if (mark.is_statement)
    mark.statement_hash = stable_hash(fmt::format("{} {} {} {} {} {}", file, moment[1], time, database, table, ddl));
  return mark;
}

bool may_be_debezium_statement(std::string_view record) {
  constexpr size_t kTail = 320;  // Only times and the transaction's block follow "op".
  return contains(record, R"(Changes")") ||
         contains(record.substr(record.size() - std::min(record.size(), kTail)), R"("t")");
}

LogMark read_canal_mark(std::string_view record) {
  std::string_view sent, batch, began, is_ddl, database, table;
  JsonCursor(strip_confluent_framing(record))
      .read_object({{"ts", &sent},
                    {"id", &batch},
                    {"es", &began},
                    {"isDdl", &is_ddl},
                    {"database", &database},
                    {"table", &table}});
  // Canal gives no position, but makes its messages in the order of the log.
  return make_log_mark({log_number(sent), log_number(batch), log_number(began)}, is_ddl == "true", database, table);
}

bool may_be_canal_statement(std::string_view record) {
  return contains(record, R"(Ddl":t)") || contains(record, R"(Ddl": t)");
}

LogMark read_maxwell_mark(std::string_view record) {
  std::string_view time, sql, database, table;
  JsonCursor(strip_confluent_framing(record))
      .read_object({{"ts", &time}, {"sql", &sql}, {"database", &database}, {"table", &table}});
  // A statement's time is in milliseconds, and a row's in seconds.
  constexpr uint64_t kMostSeconds = 100'000'000'000;
  const uint64_t stamp = log_number(time);
  return make_log_mark({stamp > kMostSeconds ? stamp / 1000 : stamp}, is_string(sql), database, table);
}

bool may_be_maxwell_statement(std::string_view record) { return contains(record, R"(ql")"); }

}  // namespace

LogMark LogOrder::mark_of(std::string_view record) const {
  try {
    return record.empty() ? LogMark{} : read(record);
  } catch (const Error&) {
    return {};
  }
}

// Debezium's TRUNCATE has no key, so it goes to any partition of the table's topic.
constexpr LogOrder kDebeziumOrder{read_debezium_mark, may_be_debezium_statement, INT32_MAX};
constexpr LogOrder kCanalOrder{read_canal_mark, may_be_canal_statement, 1};
constexpr LogOrder kMaxwellOrder{read_maxwell_mark, may_be_maxwell_statement};

}  // namespace starsink::formats
