// Debezium's JSON: envelopes, transaction markers, schema changes, and rows flattened by ExtractNewRecordState.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/name_limits.h"
#include "base/text.h"
#include "formats/debezium/boundaries.h"
#include "formats/debezium/message.h"
#include "formats/debezium/toast_placeholder.h"
#include "formats/json_decoder.h"
#include "formats/load_op.h"
#include "formats/mysql/defaults.h"

namespace starsink::formats {
namespace {

/// The JSON text of a table's name and of its database or schema; empty where the record does not give them.
struct TableText {
  std::string_view qualifier;
  std::string_view name;
  std::string_view catalog;
  std::string_view server;

  static TableText of(const DebeziumMessage::SourceBlock& source) {
    return {source.qualifier(), source.table, source.catalog(), is_string(source.server) ? source.server : ""};
  }
};

/// How to treat a topic's tombstones, judging by its last row.
struct TombstoneRule {
  bool deletes = true;      ///< True after a flattened row. After an envelope, a tombstone only repeats its delete.
  std::string deleted_key;  ///< Set if that row was a delete, so that its tombstone is skipped.
  std::string qualifier;
  std::string name;
  std::string catalog;
};

class DebeziumDecoder final : public JsonDecoder {
 public:
  explicit DebeziumDecoder(const DecoderOptions& options)
      : JsonDecoder(options), boundaries_(options), placeholder_(options.settings.debezium_unavailable_value) {}

  [[nodiscard]] ChangeTraits traits() const override {
    return {.from_database = true, .pads_old_rows = true, .parse_alter = parse_mysql_steps};
  }

  void decode(const Record& record, DecoderOutput& output) override {
    schemas_.evict_if_full();
    boundaries_.start_record();
    try {
      JsonDecoder::decode(record, output);
    } catch (const Error&) {
      boundaries_.fail_record();
      throw;
    }
  }

  AfterDelete classify_after_delete(const Record& deletion, const Record& next) override {
    if (next.text.empty()) return next.key == deletion.key ? AfterDelete::kTombstone : AfterDelete::kUnrelated;
    try {
      schemas_.evict_if_full();
      value_.parse(next.text, schemas_, options().max_nesting);
      if (value_.kind() == Kind::kNull) return AfterDelete::kTombstone;
      const auto is_placeholder = [&](Value value) { return placeholder_.matches(value.view()); };
      // Without an LSN the two may be unrelated, so they are joined only if the create is of no use alone.
      if (value_.op != R"("c")" || !value_.after.present ||
          (!is_set(value_.source.lsn) && std::ranges::none_of(value_.after.values, is_placeholder)))
        return AfterDelete::kUnrelated;
      deleted_.parse(deletion.text, schemas_, options().max_nesting);
    } catch (const Error&) {
      return AfterDelete::kUnrelated;
    }
    // A Kafka partition may hold one half each of two key changes, which only their LSNs tell apart.
    const auto identity = [](const DebeziumMessage::SourceBlock& source) {
      return std::array{source.database, source.schema, source.table, source.tx_id, source.lsn};
    };
    const bool unambiguous = is_set(value_.source.lsn) || next.topic.empty();
    return unambiguous && identity(value_.source) == identity(deleted_.source) ? AfterDelete::kNewKey
                                                                               : AfterDelete::kUnrelated;
  }

  void decode_key_change(const Record& deletion, const Record& creation, DecoderOutput& output) override {
    deleted_.parse(deletion.text, schemas_, options().max_nesting);
    value_.parse(creation.text, schemas_, options().max_nesting);
    const TableText table = TableText::of(value_.source);
    read_key(creation);
    Change change = change_to_store(Op::kUpdate, value_.after, table, creation);
    read_key(deletion);
    RowText& old = deleted_.before.names.empty() ? key_.members : deleted_.before;
    change.before = image_of(old, &old == &key_.members ? key_.schema : deleted_.schema, table, deletion);
    emit(change, value_.after.values, transaction_of(extras(), false), extras(), output);
    boundaries_.after_change(output);
  }

  void finish(DecoderOutput& output) override { boundaries_.finish(output); }
  [[nodiscard]] bool in_transaction() const override { return boundaries_.open(); }
  void reset() override { boundaries_.reset(); }

 private:
  using Kind = DebeziumMessage::Kind;

