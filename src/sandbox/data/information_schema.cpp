#include <fmt/format.h>

#include <utility>

#include "sandbox/data/store.h"
#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

constexpr std::int64_t kFirstViewId = std::int64_t{1} << 60;

/// Defines a view from a space-separated list of columns. A name that starts with # is a BIGINT, and the others are
/// VARCHAR. In the views that describe tables, the first two columns must be the database and the table.
TablePtr make_view(int index, std::string name, std::string_view columns) {
  Table view{.id = kFirstViewId + index, .database = std::string(Store::kInformationSchema), .name = std::move(name)};
  for (const auto column : split(columns, " ")) {
    const bool number = column.starts_with('#');
    view.columns.push_back({.name = std::string(column.substr(number ? 1 : 0)),
                            .type = {number ? Type::Kind::kBigInt : Type::Kind::kVarchar}});
  }
  return std::make_shared<const Table>(std::move(view));
}

struct Views {
  TablePtr schemata = make_view(0, "schemata", "SCHEMA_NAME CATALOG_NAME");
  TablePtr tables = make_view(1, "tables", "TABLE_SCHEMA TABLE_NAME TABLE_CATALOG TABLE_TYPE ENGINE TABLE_COMMENT");
  TablePtr columns = make_view(
      2, "columns",
      "TABLE_SCHEMA TABLE_NAME TABLE_CATALOG COLUMN_NAME #ORDINAL_POSITION COLUMN_DEFAULT IS_NULLABLE DATA_TYPE "
      "#CHARACTER_MAXIMUM_LENGTH #CHARACTER_OCTET_LENGTH #NUMERIC_PRECISION #NUMERIC_SCALE COLUMN_TYPE "
      "COLUMN_KEY EXTRA COLUMN_COMMENT #COLUMN_SIZE #DECIMAL_DIGITS GENERATION_EXPRESSION");
  TablePtr tables_config =
      make_view(3, "tables_config",
                "TABLE_SCHEMA TABLE_NAME TABLE_ENGINE TABLE_MODEL PRIMARY_KEY PARTITION_KEY DISTRIBUTE_KEY "
                "DISTRIBUTE_TYPE #DISTRIBUTE_BUCKET SORT_KEY PROPERTIES #TABLE_ID");

  TablePtr loads = make_view(4, "loads", "#ID LABEL DB_NAME TABLE_NAME USER STATE TYPE ERROR_MSG #JOB_ID");
  TablePtr be_configs = make_view(5, "be_configs", "#BE_ID NAME VALUE TYPE DEFAULT #MUTABLE");
  TablePtr jobs = make_view(6, "jobs",
                            "#JobId TableName CreateTime FinishTime IndexName IndexId OriginIndexId SchemaVersion "
                            "TransactionId State Msg Progress Timeout");

  static const Views& get() {
    static const Views views;
    return views;
  }
};

Value number_if(bool present, std::int64_t number) { return present ? Value(number) : Value(); }
Value text_if(bool present, const std::string& text) { return present ? Value(text) : Value(); }

Values describe_column(const Table& table, std::size_t position) {
  constexpr int kIntegerDigits[] = {0, 3, 5, 10, 19, 39};
  const Column& column = table.columns[position];
  const Type& type = column.type;
  const bool bytes = type.between(Type::Kind::kChar, Type::Kind::kVarbinary);
  const bool numeric = type.between(Type::Kind::kTinyInt, Type::Kind::kDecimal);
  const int size = type.kind <= Type::Kind::kLargeInt ? kIntegerDigits[static_cast<int>(type.kind)] : type.length;
  return {table.database,
          table.name,
          "def",
          column.name,
          static_cast<std::int64_t>(position + 1),
          text_if(column.default_text.has_value(), column.default_text.value_or("")),
          column.nullable ? "YES" : "NO",
          std::string(type.data_type()),
          number_if(bytes, size),
          number_if(bytes, std::int64_t{3} * size),
          number_if(numeric, size),
          number_if(numeric, type.scale),
          type.column_type(),
          position < table.key_count ? std::string(table.model_name().substr(0, 3)) : "",  // PRI, UNI, DUP or AGG
          "",
          column.comment,
          number_if(bytes || numeric, size),
          number_if(numeric, type.scale),
          text_if(!column.generated_as.empty(), column.generated_as)};
}

