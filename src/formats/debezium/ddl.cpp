// Reads Debezium's schema change messages.

#include <fmt/format.h>

#include <utility>

#include "formats/debezium/message.h"
#include "formats/mysql/ddl.h"
#include "formats/type_names.h"

namespace starsink::formats {
namespace {

/// Reads an id such as "shop"."orders".
SourceTable changed_table(std::string_view id) {
  const std::string text = text_of(id);
  SqlTokens sql(text);
  std::string database;
  std::string name = sql.next().text;
  while (sql.take(".")) database = std::exchange(name, sql.next().text);
  return SourceTable::of(database, name);
}

SourceColumn described_column(const RowText& column) {
  const std::string name = text_of(column["typeName"]);
  const size_t space = std::min(name.find(' '), name.size());
  std::string size = text_of(column["length"]);
  if (const auto scale = column["scale"]; is_set(scale)) size += ',' + text_of(scale);
  SourceType type = mysql_type(fmt::format("{}({}){}", name.substr(0, space), size, name.substr(space)));
  type.labels.clear();
  return {text_of(column["name"]), type};
}

Ddl described_table(std::string_view definition, const SourceTable& table) {
  RowText members;
  members.parse(definition);
  Ddl create{.kind = Ddl::Kind::kCreateTable, .table = table};
  create.key = names_of(members["primaryKeyColumnNames"]).value_or(std::vector<std::string>());
  for_each_object(members["columns"],
                  [&](const RowText& column) { create.columns.push_back(described_column(column)); });
  return create;
}

}  // namespace

DdlEffect debezium_ddl_effect(const DebeziumMessage& message) {
  const std::string connector = text_of(message.source.connector);
  if (!connector.empty() && connector != "mysql" && connector != "mariadb") return {};
  const std::string sql = text_of(message.members["ddl"]);
  const std::string_view database = message.members["databaseName"];
  DdlEffect effect = parse_mysql_ddl(sql, text_of(is_set(database) ? database : message.source.database));
  std::vector<Ddl>& steps = effect.steps;

  // The text is preferred, since "tableChanges" shows a table only as it is afterwards.
  if (steps.empty() || lacks_definition(steps)) {
    for_each_object(message.members["tableChanges"], [&](const RowText& change) {
      const SourceTable table = changed_table(change["id"]);
      const std::string_view type = change["type"];
      const std::string_view definition = change["table"];
      if (type == R"("CREATE")" && is_set(definition) && !is_cut_over_sentry(table.name, sql)) {
        Ddl create = described_table(definition, table);
        if (lacks_definition(steps)) {
          create.other = steps.back().other;
          steps.pop_back();
        }
        steps.push_back(std::move(create));
      }
      if (type == R"("DROP")") steps.push_back({.kind = Ddl::Kind::kDropTable, .table = table});
    });
  }
  // A snapshot starts with a DROP of every table, which only resets the connector's own schema history.
  if (is_snapshot(message.source.snapshot)) {
    std::erase_if(steps, [](const Ddl& step) {
      return step.kind == Ddl::Kind::kDropTable || step.kind == Ddl::Kind::kDropDatabase;
    });
  }
  stamp_steps(steps, sql, message.source.moment);
  return effect;
}

}  // namespace starsink::formats