  void decode_object(JsonCursor& json, const Record& record, DecoderOutput& output) override {
    value_.read(json, schemas_);
    const Kind kind = value_.kind();
    if (value_.could_be_row(kind) && is_row_after_all(kind, record, output)) return decode_flat_row(record, output);
    switch (kind) {
      case Kind::kEnvelope:
        has_envelopes_ = true;
        return decode_envelope(record, output);
      case Kind::kFlatRow:
        return decode_flat_row(record, output);
      case Kind::kBegin:
        return boundaries_.begin(transaction_key(value_.members["id"]), output);
      case Kind::kEnd:
        return boundaries_.end(output);
      case Kind::kSchemaChange:
        return decode_schema_change(output);
      case Kind::kNull:
        return decode_tombstone(record, output);
      case Kind::kHeartbeat:
        return;
    }
  }

  /// Decides between one of Debezium's own messages and a flattened row whose columns have the same names.
  bool is_row_after_all(Kind kind, const Record& record, DecoderOutput& output) {
    if (implied_table(record).empty()) return false;
    const bool is_marker = kind == Kind::kBegin || kind == Kind::kEnd;
    if (!record.topic.empty() && is_marker) return !has_envelopes_ && !record.topic.ends_with("transaction");
    read_key(record);
    const auto is_member = [&](std::string_view name) { return value_.members.find(name).has_value(); };
    if (!key_.members.names.empty()) return std::ranges::all_of(key_.members.names, is_member);
    if (!record.topic.empty() && kind == Kind::kHeartbeat) return false;
    const std::vector<std::string> columns = output.target_columns(table_of({}, {}, record));
    if (columns.empty()) return is_marker && !has_envelopes_;
    return std::ranges::all_of(value_.members.names, [&](std::string_view name) {
      return std::ranges::any_of(
          columns, [&](const std::string& column) { return equals_ignoring_case(column, text_of(name)); });
    });
  }

  void decode_schema_change(DecoderOutput& output) {
    const DdlEffect effect = debezium_ddl_effect(value_);
    if (effect.steps.empty() && !effect.truncated) return;
    boundaries_.before_change({}, output);
    if (effect.truncated) output.on_truncate(*effect.truncated);
    for (const Ddl& step : effect.steps) emit_ddl(step, output);
    boundaries_.after_change(output);
  }

  /// The values that may identify a row's transaction, and its place in the database's log.
  [[nodiscard]] Layouts::Extras extras() const {
    const DebeziumMessage::SourceBlock& source = value_.source;
    const std::string_view position = is_set(source.lsn) ? source.lsn : source.binlog_position;
    return {value_.transaction_id, source.tx_id,      source.gtid,        source.snapshot,  position,
            source.moment,         source.binlog_row, source.binlog_file, source.server_id, source.sequence};
  }

  static std::string_view transaction_of(const Layouts::Extras& extras, bool is_read) {
    const auto& [id, tx_id, gtid, snapshot, position, time, row, file, server, sequence] = extras;
    if (is_read || is_snapshot(snapshot)) return {};
    return transaction_key(is_set(id) ? id : (is_set(tx_id) ? tx_id : gtid));
  }

  void decode_envelope(const Record& record, DecoderOutput& output) {
    if (value_.op == R"("m")") return;
    const TableText table = TableText::of(value_.source);
    const std::string_view transaction = transaction_of(extras(), value_.op == R"("r")");
    boundaries_.before_change(transaction, output);
    if (value_.op == R"("t")") {
      output.on_truncate(source_table(table, record));
    } else {
      read_key(record);
      set_tombstone_rule(record, false, {}, {});
      const Change change = envelope_change(table, record);
      ignore_in_layout({value_.total_order, value_.source.lsn, value_.source.binlog_position, value_.members["ts_ms"],
                        value_.members["ts_us"], value_.members["ts_ns"]});
      learn_layout(record, change, extras());
      emit(change, value_.after.values, transaction, extras(), output);
    }
    boundaries_.after_change(output);
  }

  void emit_matched(Layouts::Match& match, DecoderOutput& output) override {
    const std::string_view transaction = transaction_of(match.extras, match.change.op == Op::kUpsert);
    boundaries_.before_change(transaction, output);
    emit(match.change, match.after, transaction, match.extras, output);
    boundaries_.after_change(output);
  }

