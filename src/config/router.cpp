#include "config/router.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <set>
#include <utility>

#include "base/text.h"
#include "starsink/error.h"

namespace starsink::config {
namespace {

void add_once(std::vector<TableName>& names, const TableName& name) {
  if (std::ranges::find(names, name) == names.end()) names.push_back(name);
}

/// Returns the one database that this part of a pattern can match, or an empty string if it might match several.
std::string fixed_database(std::string_view alternative) {
  const size_t dot = alternative.find('.');
  if (dot == std::string_view::npos || !is_plain_name(alternative.substr(0, dot))) return "";
  const std::string_view rest = alternative.substr(dot + 1);
  if (rest.starts_with('*') || rest.starts_with('+') || rest.starts_with('?') || contains(rest, "|")) return "";
  for (size_t i = 0; i < rest.size(); ++i) {
    if (rest[i] == '.' && (i == 0 || rest[i - 1] != '\\')) return "";
  }
  return std::string(alternative.substr(0, dot));
}

/// The databases whose tables some route may match. An empty name stands for any.
std::set<std::string> routed_databases(const std::vector<Route>& routes) {
  std::set<std::string> databases;
  for (const Route& route : routes) {
    for (const std::string& alternative : pattern_alternatives(route.source_table))
      databases.insert(fixed_database(alternative));
  }
  return databases;
}

std::vector<std::string> source_patterns(const std::vector<Route>& routes) {
  std::vector<std::string> patterns;
  std::ranges::transform(routes, std::back_inserter(patterns), &Route::source_table);
  return patterns;
}

/// Returns a rule's target. A part that depends on the source table is left empty.
TableName fixed_target(const Route& route) {
  TableName name = split_table_id(route.sink_table);
  for (std::string* part : {&name.database, &name.table}) {
    if (contains(*part, route.replace_symbol.empty() ? "$" : route.replace_symbol)) part->clear();
  }
  return name;
}

std::vector<TableName> targets_of_selection(const Settings& settings, const Router& router) {
  std::vector<TableName> names;
  const std::set<std::string> routed = routed_databases(settings.routes);
  for (const auto& alternative : pattern_alternatives(settings.source.tables)) {
    if (is_plain_name(alternative)) {
      for (const auto& name : targets_if_known(router, alternative)) names.push_back(name);
    } else if (const auto database = fixed_database(alternative); !routed.contains("") && !routed.contains(database)) {
      if (settings.source.tables_exclude.empty()) names.push_back({database, ""});
    }
  }
  return names;
}

/// Counts the dots that separate the parts of a name, and not those that are escaped or in a character class.
size_t count_separators(std::string_view alternative) {
  size_t count = 0;
  bool in_class = false;
  for (size_t i = 0; i < alternative.size(); ++i) {
    const char c = alternative[i];
    if (c == '\\') ++i;
    if (c == '[' || c == ']') in_class = c == '[';
    if (c == '.' && !in_class) ++count;
  }
  return count;
}

}  // namespace

Router::Matcher::Matcher(std::string_view text) : pattern(text) {
  std::vector<std::string> alternatives = pattern_alternatives(text);
  const size_t all = alternatives.size();
  // Otherwise `shop.\.*`, which means the schema shop, would match every schema of the database shop too.
  std::erase_if(alternatives, [](const std::string& alternative) { return count_separators(alternative) < 2; });
  if (alternatives.empty()) return;
  try {
    three_parts = alternatives.size() == all ? pattern : TablePattern(join(alternatives, ","));
  } catch (const Error&) {
    three_parts = pattern;  // A group spans several alternatives, which therefore cannot be taken apart.
  }
}

std::optional<std::string_view> Router::Matcher::match(std::string_view id, std::string_view full_id) const {
  if (pattern.matches(id)) return id;
  if (three_parts && !full_id.empty() && three_parts->matches(full_id)) return full_id;
  return std::nullopt;
}

Router::Router(const Settings& settings)
    : rule_index_(source_patterns(settings.routes)),
      mode_(settings.pipeline.route_mode),
      default_database_(settings.sink.database) {
  if (!settings.source.tables.empty()) include_.emplace(settings.source.tables);
  if (!settings.source.tables_exclude.empty()) exclude_.emplace(settings.source.tables_exclude);
  for (const auto& route : settings.routes) rules_.push_back({Matcher(route.source_table), route});
}

bool Router::selects(std::string_view source_id) const {
  const bool included = !include_ || include_->pattern.matches(source_id) ||
                        (include_->three_parts && std::ranges::count(source_id, '.') < 2);
  return included && !(exclude_ && exclude_->pattern.matches(source_id));
}

std::vector<TableName> Router::targets(std::string_view source_id) const {
  return route(source_id, {}, split_table_id(source_id));
}

std::vector<TableName> Router::targets(const TableName& source, std::string_view catalog) const {
  const std::string id = source.database.empty() ? source.table : source.text();
  return route(id, catalog.empty() ? "" : std::string(catalog) + '.' + id, source);
}

std::vector<TableName> Router::route(std::string_view id, std::string_view full_id, const TableName& source) const {
  std::vector<TableName> names;
  if ((include_ && !include_->match(id, full_id)) || (exclude_ && exclude_->match(id, full_id))) return names;
  const auto add = [&](TableName name) {
    if (name.database.empty()) name.database = default_database_;
    if (name.database.empty() || name.table.empty()) {
      throw Error(ErrorKind::kConfig,
                  fmt::format("the target of '{}' is '{}', which is not database.table; set sink.database, or add a "
                              "route whose sink-table has both parts",
                              printable(id), printable(name.table.empty() ? name.text() : name.table)));
    }
    add_once(names, name);
  };
  std::set<size_t> candidates;
  for (const std::string_view each : {id, full_id})
    std::ranges::copy(rule_index_.candidates(each), std::inserter(candidates, candidates.end()));
  for (const size_t number : candidates) {
    const auto& [matcher, rule] = rules_[number];
    if (mode_ == RouteMode::kFirstMatch && !names.empty()) break;
    const auto matched = matcher.match(id, full_id);
    if (!matched) continue;
    if (rule.replace_symbol.empty()) {
      if (const auto target = matcher.pattern.expand(*matched, rule.sink_table)) add(split_table_id(*target));
    } else {
      TableName target = split_table_id(rule.sink_table);
      replace_all(target.database, rule.replace_symbol, source.table);
      replace_all(target.table, rule.replace_symbol, source.table);
      add(target);
    }
  }
  if (names.empty()) add(source);
  return names;
}

std::vector<TableName> targets_if_known(const Router& router, std::string_view id) {
  try {
    return router.targets(id);
  } catch (const Error&) {
    return {};
  }
}

TableName split_table_id(std::string_view id) {
  const size_t last = id.rfind('.');
  if (last == std::string_view::npos) return {"", std::string(id)};
  const std::string_view front = id.substr(0, last);
  return {std::string(front.substr(front.rfind('.') + 1)), std::string(id.substr(last + 1))};
}

std::string route_between(std::string_view from, std::string_view to) {
  return fmt::format(R"(route: [{{source-table: '{}.\.*', sink-table: '{}.<>', replace-symbol: '<>'}}])",
                     printable(from), printable(to));
}

std::vector<DeclaredTarget> declared_targets(const Settings& settings) {
  std::vector<DeclaredTarget> declared;
  const auto add = [&](const TableName& name, const std::string& origin) {
    if (!name.database.empty()) declared.push_back({name, origin});
  };
  const Router router(settings);
  add({settings.sink.database, ""}, "sink.database");
  for (size_t i = 0; i < settings.routes.size(); ++i) {
    add(fixed_target(settings.routes[i]), fmt::format("route {}", i + 1));
  }
  if (!settings.source.table.empty()) {
    for (const auto& name : targets_if_known(router, settings.source.table)) add(name, "source.table");
  }
  for (const auto& name : targets_of_selection(settings, router)) add(name, "source.tables");
  for (size_t i = 0; i < settings.tables.size(); ++i) {
    for (const auto& part : pattern_alternatives(settings.tables[i].name)) {
      add(is_plain_name(part) ? split_table_id(part) : TableName{fixed_database(part), ""},
          fmt::format("tables {}", i + 1));
    }
  }
  return declared;
}

std::vector<TableName> declared_tables(const Settings& settings) {
  std::vector<TableName> names;
  std::set<std::string> seen;
  for (const auto& target : declared_targets(settings)) {
    if (!target.name.table.empty() && seen.insert(target.name.text()).second) names.push_back(target.name);
  }
  return names;
}

}  // namespace starsink::config
