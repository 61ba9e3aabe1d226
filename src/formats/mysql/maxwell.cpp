// Maxwell's JSON. Its rows carry no types.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/text.h"
#include "change/server_name.h"
#include "formats/bad_record.h"
#include "formats/json_decoder.h"
#include "formats/mysql/ddl.h"
#include "formats/mysql/partial_update.h"
#include "formats/type_names.h"

namespace starsink::formats {
namespace {

struct MaxwellMessage {
  std::string_view type;
  std::string_view database;
  std::string_view table;
  std::string_view xid;
  std::string_view xoffset;
  std::string_view commit;
  std::string_view key;
  std::string_view sql;
  std::string_view moment;
  std::string_view definition;
  std::string_view server_id;
};

SourceColumn maxwell_column(const RowText& fields) {
  const std::string name = text_of(fields["type"]);
  return {text_of(fields["name"]), reported_mysql_type(fields["signed"] == "false" ? name + " unsigned" : name)};
}

/// Reads a table definition as the step that would create it.
Ddl maxwell_table(const RowText& definition, const SourceTable& table) {
  Ddl create{.kind = Ddl::Kind::kCreateTable, .table = table};
  const std::string_view columns = definition["columns"];
  if (!columns.starts_with('[')) refuse(R"(a table definition has no "columns")");
  for_each_object(columns, [&](const RowText& fields) { create.columns.push_back(maxwell_column(fields)); });
  create.key = names_of(definition["primary-key"]).value_or(std::vector<std::string>());
  return create;
}

std::vector<Ddl> differences(const Ddl& before, const Ddl& after) {
  const auto lacks = [](const Ddl& table, const SourceColumn& column) {
    return std::ranges::count(table.columns, column.name, &SourceColumn::name) == 0;
  };
  for (size_t i = 0; i < std::min(before.columns.size(), after.columns.size()); ++i) {
    if (before.columns[i].type == after.columns[i].type && lacks(after, before.columns[i]) &&
        lacks(before, after.columns[i]))
      return {{.table = after.table, .statement = "a column has taken another's place, which may be a rename"}};
  }
  std::vector<Ddl> steps;
  for (const auto& column : after.columns) {
    const auto old = std::ranges::find(before.columns, column.name, &SourceColumn::name);
    if (old != before.columns.end() && old->type == column.type) continue;
    const auto kind = old == before.columns.end() ? Ddl::Kind::kAddColumn : Ddl::Kind::kModifyColumn;
    steps.push_back({.kind = kind, .table = after.table, .columns = {column}});
  }
  for (const auto& column : before.columns) {
    if (std::ranges::find(after.columns, column.name, &SourceColumn::name) != after.columns.end()) continue;
    steps.push_back({.kind = Ddl::Kind::kDropColumn, .table = after.table, .name = column.name});
  }
  return steps;
}

/// The backfill of a SET column, as the text that Maxwell would write for it.
Backfill maxwell_backfill(const SourceColumn& column) {
  if (column.backfill.json.empty()) return column.backfill;
  std::vector<std::string> labels = split(text_of(column.backfill.json), ',');
  for (std::string& label : labels) label = json_string(label);
  return {.json = json_string('[' + join(labels, ",") + ']')};
}

/// Makes SET columns text. After a restart the DDL is no longer known, so they store the arrays that Maxwell writes.
void fit_to_untyped_rows(Ddl& step) {
  for (auto& column : step.columns) {
    if (column.type.kind == SourceKind::kSet)
      column = {.name = column.name, .type = {.kind = SourceKind::kText}, .backfill = maxwell_backfill(column)};
  }
}

std::vector<Ddl> parse_maxwell_alter(std::string_view sql, std::string_view database) {
  std::vector<Ddl> steps = parse_mysql_steps(sql, database);
  for (Ddl& step : steps) fit_to_untyped_rows(step);
  return steps;
}

class MaxwellDecoder final : public JsonDecoder {
 public:
  using JsonDecoder::JsonDecoder;

  [[nodiscard]] ChangeTraits traits() const override {
    return {.from_database = true,
            .omits_nulls = missing() == config::MissingColumns::kNull,
            .omits_triggers = true,
            .parse_alter = parse_maxwell_alter};
  }
  [[nodiscard]] bool in_transaction() const override { return open_ || starts_bootstrap_; }
  BadRecord skip_bad_record(std::string_view text, DecoderOutput& output) override {
    starts_bootstrap_ = false;
    if (per_row()) return BadRecord::kLast;
    const auto members = members_despite_faults(text);
    if (!members) return BadRecord::kUnknown;
    const bool commits = member_named(*members, R"("commit")") == "true";
    if (commits || is_set(member_named(*members, R"("xid")"))) open_ = !commits;
    return JsonDecoder::skip_bad_record(text, output);
  }
  void reset() override {
    open_ = starts_bootstrap_ = false;
    last_rename_ = 0;
  }

