#include "change/shadow_names.h"

#include <algorithm>

#include "base/text.h"

namespace starsink {
namespace {

constexpr std::string_view kLhmShadow = "lhmn_";

/// What stands between the prefix and the suffix, or nothing if the name lacks one of them.
std::string_view name_between(std::string_view name, std::string_view prefix, std::string_view suffix) {
  if (name.size() <= prefix.size() + suffix.size() || !name.starts_with(prefix) || !name.ends_with(suffix)) return {};
  return name.substr(prefix.size(), name.size() - prefix.size() - suffix.size());
}

/// pt-online-schema-change adds underscores until the name is free, and gives up after ten.
std::vector<std::string> percona_tables(std::string_view name, std::string_view suffix) {
  constexpr size_t kMostUnderscores = 10;
  std::vector<std::string> tables;
  std::string_view table = name_between(name, "_", suffix);
  while (!table.empty() && tables.size() < kMostUnderscores) {
    tables.emplace_back(table);
    if (!take_char(table, '_')) break;
  }
  return tables;
}

}  // namespace

std::vector<std::string> shadowed_tables(std::string_view name) {
  for (const std::string_view table : {name_between(name, kLhmShadow, ""), name_between(name, "_", "_gho")}) {
    if (!table.empty()) return {std::string(table)};
  }
  return percona_tables(name, "_new");
}

bool is_tool_table(std::string_view name) {
  // gh-ost also has a table for its heartbeats, and one for checkpoints.
  return !name_between(name, kLhmShadow, "").empty() || !name_between(name, "_", "_gho").empty() ||
         !name_between(name, "_", "_ghc").empty() || !name_between(name, "_", "_ghk").empty();
}

bool is_archive_of(std::string_view name, std::string_view table) {
  constexpr size_t kLongestName = 64;
  constexpr size_t kTimestampDigits = 14;
  if (name.starts_with("lhma_")) return name.ends_with('_' + std::string(table)) || name.size() == kLongestName;
  if (std::string_view rest = name_between(name, "_", "_del"); !rest.empty() && rest.starts_with(table)) {
    rest.remove_prefix(table.size());
    return rest.empty() || (take_char(rest, '_') && take_digits(rest).size() == kTimestampDigits && rest.empty());
  }
  return std::ranges::count(percona_tables(name, "_old"), table) > 0;
}

bool may_be_given_by_tool(std::string_view name) {
  const auto has_suffix = [&](std::string_view suffix) { return !name_between(name, "_", suffix).empty(); };
  return is_tool_table(name) || name.starts_with("lhma_") || has_suffix("_new") || has_suffix("_old") ||
         has_suffix("_del");
}

bool may_stand_for_swap(std::string_view table_id) {
  return may_be_given_by_tool(table_id.substr(table_id.rfind('.') + 1));
}

}  // namespace starsink
