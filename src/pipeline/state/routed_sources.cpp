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
        has_other_forms_ |= contains(route.sink_table, "$");
      } else if (const std::string database = database_part(pattern); !config::is_plain_name(database)) {
        picks_databases |= database != R"(\.*)" && database != R"(\.+)";
        has_other_forms_ = true;
      } else if (!database.empty()) {
        add_form(route, database, settings.sink.database);
      } else {
        has_other_forms_ = true;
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
  if (has_other_forms_) return any_sends(databases_, source, target);
  // A table that no route matches keeps its name.
  if (databases_.contains(target.database) && any_sends({target.database}, source, target)) return true;
  const std::string text = target.text();
  const std::string& name = source.name;
  for (size_t first = text.find(name); first != std::string::npos; first = text.find(name, first + 1)) {
    const auto by_end = by_form_.find(text.substr(0, first));
    if (by_end == by_form_.end()) continue;
    for (size_t last = first; last != std::string::npos; last = text.find(name, last + 1)) {
      const auto found = by_end->second.find(text.substr(last + name.size()));
      if (found != by_end->second.end() && any_sends(found->second, source, target)) return true;
    }
  }
  return false;
}

void RoutedSources::add_form(const config::Route& route, const std::string& database,
                             const std::string& default_database) {
  databases_.insert(database);
  TableName form = config::split_table_id(route.sink_table);
  const std::string& symbol = route.replace_symbol;
  if (form.database.empty()) {
    form.database = default_database;
    has_other_forms_ |= contains(default_database, symbol);
  }
  const std::string text = form.text();
  const size_t first = text.find(symbol);
  if (first == std::string::npos) {
    has_other_forms_ = true;
    return;
  }
  size_t end = first + symbol.size();
  for (size_t next = 0; (next = text.find(symbol, end)) != std::string::npos;) end = next + symbol.size();
  by_form_[text.substr(0, first)][text.substr(end)].insert(database);
}

bool RoutedSources::any_sends(const std::set<std::string>& databases, const SourceTable& source,
                              const TableName& target) const {
  return std::ranges::any_of(databases, [&](const std::string& database) {
    return database != source.database && std::ranges::count(router_.targets(database + '.' + source.name), target) > 0;
  });
}

}  // namespace starsink::pipeline