 private:
  [[nodiscard]] std::optional<config::MissingColumns> missing() const {
    return options().settings.maxwell_missing_columns;
  }

  void decode_object(JsonCursor& json, const Record& record, DecoderOutput& output) override {
    const MaxwellMessage message = read(json);
    if (!is_string(message.type)) refuse(R"(the record has no "type", so it is not Maxwell's; check source.format)");
    const std::string_view type = message.type.substr(1, message.type.size() - 2);
    const uint64_t earlier_rename = std::exchange(last_rename_, 0);
    starts_bootstrap_ = type == "bootstrap-start";
    if (starts_bootstrap_ || type == "bootstrap-complete") return note_bootstrap(message);
    if ((type.starts_with("database-") && type != "database-drop") || type == "heartbeat") return;
    if (type.starts_with("table-") || type == "database-drop") {
      std::vector<Ddl> steps = steps_of(type, message, record);
      if (steps.empty()) return;
      stamp_steps(steps, message.sql, message.moment);
      // Maxwell sends the whole of a RENAME TABLE for each of its tables.
      if (steps.size() > 1 && steps.front().kind == Ddl::Kind::kRenameTable) last_rename_ = steps.front().stamp;
      if (last_rename_ != 0 && last_rename_ == earlier_rename) steps.clear();
      for (Ddl& step : steps) fit_to_untyped_rows(step);
      for (const Ddl& step : steps) emit_ddl(step, output);
    } else if (is_own_row(message)) {
      note_transaction(message);
    } else {
      Change change = change_of(type, message, record);
      // A transaction's last row has "commit" in place of its number.
      const std::string_view row = message.commit == "true" ? message.commit : message.xoffset;
      const LogPlace place{.position = message.xid, .row = row, .time = message.moment, .is_unique = is_set(row)};
      if (is_set(message.xid) && is_set(message.moment)) change.logged = &place;
      Stage stage{.time = message.moment, .topic = record.topic};
      change.stage = &stage;
      decltype(bootstraps_)::node_type start;
      if (change.op == Op::kUpsert) {
        start = bootstraps_.extract(table_text(message));
        stage.kind = start ? Stage::Kind::kFirstRow : Stage::Kind::kRowAmongChanges;
        stage.may_be_partial = true;
        if (start) stage.time = start.mapped();
      }
      note_transaction(message);
      output.on_change(change);
    }
    if (!open_) output.on_end(std::nullopt);
  }

  void note_transaction(const MaxwellMessage& message) {
    // Bootstrap rows have no xid, and neither wait for a commit nor end a transaction that is open.
    if (is_set(message.xid) || message.commit == "true") open_ = message.commit != "true" && !per_row();
  }

  /// Maxwell's filter lets two of its own tables through. Their database can have any name, so the columns tell.
  [[nodiscard]] bool is_own_row(const MaxwellMessage& message) const {
    const auto has = [&](std::initializer_list<std::string_view> columns) {
      return std::ranges::all_of(columns, [&](std::string_view column) { return !data_[column].empty(); });
    };
    if (message.table == R"("bootstrap")") return has({"database_name", "table_name", "is_complete", "inserted_rows"});
    return message.table == R"("heartbeats")" && data_.names.size() == 3 &&
           has({"server_id", "client_id", "heartbeat"});
  }

  static std::string table_text(const MaxwellMessage& message) {
    return std::string(message.database).append(message.table);
  }

  void note_bootstrap(const MaxwellMessage& message) {
    constexpr size_t kMostBootstraps = 1024;
    bootstraps_.erase(table_text(message));
    if (bootstraps_.size() == kMostBootstraps) bootstraps_.clear();
    if (starts_bootstrap_) bootstraps_[table_text(message)] = message.moment;
  }

  MaxwellMessage read(JsonCursor& json) {
    MaxwellMessage message;
    data_.clear();
    old_.clear();
    json.object([&](std::string_view key) {
      if (key == "data") return data_.read(json);
      if (key == "old") return old_.read(json);
      json.read_member(key, {{"type", &message.type},
                             {"database", &message.database},
                             {"table", &message.table},
                             {"xid", &message.xid},
                             {"xoffset", &message.xoffset},
                             {"commit", &message.commit},
                             {"primary_key_columns", &message.key},
                             {"sql", &message.sql},
                             {"ts", &message.moment},
                             {"def", &message.definition},
                             {"server_id", &message.server_id}});
    });
    json.expect_end();
    return message;
  }