  /// `after` holds the values of `change.after`.
  void emit(const Change& change, std::span<Value> after, std::string_view transaction, const Layouts::Extras& values,
            DecoderOutput& output) {
    Change emitted = without_placeholders(change, after);
    const auto& [id, tx_id, gtid, snapshot, position, time, row, file, server, sequence] = values;
    // Only a binlog numbers its rows. Its positions start anew in each file.
    if (!row.empty()) binlog_row_.assign(row).append(file).append(server);
    const LogPlace place{position, row.empty() ? row : binlog_row_, time, /*rises=*/row.empty()};
    if (is_set(position) && change.op != Op::kUpsert && !is_snapshot(snapshot)) emitted.logged = &place;
    Stage stage{stage_kind(change.op, snapshot), position, file, time};
    // An incremental snapshot's rows have the position that the connector has reached.
    if (stage.kind == Stage::Kind::kIncrementalRow) stage.position = stage.file = {};
    stage.may_be_partial = stage.kind == Stage::Kind::kIncrementalRow;
    if (stage.kind == Stage::Kind::kChange) stage.earlier_commit = last_commit(sequence);
    stage.ends_all_tables = snapshot == R"("last")";
    emitted.stage = &stage;
    emitted.moment = parse_number<uint64_t>(time).value_or(0);
    if (!transaction.empty()) emitted.transaction = std::hash<std::string_view>()(transaction);
    output.on_change(emitted);
  }

