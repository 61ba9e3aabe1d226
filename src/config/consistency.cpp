#include "config/consistency.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/name_limits.h"
#include "base/text.h"
#include "config/router.h"
#include "config/table_pattern.h"
#include "config/table_settings.h"
#include "starsink/error.h"

namespace starsink::config {
namespace {

void check_route(const Route& route) {
  if (route.source_table.empty() || route.sink_table.empty()) {
    throw Error(ErrorKind::kConfig, "a rule needs both source-table and sink-table, under one '-'");
  }
  const std::string& target = route.sink_table;
  if (target.starts_with('.') || target.ends_with('.') || contains(target, "..") ||
      std::ranges::count(target, '.') > 2 || contains(target, "\\.")) {
    throw Error(ErrorKind::kConfig, fmt::format("sink-table '{}' is not database.table; to keep each table's name, "
                                                "write 'database.<>' and add 'replace-symbol: <>'",
                                                printable(target)));
  }
  if (!route.replace_symbol.empty()) return;
  if (contains(target, "<>")) throw Error(ErrorKind::kConfig, "sink-table holds <>; add 'replace-symbol: <>'");
  TablePattern(route.source_table).check_replacement(target);
}

void check_table_name(const std::string& name) {
  if (name.empty()) throw Error(ErrorKind::kConfig, "an entry needs a name");
  if (!contains(name, ".")) {
    throw Error(ErrorKind::kConfig,
                fmt::format("'{0}' has no database; write the sink table as database.{0}", printable(name)));
  }
  check_entry_name(name);
}

std::string database_of_jdbc_url(std::string_view url) {
  url = url.substr(0, url.find('?'));
  const size_t hosts = url.find("//");
  const size_t slash = url.find('/', hosts == std::string_view::npos ? 0 : hosts + 2);
  return slash == std::string_view::npos ? "" : std::string(trim(url.substr(slash + 1)));
}

}  // namespace

std::vector<Conflict> table_conflicts(Settings& settings) {
  std::vector<Conflict> conflicts;
  const auto check = [&](const std::string& option, const std::string& pattern, const auto& throw_if_wrong) {
    try {
      throw_if_wrong();
    } catch (const Error& error) {
      conflicts.push_back({option, error.what()});
    }
    if (const auto mistake = wildcard_mistake(pattern); !mistake.empty()) {
      settings.notices.push_back(fmt::format("{}: {} matches no table: {}", settings.file, option, mistake));
    }
  };
  for (size_t i = 0; i < settings.routes.size(); ++i) {
    const Route& route = settings.routes[i];
    check(fmt::format("route {}", i + 1), route.source_table, [&] { check_route(route); });
  }
  for (size_t i = 0; i < settings.tables.size(); ++i) {
    const std::string& name = settings.tables[i].name;
    check(fmt::format("tables {}", i + 1), name, [&] { check_table_name(name); });
  }
  return conflicts;
}

std::vector<Conflict> delete_conflicts(const Settings& settings) {
  if (has_bare_rows(settings.source)) return {};
  std::vector<Conflict> conflicts;
  const TableEntries entries(settings.sink);
  for (size_t i = 0; i < settings.tables.size(); ++i) {
    const TableSettings& entry = settings.sink.tables[i];
    if (entry.merge_condition.empty()) continue;
    if (entries.pipeline_settings_of(settings, split_table_id(entry.name)).deletes == Deletes::kIgnore) continue;
    conflicts.push_back({fmt::format("tables {}", i + 1),
                         "StarRocks does not apply a merge-condition to deletes, which this format can carry; add "
                         "'deletes: ignore', or remove the condition"});
  }
  return conflicts;
}

std::vector<Conflict> parking_conflicts(const Settings& settings) {
  const PipelineSettings& pipeline = settings.pipeline;
  if (pipeline.on_table_error != OnTableError::kPark) return {};
  std::string_view cause;
  if (settings.sink.semantic == Semantic::kExactlyOnce) {
    cause = "exactly-once keeps one position for all tables. Set it to stop, or use at-least-once";
  } else if (!settings.source.kafka.transaction_topic.empty()) {
    cause = "source.transaction-topic keeps one position for all tables. Set it to stop, or remove that option";
  } else if (settings.sink.multi_table && !pipeline.dead_letter.empty() &&
             pipeline.dead_letter_scope == DeadLetterScope::kTransaction) {
    cause =
        "in multi-table mode a dead letter stands for a whole transaction, and would lack the parked table's rows. Set "
        "it to stop, or set pipeline.dead-letter.scope: row";
  }
  if (cause.empty()) return {};
  return {{"pipeline.on-table-error", fmt::format("no table can be parked, because {}", cause)}};
}

std::vector<Conflict> resolve_database(Settings& settings) {
  const auto declared = declared_targets(settings);
  for (const DeclaredTarget& target : declared) {
    try {
      check_name(target.name, ErrorKind::kConfig);
    } catch (const Error& error) {
      return {{target.origin, error.what()}};
    }
  }
  if (declared.empty()) {
    settings.sink.database = database_of_jdbc_url(settings.sink.jdbc_url);
    return {};
  }
  const std::string& first = declared.front().name.database;
  const auto other = std::ranges::find_if(declared, [&](const auto& target) { return target.name.database != first; });
  if (other == declared.end()) settings.sink.database = first;
  if (other == declared.end() || !settings.sink.multi_table) return {};
  return {{other->origin,
           fmt::format("this targets database '{}' and {} targets '{}', but sink.transaction.multi-table.enabled "
                       "allows one database. Turn it off, or name only '{}' in targets, with a route such as: {}",
                       printable(other->name.database), declared.front().origin, printable(first), printable(first),
                       route_between(other->name.database, first))}};
}

}  // namespace starsink::config