  /// The SQL text is preferred, since only it shows renames, lengths and defaults.
  std::vector<Ddl> steps_of(std::string_view type, const MaxwellMessage& message, const Record& record) const {
    if (type == "database-drop")
      return {{.kind = Ddl::Kind::kDropDatabase, .table = {.database = text_of(message.database)}}};
    const SourceTable table = table_of(message.database, message.table, record);
    if (type == "table-drop") return {{.kind = Ddl::Kind::kDropTable, .table = table}};
    if (type != "table-create" && type != "table-alter") refuse_type(type);
    std::vector<Ddl> steps = parse_mysql_ddl(text_of(message.sql), table.database).steps;
    if (lacks_definition(steps) && is_set(message.definition)) {
      Ddl described = maxwell_table(members_of(message.definition), table);
      described.other = steps.back().other;
      return {described};
    }
    if (!steps.empty() && (type == "table-alter" || steps.back().kind != Ddl::Kind::kUnsupported)) return steps;
    if (is_cut_over_sentry(table.name, text_of(message.sql))) return {};
    if (!is_set(message.definition)) refuse(R"(a DDL message has no "def")");
    const Ddl after = maxwell_table(members_of(message.definition), table);
    return type == "table-create" ? std::vector{after} : differences(maxwell_table(old_, table), after);
  }

  [[noreturn]] static void refuse_type(std::string_view type) {
    refuse(fmt::format("unknown Maxwell type '{}'", printable(type, 40)));
  }

  static Op op_of(std::string_view type) {
    if (type == "insert") return Op::kInsert;
    if (type == "update") return Op::kUpdate;
    if (type == "delete") return Op::kDelete;
    if (type == "bootstrap-insert") return Op::kUpsert;
    refuse_type(type);
  }

  Change change_of(std::string_view type, const MaxwellMessage& message, const Record& record) {
    Change change{.op = op_of(type)};
    if (!data_.present) refuse(R"(the message has no "data")");
    const bool update = change.op == Op::kUpdate;
    // Under output_nulls=false, "data" never holds a null.
    writes_nulls_ = writes_nulls_ || std::ranges::any_of(data_.values, is_blank);
    change.may_omit_nulls = !missing() && !update && !writes_nulls_;
    change.absent_unchanged = update && missing() != config::MissingColumns::kNull;
    if (update) complete_update(message);
    const std::array context{message.database, message.table, message.key, message.server_id, implied_table(record)};
    read_record_key(is_set(message.key) ? std::string_view() : record.key);
    const Shape& shape = shapes().find({context, record_key_.names, data_.names}, [&](Shape& made) {
      made.table = table_of(message.database, message.table, record);
      if (const auto id = parse_number<uint64_t>(message.server_id))
        made.server = fmt::format("{}{}", kServerIdMark, *id);
      made.key = is_set(message.key) ? names_of(message.key) : key_in_record_key();
      made.columns = data_.columns({.wire = Wire::kBase64});
      add_declared_types(made);
    });
    (change.op == Op::kDelete ? change.before : change.after) = {&shape, data_.values};
    if (update && old_.present) change.before = {&shape, old_.values};
    return change;
  }

  void read_record_key(std::string_view key) {
    record_key_.clear();
    try {
      if (key.starts_with('{')) record_key_.parse(key);
    } catch (const Error&) {
      record_key_.clear();
    }
  }

  /// A Kafka record's key has a member "pk.NAME" for each key column, with the name in lower case.
  [[nodiscard]] std::optional<std::vector<std::string>> key_in_record_key() const {
    std::vector<std::string> key;
    for (const std::string_view member : record_key_.names) {
      const std::string name = text_of(member);
      if (!name.starts_with("pk.")) continue;
      const auto column = std::ranges::find_if(
          data_.names, [&](std::string_view other) { return equals_ignoring_case(text_of(other), name.substr(3)); });
      if (column == data_.names.end()) return std::nullopt;
      key.push_back(text_of(*column));
    }
    return key.empty() ? std::nullopt : std::optional(key);
  }

  void complete_update(const MaxwellMessage& message) {
    if (missing() == config::MissingColumns::kUnchanged) {
      data_.complete_from(old_);
    } else {
      complete_from_old(data_, old_, message.key);
    }
    old_.lay_over(data_);
  }

  RowText data_;
  RowText old_;
  RowText record_key_;
  std::map<std::string, std::string> bootstraps_;  ///< The time of each table's bootstrap that has had no row yet.
  /// The last record began one. No position follows it, so that a restart reads it again with the first row.
  bool starts_bootstrap_ = false;
  bool open_ = false;
  bool writes_nulls_ = false;
  uint64_t last_rename_ = 0;  ///< The stamp of the last record, if that renamed several tables.
};

}  // namespace

extern constexpr Format kMaxwellFormat{
    .name = "maxwell-json",
    .make_decoder = construct<MaxwellDecoder>,
    .marks_every_transaction = true,
    .log_order = &kMaxwellOrder,
    .source_time = maxwell_source_time,
};

}  // namespace starsink::formats
