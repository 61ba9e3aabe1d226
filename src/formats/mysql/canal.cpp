// Canal's flat messages. One message, with all its rows, is one transaction.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <span>

#include "base/text.h"
#include "formats/json_decoder.h"
#include "formats/mysql/ddl.h"
#include "formats/mysql/partial_update.h"
#include "formats/type_names.h"

namespace starsink::formats {
namespace {

/// Reads an array of rows, or null. The next message reuses `storage`, so that rows need no allocation.
std::span<RowText> read_rows(JsonCursor& json, std::vector<RowText>& storage) {
  if (json.take_null()) return {};
  size_t count = 0;
  json.array([&] {
    if (count == storage.size()) storage.emplace_back();
    storage[count++].read(json);
  });
  return {storage.data(), count};
}

struct CanalMessage {
  std::string_view type;
  std::string_view database;
  std::string_view table;
  std::string_view is_ddl;
  std::string_view sql;
  std::string_view moment;
  std::string_view types;
  std::string_view key;
  std::string_view tidb;
  std::span<RowText> data;
  std::span<RowText> old;
};

class CanalDecoder final : public JsonDecoder {
 public:
  using JsonDecoder::JsonDecoder;

  [[nodiscard]] ChangeTraits traits() const override {
    return {.from_database = true, .parse_alter = parse_mysql_steps};
  }

 private:
  void decode_object(JsonCursor& json, const Record& record, DecoderOutput& output) override {
    const CanalMessage message = read(json);
    if (message.is_ddl == "true") return emit_statement(message, output);
    if (!is_string(message.type)) refuse(R"(the record has no "type", so it is not Canal's; check source.format)");
    if (message.data.empty() && changes_nothing(message.type)) return;
    if (message.data.empty() && is_string(message.sql) && message.sql != R"("")")
      return refuse_statement(message, record, output);
    check_whole_rows(message);
    collect_changes(message, record);
    for (const Change& change : changes_) output.on_change(change);
    output.on_end(std::nullopt);
  }

  /// With binlog_rows_query_log_events, a QUERY with the statement's text precedes its rows. The others show progress.
  static bool changes_nothing(std::string_view type) {
    constexpr auto kTypes = std::to_array<std::string_view>(
        {R"("QUERY")", R"("TIDB_WATERMARK")", R"("HEARTBEAT")", R"("MHEARTBEAT")", R"("GTID")"});
    return std::ranges::count(kTypes, type) > 0;
  }

  CanalMessage read(JsonCursor& json) {
    CanalMessage message;
    json.object([&](std::string_view key) {
      if (key == "data") {
        message.data = read_rows(json, data_);
      } else if (key == "old") {
        message.old = read_rows(json, old_);
      } else {
        json.read_member(key, {{"type", &message.type},
                               {"database", &message.database},
                               {"table", &message.table},
                               {"isDdl", &message.is_ddl},
                               {"sql", &message.sql},
                               {"es", &message.moment},
                               {"mysqlType", &message.types},
                               {"pkNames", &message.key},
                               {"_tidb", &message.tidb}});
      }
    });
    json.expect_end();
    return message;
  }

  void refuse_statement(const CanalMessage& message, const Record& record, DecoderOutput& output) {
    const bool names_table = !text_of(message.table).empty();
    if (names_table && !output.takes_table(table_of(message.database, message.table, record))) return;
    refuse(
        "the message has a statement in place of its rows, so they cannot be applied; set binlog_format=ROW in MySQL, "
        "load the table again, and start after this message");
  }

  /// TiCDC can send only the key of a row that is too large for a message.
  static void check_whole_rows(const CanalMessage& message) {
    if (!is_set(message.tidb) || message.type == R"("DELETE")") return;
    const RowText extension = members_of(message.tidb);
    if (extension["onlyHandleKey"] == "true" || !text_of(extension["claimCheckLocation"]).empty()) {
      refuse(
          "TiCDC has sent only the key of a large row; unset its large-message-handle-option, and raise "
          "max-message-bytes");
    }
  }

  void emit_statement(const CanalMessage& message, DecoderOutput& output) {
    if (!is_string(message.sql)) refuse(R"(a DDL message has no "sql")");
    DdlEffect effect = parse_mysql_ddl(text_of(message.sql), text_of(message.database));
    stamp_steps(effect.steps, message.sql, message.moment);
    if (effect.truncated) output.on_truncate(*effect.truncated);
    for (const Ddl& step : effect.steps) emit_ddl(step, output);
    if (effect.truncated || !effect.steps.empty()) output.on_end(std::nullopt);
  }

  static Op op_of(std::string_view type) {
    if (type == R"("INSERT")") return Op::kInsert;
    if (type == R"("UPDATE")") return Op::kUpdate;
    if (type == R"("DELETE")") return Op::kDelete;
    refuse(fmt::format("unknown Canal type {}; it must be INSERT, UPDATE or DELETE", printable(type, 40)));
  }

  void collect_changes(const CanalMessage& message, const Record& record) {
    const Op op = op_of(message.type);
    if (message.data.empty()) refuse(R"(the message has no rows in "data")");
    const bool has_old = op == Op::kUpdate && !message.old.empty();
    if (has_old && message.old.size() != message.data.size())
      refuse(R"("old" and "data" hold different numbers of rows)");
    changes_.clear();
    const uint64_t moment = parse_number<uint64_t>(message.moment).value_or(0);
    for (size_t i = 0; i < message.data.size(); ++i) {
      Change& change = changes_.emplace_back(Change{.op = op, .absent_unchanged = op == Op::kUpdate, .moment = moment});
      if (has_old) complete_from_old(message.data[i], message.old[i], message.key);
      const Shape& shape = shape_of(message.data[i], message, record);
      (op == Op::kDelete ? change.before : change.after) = Image{&shape, message.data[i].values};
      if (!has_old) continue;
      message.old[i].lay_over(message.data[i]);
      change.before = {&shape, message.old[i].values};
    }
  }

  const Shape& shape_of(const RowText& row, const CanalMessage& message, const Record& record) {
    const std::array context{message.database, message.table, message.key, message.types, implied_table(record)};
    return shapes().find({context, row.names}, [&](Shape& made) {
      made.table = table_of(message.database, message.table, record);
      made.key = names_of(message.key);
      // Canal says so of a table without a key. Tools that only imitate its format give no types.
      if (message.key == "null" && is_set(message.types)) made.key.emplace();
      made.columns = row.columns();
      RowText types;
      if (is_set(message.types)) types.parse(message.types);
      for (size_t i = 0; i < row.names.size(); ++i) {
        if (const auto index = types.find(row.names[i], i)) {
          made.columns[i].type = reported_mysql_type(text_of(types.values[*index].view()));
        }
      }
      add_declared_types(made);
    });
  }

  std::vector<RowText> data_;
  std::vector<RowText> old_;
  std::vector<Change> changes_;
};

}  // namespace

extern constexpr Format kCanalFormat{
    .name = "canal-json",
    .make_decoder = construct<CanalDecoder>,
    .log_order = &kCanalOrder,
    .source_time = canal_source_time,
};

}  // namespace starsink::formats