Values describe_layout(const Table& table) {
  constexpr const char* kDistributions[] = {"HASH", "RANDOM", "RANGE"};
  const bool keyed = table.model != Table::Model::kDuplicate;
  const auto member = [](const auto& entry) { return json_quoted(entry.first) + ":" + json_quoted(entry.second); };
  return {table.database,
          table.name,
          "OLAP",
          table.keys_type(),
          keyed ? name_list(table.key_columns()) : "",
          name_list(table.partitioning.columns),
          name_list(table.hash_columns),
          kDistributions[static_cast<int>(table.distribution)],
          std::int64_t{table.buckets},
          name_list(table.sort_columns.empty() ? table.key_columns() : table.sort_columns),
          "{" + join(table.properties, ",", member) + "}",
          table.id};
}

}  // namespace

TablePtr Store::readable(const TableName& name) {
  if (!equal_ignoring_case(name.database, kInformationSchema)) return table(name);
  const Views& views = Views::get();
  for (const auto& view : {views.schemata, views.tables, views.columns, views.tables_config}) {
    if (!equal_ignoring_case(view->name, name.table)) continue;
    refresh_information_schema();
    return view;
  }
  throw unknown_table(name);
}

TablePtr Store::live_view(std::string_view name, const std::vector<Values>& rows) {
  const Views& views = Views::get();
  const TablePtr& view = name == "loads" ? views.loads : name == "jobs" ? views.jobs : views.be_configs;
  create_information_schema();
  sqlite_.run("DELETE FROM " + view->stored_name());
  auto add_row = row_inserter(sqlite_, *view);
  for (const Values& row : rows) add_row.run(row);
  return view;
}

void Store::create_information_schema() {
  if (std::exchange(has_information_schema_, true)) return;
  const Views& views = Views::get();
  sqlite_.run("PRAGMA temp_store = MEMORY");
  for (const auto& view :
       {views.schemata, views.tables, views.columns, views.tables_config, views.loads, views.be_configs, views.jobs}) {
    sqlite_.run(fmt::format("CREATE TEMP TABLE {}({})", view->stored_name(), stored_columns(*view)));
  }
  for (const auto& view : {views.tables, views.columns, views.tables_config}) {
    sqlite_.run(fmt::format("CREATE INDEX {0}_by_name ON {0}(c0, c1)", view->stored_name()));
  }
}

// Rewrites only the rows of the tables that have changed, because a client may read these views for every commit.
void Store::refresh_information_schema() {
  const Views& views = Views::get();
  create_information_schema();
  if (std::exchange(databases_changed_, false)) {
    sqlite_.run("DELETE FROM " + views.schemata->stored_name());
    auto add_database = row_inserter(sqlite_, *views.schemata);
    add_database.run(Values{std::string(kInformationSchema), "def"});
    for (const auto& [name, unused] : databases_) add_database.run(Values{name, "def"});
  }
  for (const auto& [database, name] : std::exchange(undescribed_, {})) {
    for (const auto& view : {views.tables, views.columns, views.tables_config}) {
      sqlite_.run("DELETE FROM " + view->stored_name() + " WHERE c0 = ? AND c1 = ?", {database, name});
    }
    const TablePtr found = find({database, name});
    if (!found) continue;
    row_inserter(sqlite_, *views.tables).run(Values{database, name, "def", "BASE TABLE", "StarRocks", found->comment});
    row_inserter(sqlite_, *views.tables_config).run(describe_layout(*found));
    auto add_column = row_inserter(sqlite_, *views.columns);
    for (std::size_t i = 0; i < found->columns.size(); ++i) add_column.run(describe_column(*found, i));
  }
}

}  // namespace starsink::sandbox
