#pragma once

#include <map>
#include <set>
#include <string>

#include "change/change.h"
#include "config/router.h"
#include "config/table_pattern.h"

namespace starsink::pipeline {

/// What the routes alone say about the source tables of a target. It is safe to share between threads.
class RoutedSources {
 public:
  RoutedSources(const config::Settings& settings, const config::Router& router);

  /// Whether some route sends a table other than `source` to `target`. The matches of a regular expression cannot be
  /// listed, so the answer is yes if its route has a fixed sink table or picks several databases.
  [[nodiscard]] bool has_others(const SourceTable& source, const TableName& target) const;

 private:
  /// Notes a route that sends tables of `database` to a sink table with the replace symbol in it.
  void add_form(const config::Route& route, const std::string& database, const std::string& default_database);
  /// Whether the table of `source`'s name in another of these databases goes to `target`.
  [[nodiscard]] bool any_sends(const std::set<std::string>& databases, const SourceTable& source,
                               const TableName& target) const;

  const config::Router& router_;
  std::map<std::string, std::set<std::string>> listed_;  ///< By target: the ids that routes give as plain names.
  /// The databases and tables of the sink tables to which a regular expression sends all its matches. A database may be
  /// empty.
  std::set<std::pair<std::string, std::string>> fixed_;
  std::set<std::string> databases_;  ///< Those from which a regular expression picks tables that keep their names.
  /// The same databases, by the text of the sink table before its first replace symbol and after its last one.
  std::map<std::string, std::map<std::string, std::set<std::string>>> by_form_;
  bool has_other_forms_ = false;  ///< A route that is not in `by_form_` may make a name from the source table's.
  config::PatternList across_databases_;  ///< The routes that pick such tables from several databases.
};

}  // namespace starsink::pipeline