  /// PostgreSQL's "sequence" is a string that holds two LSNs in JSON. The first is that of the last commit, or null.
  static std::string_view last_commit(std::string_view sequence) {
    constexpr std::string_view kStart = R"("[\")";
    if (!sequence.starts_with(kStart)) return {};
    sequence.remove_prefix(kStart.size());
    return sequence.substr(0, sequence.find('\\'));
  }

  static Stage::Kind stage_kind(Op op, std::string_view snapshot) {
    if (!is_snapshot(snapshot)) return op == Op::kUpsert ? Stage::Kind::kRow : Stage::Kind::kChange;
    if (snapshot.starts_with(R"("first)")) return Stage::Kind::kFirstRow;
    if (snapshot.starts_with(R"("last)")) return Stage::Kind::kLastRow;
    return snapshot == R"("incremental")" ? Stage::Kind::kIncrementalRow : Stage::Kind::kRow;
  }

  [[nodiscard]] SourceTable source_table(const TableText& text, const Record& record) const {
    SourceTable table = table_of(text.qualifier, text.name, record);
    if (is_string(text.name)) table.catalog = text_of(text.catalog);
    check_record_name("database", table.catalog);
    return table;
  }

  static Op op_of(std::string_view op) {
    if (op == R"("c")") return Op::kInsert;
    if (op == R"("u")") return Op::kUpdate;
    if (op == R"("d")") return Op::kDelete;
    if (op == R"("r")") return Op::kUpsert;
    if (op.empty()) refuse(R"(the event has no "op")");
    refuse(fmt::format("unknown Debezium op {}; it must be c, r, u, d, t or m", printable(op, 40)));
  }

  Change envelope_change(const TableText& table, const Record& record) {
    if (value_.source.connector == R"("mongodb")") {
      throw Error(ErrorKind::kConfig,
                  "Debezium's MongoDB connector sends documents as strings, and not as rows. Add the transform "
                  "io.debezium.connector.mongodb.transforms.ExtractNewDocumentState to the connector, and have it send "
                  "these events again");
    }
    const Op op = op_of(value_.op);
    // The transform of StarRocks' Kafka connector repeats the operation within the rows.
    for (RowText* row : {&value_.before, &value_.after}) {
      if (row->names.empty() || row->names.back() != R"("__op")") continue;
      if (const std::string_view marker = row->values.back().view(); marker == "0" || marker == "1")
        row->extract(kLoadOpColumn);
    }
    if (op == Op::kDelete) {
      Change change = change_to_delete(value_.before, table, record);
      // MySQL's binlog has whole rows, so its creates never hold a placeholder.
      change.may_move = value_.source.connector != R"("mysql")" && value_.source.connector != R"("mariadb")";
      return change;
    }
    if (!value_.after.present) refuse(R"(the event has no row in "after")");
    if (is_string(value_.members["before"])) refuse(R"("before" is not an object)");
    Change change = change_to_store(op, value_.after, table, record);
    if (op != Op::kUpdate || value_.before.names.empty()) return change;
    const bool same_columns = value_.before.names == value_.after.names;
    // A column that the schema lists and neither image has cannot have changed.
    change.absent_unchanged =
        same_columns && value_.schema != nullptr && value_.after.names.size() < value_.schema->image_types.size();
    change.before = same_columns ? Image{change.after.shape, value_.before.values}
                                 : image_of(value_.before, value_.schema, table, record);
    return change;
  }

  Change change_to_store(Op op, const RowText& row, const TableText& table, const Record& record) {
    Change change{.op = op, .after = image_of(row, value_.schema, table, record)};
    // Without a schema, a converter may have left NULL columns out.
    change.all_columns = value_.schema != nullptr && types_of(row, *value_.schema).size() == row.names.size();
    return change;
  }

  /// Marks the values that are TOAST placeholders as unchanged. `after` holds the values of `change.after`.
  [[nodiscard]] Change without_placeholders(Change change, std::span<Value> after) {
    if (change.op == Op::kDelete) return change;
    for (auto& value : after) {
      if (!placeholder_.matches(value.view())) continue;
      value = Value();
      change.op = Op::kUpdate;
      change.has_unchanged = true;
    }
    if (change.has_unchanged && change.before) clear_old_placeholders(change);
    return change;
  }

  /// For a column outside the replica identity an old image may hold the placeholder too or, if the column is NOT NULL,
  /// an empty value. Neither may be taken for the value that was left out.
  void clear_old_placeholders(Change& change) {
    old_values_.assign(change.before.values.begin(), change.before.values.end());
    change.before.values = old_values_;
    const auto& columns = change.after.shape->columns;
    for (size_t i = 0; i < old_values_.size(); ++i) {
      const auto column = std::ranges::find(columns, change.before.shape->columns[i].name, &SourceColumn::name);
      if (column == columns.end() || !is_unchanged(change.after.values[static_cast<size_t>(column - columns.begin())]))
        continue;
      constexpr std::array<std::string_view, 4> kEmptyValues = {R"("")", R"("{}")", "{}", "[]"};
      const bool empty = std::ranges::find(kEmptyValues, old_values_[i].view()) != kEmptyValues.end();
      if (empty || placeholder_.matches(old_values_[i].view())) old_values_[i] = Value();
    }
  }

  Change change_to_delete(const RowText& old, const TableText& table, const Record& record) {
    if (!old.names.empty()) return {.op = Op::kDelete, .before = image_of(old, value_.schema, table, record)};
    if (key_.members.names.empty()) {
      refuse(fmt::format(R"(a delete from {} has neither "before" nor a record key, so it names no row; )"
                         "give the source table a primary key or REPLICA IDENTITY FULL",
                         printable(table_of(table.qualifier, table.name, record).id)));
    }
    return {.op = Op::kDelete, .before = image_of(key_.members, key_.schema, table, record)};
  }

  void decode_flat_row(const Record& record, DecoderOutput& output) {
    RowText& row = value_.members;
    const std::string_view deleted = row.extract("__deleted");
    const std::string_view op = row.extract(kLoadOpColumn);
    const TableText table = extract_table(row);
    if (table.name.empty() && implied_table(record).empty()) {
      refuse(R"(the record has no "op" and "source", so it is not a Debezium event; check source.format, )"
             "or set source.table if these are flattened rows");
    }
    const bool is_delete = deleted == R"("true")" || deleted == "true";
    const Op parsed = is_delete ? Op::kDelete : (op.size() == 3 && is_letter(op[1]) ? op_of(op) : load_op(op));
    read_key(record);
    set_tombstone_rule(record, true, table, parsed == Op::kDelete ? record.key : std::string_view());
    if (parsed == Op::kDelete) return emit_alone(change_to_delete(row, table, record), output);
    const Change change = change_to_store(parsed == Op::kUpdate ? Op::kUpsert : parsed, row, table, record);
    emit_alone(without_placeholders(change, row.values), output);
  }

  /// Removes the fields that `add.fields` adds to name a table. A name without its database is ignored.
  static TableText extract_table(RowText& row) {
    const auto either = [&](std::string_view plain, std::string_view prefixed) {
      const std::string_view first = row.extract(plain);
      const std::string_view second = row.extract(prefixed);
      return is_string(first) ? first : second;
    };
    const DebeziumMessage::SourceBlock source{.database = either("__db", "__source_db"),
                                              .schema = either("__schema", "__source_schema"),
                                              .table = either("__table", "__source_table")};
    return is_string(source.qualifier()) && is_string(source.table) ? TableText::of(source) : TableText{};
  }

  void decode_tombstone(const Record& record, DecoderOutput& output) override {
    const auto rule = tombstone_rules_.find(record.topic);
    const bool known = rule != tombstone_rules_.end();
    const bool done_already = known && (!rule->second.deletes || rule->second.deleted_key == record.key);
    if (record.key.empty() || done_already) return;
    read_key(record);
    if (key_.members.names.empty()) {
      if (known)
        refuse("a tombstone's key is not a JSON object, so it names no row; set key.converter to JsonConverter");
      return;
    }
    Change change = change_to_delete(
        {}, known ? TableText{rule->second.qualifier, rule->second.name, rule->second.catalog} : TableText{}, record);
    change.tentative = !known;
    emit_alone(change, output);
  }

  void emit_alone(const Change& change, DecoderOutput& output) {
    boundaries_.before_change({}, output);
    output.on_change(change);
    boundaries_.after_change(output);
  }

  void set_tombstone_rule(const Record& record, bool tombstones_delete, const TableText& table,
                          std::string_view deleted_key) {
    if (record.topic.empty()) return;
    auto rule = tombstone_rules_.find(record.topic);
    if (rule == tombstone_rules_.end()) rule = tombstone_rules_.emplace(record.topic, TombstoneRule{}).first;
    rule->second.deletes = tombstones_delete;
    rule->second.deleted_key = deleted_key;
    rule->second.qualifier = table.qualifier;
    rule->second.name = table.name;
    rule->second.catalog = table.catalog;
  }

  /// A key that is not a JSON object counts as no key.
  void read_key(const Record& record) {
    key_.members.clear();
    if (record.key.empty()) return;
    try {
      JsonCursor json(strip_confluent_framing(record.key));
      if (json.peek() == '{') key_.read(json, schemas_);
    } catch (const Error&) {
      key_.members.clear();
    }
    // The ByLogicalTableRouter transform adds this to keys only.
    key_.members.extract("__dbz__physicalTableIdentifier");
  }

  [[nodiscard]] const ConnectSchema::Types& types_of(const RowText& row, const ConnectSchema& schema) const {
    const bool is_image = &row != &value_.members && &row != &key_.members;
    return is_image && !schema.image_types.empty() ? schema.image_types : schema.top_types;
  }

  /// Only the connectors of MySQL and MariaDB wrap an unsigned BIGINT around. A flattened row does not name its own.
  static Sign sign_of_longs(std::string_view connector, bool typed) {
    const bool wraps = connector == R"("mysql")" || connector == R"("mariadb")" || (typed && !is_set(connector));
    return wraps ? Sign::kUnknown : Sign::kSigned;
  }

  /// For a column that is NOT NULL and has no default. Any other database must have had one when it added the column.
  [[nodiscard]] Backfill implied_backfill(const SourceType& type) const {
    const bool is_mysql = value_.source.connector == R"("mysql")" || value_.source.connector == R"("mariadb")";
    return is_mysql ? implied_mysql_backfill(type) : Backfill{.unknown = true};
  }

  Image image_of(const RowText& row, const ConnectSchema* schema, const TableText& table, const Record& record) {
    const std::array context{table.qualifier,         table.name,
                             table.catalog,           table.server,
                             value_.source.connector, schema ? std::string_view(schema->id) : std::string_view(),
                             implied_table(record)};
    const Shape& shape = shapes().find({context, key_.members.names, row.names}, [&](Shape& made) {
      made.table = source_table(table, record);
      made.server = text_of(table.server);
      made.columns = row.columns({.wire = Wire::kConnect, .sign = sign_of_longs(value_.source.connector, false)});
      for (const auto name : key_.members.names) (made.key ? *made.key : made.key.emplace()).push_back(text_of(name));
      for (auto& column : made.columns) {
        if (schema == nullptr) break;
        const ConnectSchema::Types& types = types_of(row, *schema);
        if (const auto typed = types.find(column.name); typed != types.end()) {
          column.type = typed->second.type;
          column.backfill = typed->second.lacks_default ? implied_backfill(column.type) : typed->second.backfill;
        }
        if (column.type.sign == Sign::kUnknown) column.type.sign = sign_of_longs(value_.source.connector, true);
      }
      add_declared_types(made);
    });
    return {&shape, row.values};
  }

  DebeziumBoundaries boundaries_;
  ToastPlaceholder placeholder_;
  ConnectSchemas schemas_;
  DebeziumMessage value_;
  DebeziumMessage key_;
  DebeziumMessage deleted_;  ///< The first half of a key change.
  std::vector<Value> old_values_;
  std::string binlog_row_;  ///< The `LogPlace::row` of the last row from a binlog.
  bool has_envelopes_ = false;
  std::map<std::string, TombstoneRule, std::less<>> tombstone_rules_;
};

}  // namespace

extern constexpr Format kDebeziumFormat{
    .name = "debezium-json",
    .make_decoder = construct<DebeziumDecoder>,
    .delays_deletes = true,
    .has_transaction_topic = true,
    .log_order = &kDebeziumOrder,
    .source_time = debezium_source_time,
};

}  // namespace starsink::formats
