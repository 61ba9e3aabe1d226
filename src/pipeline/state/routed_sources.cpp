#include "pipeline/state/routed_sources.h"

#include <algorithm>
#include <vector>

#include "base/text.h"

namespace starsink::pipeline {
namespace {

/// The part of a pattern before its first separating dot, or an empty text if it has none.
std::string database_part(const std::string& pattern) {
  size_t dot = pattern.find('.');
  while (dot != std::string::npos && dot > 0 && pattern[dot - 1] == '\\') dot = pattern.find('.', dot + 1);
  return dot == std::string::npos ? "" : pattern.substr(0, dot);
}

}  // namespace

RoutedSources::RoutedSources(const config::Settings& settings, const config::Router& router) : router_(router) {
  std::vector<std::string> across_databases;
  for (const config::Route& route : settings.routes) {
    bool picks_databases = false;
    for (const std::string& pattern : config::pattern_alternatives(route.source_table)) {
      if (config::is_plain_name(pattern)) {
        for (const TableName& target : config::targets_if_known(router, pattern))
          listed_[target.text()].insert(pattern);
      } else if (route.replace_symbol.empty() || !contains(route.sink_table, route.replace_symbol)) {
        const TableName fixed = config::split_table_id(route.sink_table);
        fixed_.emplace(fixed.database, fixed.table);
      } else if (const std::string database = database_part(pattern); !config::is_plain_name(database)) {
        picks_databases |= database != R"(\.*)" && database != R"(\.+)";
      } else if (!database.empty()) {
        databases_.insert(database);
      }
    }
    if (picks_databases) across_databases.push_back(route.source_table);
  }
  across_databases_ = config::PatternList(across_databases);
}

bool RoutedSources::has_others(const SourceTable& source, const TableName& target) const {
  const auto listed = listed_.find(target.text());
  if (listed != listed_.end() && listed->second.size() > listed->second.count(source.id)) return true;
  if (fixed_.contains({target.database, target.table}) || fixed_.contains({"", target.table})) return true;
  if (!across_databases_.matching(source.id).empty()) return true;
  return std::ranges::any_of(databases_, [&](const std::string& database) {
    return database != source.database && std::ranges::count(router_.targets(database + '.' + source.name), target) > 0;
  });
}

}  // namespace starsink::pipeline
