#include "formats/log_order.h"

#include <algorithm>

#include "base/json_cursor.h"
#include "base/text.h"
#include "formats/decoder.h"

// The quick tests search for text that begins with a rare letter, which is several times faster than for a quote.

namespace starsink::formats {
namespace {

uint64_t log_number(std::string_view text) { return parse_number<uint64_t>(text).value_or(0); }

/// The number of a file such as "binlog.000012".
uint64_t binlog_number(std::string_view file) { return log_number(file.substr(file.rfind('.') + 1)); }

LogMark make_log_mark(const LogMoment& moment, bool is_statement, std::string_view database, std::string_view table) {
  LogMark mark{.is_statement = is_statement};
  if (moment != LogMoment{}) mark.moment = moment;
  if (is_statement && !text_of(database).empty() && !text_of(table).empty())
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

  std::string_view file, position, lsn, time, snapshot, database, table;
  JsonCursor(source).read_object({{"file", &file},
                                  {"pos", &position},
                                  {"lsn", &lsn},
                                  {"ts_ms", &time},
                                  {"snapshot", &snapshot},
                                  {"db", &database},
                                  {"table", &table}});
  if (snapshot == R"("incremental")") return {};  // Such a row is not from the log.
  // The time comes last, since that of a statement is when it began.
  return make_log_mark({binlog_number(text_of(file)), log_number(is_set(lsn) ? lsn : position), log_number(time)},
                       is_string(ddl) || op == R"("t")", op.empty() ? database : "", table);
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

constexpr LogOrder kDebeziumOrder{read_debezium_mark, may_be_debezium_statement};
constexpr LogOrder kCanalOrder{read_canal_mark, may_be_canal_statement, true};
constexpr LogOrder kMaxwellOrder{read_maxwell_mark, may_be_maxwell_statement};

}  // namespace starsink::formats
