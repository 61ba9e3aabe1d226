#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "config/table_pattern.h"
#include "starsink/schema.h"

namespace starsink::config {

/// Maps a source table to its target tables. It is safe to share between threads. Each call runs regular expressions,
/// so callers should cache the results.
class Router {
 public:
  /// Throws kConfig on a malformed pattern.
  explicit Router(const Settings& settings);

  /// Whether `source.tables` and `source.tables.exclude` select the table. If that depends on a catalog that the id
  /// lacks, the answer is yes.
  [[nodiscard]] bool selects(std::string_view source_id) const;

  /// Returns the distinct targets of "table", "database.table", "namespace.database.table" or a topic, in rule order.
  /// A table that is not selected has none, and one that no rule matches keeps its name. A target without a database
  /// gets `Config::database`. Throws kConfig if that is empty too.
  [[nodiscard]] std::vector<TableName> targets(std::string_view source_id) const;
  /// Does the same for a name that is already split, so that its parts may contain dots. The database may be empty.
  /// A pattern of three parts is also tried on "catalog.database.table".
  [[nodiscard]] std::vector<TableName> targets(const TableName& source, std::string_view catalog = {}) const;

 private:
  struct Matcher {
    explicit Matcher(std::string_view text);
    /// Returns whichever id matches, or nothing. `full_id` has the catalog in front, or is empty.
    [[nodiscard]] std::optional<std::string_view> match(std::string_view id, std::string_view full_id) const;

    TablePattern pattern;
    std::optional<TablePattern> three_parts;  ///< Its alternatives that name a catalog.
  };
  struct Rule {
    Matcher matcher;
    Route route;
  };

  [[nodiscard]] std::vector<TableName> route(std::string_view id, std::string_view full_id,
                                             const TableName& source) const;

  std::optional<Matcher> include_;
  std::optional<Matcher> exclude_;
  std::vector<Rule> rules_;
  PatternIndex rule_index_;
  RouteMode mode_;
  std::string default_database_;
};

/// Like `Router::targets`, but returns none if a target has no database yet. Another option may declare one.
std::vector<TableName> targets_if_known(const Router& router, std::string_view id);

/// Returns the last two dot-separated parts of an id. The database is empty if the id has only one part.
TableName split_table_id(std::string_view id);

/// Returns a `route` block that sends the tables of database `from` to database `to`, for a message to suggest.
std::string route_between(std::string_view from, std::string_view to);

/// A target that is known from the pipeline file alone, before any row is read.
struct DeclaredTarget {
  TableName name;      ///< The table is empty if only the database is known.
  std::string origin;  ///< The option that declares it, such as "route 2".
};

/// Collects the targets from `sink.database`, `route`, `source.table`, `source.tables` and `tables`.
std::vector<DeclaredTarget> declared_targets(const Settings& settings);
/// Returns the distinct declared targets whose table is known.
std::vector<TableName> declared_tables(const Settings& settings);

}  // namespace starsink::config
