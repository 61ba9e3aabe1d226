#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "config/table_pattern.h"
#include "starsink/schema.h"

namespace starsink::config {

/// Says which sink tables a source table feeds. Safe to share between threads. Each call runs regular expressions, so
/// keep the answers.
class Router {
 public:
  /// Throws kConfig on a malformed pattern.
  explicit Router(const Settings& settings);

  /// Whether `source.tables` and `source.tables.exclude` take the table.
  [[nodiscard]] bool selects(std::string_view source_id) const;

  /// The targets of a source id ("table", "database.table", "namespace.database.table", or a topic), in rule order and
  /// each once; none if it is not selected. With no matching rule it keeps its name. A target with no database gets
  /// `Config::database`; if that is empty too, throws kConfig.
  [[nodiscard]] std::vector<TableName> targets(std::string_view source_id) const;
  /// The same for a source table whose parts are known, so that they may hold dots. The database may be empty.
  [[nodiscard]] std::vector<TableName> targets(const TableName& source) const;

 private:
  struct Rule {
    TablePattern pattern;
    Route route;
  };

  [[nodiscard]] std::vector<TableName> route(std::string_view id, const TableName& source) const;

  std::optional<TablePattern> include_;
  std::optional<TablePattern> exclude_;
  std::vector<Rule> rules_;
  RouteMode mode_;
  std::string default_database_;
};

/// The last two dot-separated parts of an id. The database is empty if there is only one.
TableName split_table_id(std::string_view id);

/// A `route` block, as text for a message, that sends the tables of database `from` to database `to`.
std::string route_between(std::string_view from, std::string_view to);

/// A target that the pipeline file names outright.
struct DeclaredTarget {
  TableName name;      ///< The table is empty where only the database shows.
  std::string origin;  ///< The option that shows it, such as "route 2".
};

/// What `sink.database`, `route`, `source.table`, `source.tables` and `tables` show before any row is read.
std::vector<DeclaredTarget> declared_targets(const Settings& settings);
/// The whole table names among those, each once.
std::vector<TableName> declared_tables(const Settings& settings);

}  // namespace starsink::config
