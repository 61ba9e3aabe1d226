#include "simulation/pipeline/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>
#include <set>

#include "base/text.h"

namespace starsink::simulation {
namespace {

using Lines = std::vector<std::string>;

std::string row_text(const SourceRow& row) {
  Lines cells;
  for (const auto& cell : row) cells.push_back(cell.value_or("NULL"));
  return join(cells, " ");
}

/// The lines of `left` that `right` lacks, each cut short. Both are sorted.
std::string surplus(const Lines& left, const Lines& right) {
  Lines extra;
  std::ranges::set_difference(left, right, std::back_inserter(extra));
  const size_t count = extra.size();
  extra.resize(std::min<size_t>(count, 4));
  for (std::string& line : extra) line.resize(std::min<size_t>(line.size(), 60));
  return fmt::format("{} ({})", count, join(extra, "; "));
}

std::string rows_difference(const std::string& table, Lines expected, Lines stored) {
  std::ranges::sort(expected);
  std::ranges::sort(stored);
  if (expected == stored) return "";
  return fmt::format("wrong rows in {}: it lacks {}, and has besides {}", table, surplus(expected, stored),
                     surplus(stored, expected));
}

int times_stored(test::TestServer& server, const Statement& statement, const std::string& note) {
  return std::stoi(
      server.value(fmt::format("SELECT COUNT(*) FROM `{}` WHERE note = '{}'", statement.layout.table, note)));
}

std::string undone_changes(test::TestServer& server, const SourceDatabase& database) {
  Lines expected;
  Lines stored;
  for (const SourceRow& row : database.items().rows) {
    if (!database.ids_set_aside().contains(row[kId].value_or(""))) expected.push_back(row_text({row[kId], row[kNote]}));
  }
  for (const auto& row : server.rows("SELECT id, note FROM " + database.items().layout.table)) {
    if (!database.ids_set_aside().contains(row.front())) stored.push_back(join(row, " "));
  }
  return rows_difference(database.items().layout.table, expected, stored);
}

/// The model takes each such transaction back, so a later one may update a row that an earlier one has removed. `freed`
/// has the keys that earlier letters freed, and gets those of this one.
bool updates_freed_key(const Transaction& letter, std::set<std::string>& freed) {
  const std::set<std::string> earlier = freed;
  bool found = false;
  for (const Statement& statement : letter.statements) {
    for (const RowChange& change : statement.changes) {
      if (change.before.empty()) continue;
      const std::string key = statement.layout.table + ' ' + change.before[kId].value_or("");
      found = found || (!change.after.empty() && earlier.contains(key));
      if (change.after.empty() || change.after[kId] != change.before[kId]) freed.insert(key);
    }
  }
  return found;
}

}  // namespace

std::string table_difference(test::TestServer& server, const std::vector<SourceDatabase>& databases) {
  std::map<std::string, std::pair<Layout, Lines>> expected;
  for (const SourceDatabase& database : databases) {
    for (const SourceTable& table : database.tables()) {
      auto& [layout, lines] = expected[table.layout.table];
      layout = table.layout;
      std::ranges::transform(table.rows, std::back_inserter(lines), row_text);
    }
  }
  for (auto& [name, table] : expected) {
    auto& [layout, lines] = table;
    Lines stored;
    try {
      for (const auto& row : server.rows(fmt::format("SELECT {} FROM `{}`", join(layout.columns, ", "), name))) {
        if (layout.table.starts_with("items") || !row[kNote].starts_with("aside")) stored.push_back(join(row, " "));
      }
    } catch (const sandbox::Error& error) {
      return fmt::format("wrong columns in {}: {}", name, error.what());
    }
    if (auto difference = rows_difference(name, lines, stored); !difference.empty()) return difference;
  }
  return "";
}

std::string dead_letter_difference(test::TestServer& server, const std::vector<SetAside>& set_aside,
                                   const std::string& dead_letters) {
  Lines rows = split(dead_letters, '\n');
  std::erase_if(rows,
                [](const std::string& line) { return !contains(line, "\"row\"") && !contains(line, "\"unparsed\""); });
  for (const std::string& row : rows) {
    if (contains(row, "note-")) return "a good row was set aside: " + row;
  }
  for (const auto& [transaction, whole] : set_aside) {
    for (const Statement& statement : transaction.statements) {
      for (const RowChange& change : statement.changes) {
        if (change.after.empty()) continue;
        const std::string note = change.after[kNote].value_or("");
        const auto in_file = std::ranges::count_if(rows, [&](const std::string& row) { return contains(row, note); });
        const int stored = times_stored(server, statement, note);
        if (in_file + stored == 1 && (in_file == 1 || !whole)) continue;
        return fmt::format("wrong dead letters: row {} of a bad transaction is stored {} times, and set aside {} times",
                           note, stored, in_file);
      }
    }
  }
  return "";
}

std::string feed_back_difference(test::TestServer& server, const std::vector<SourceDatabase>& databases,
                                 const std::vector<SetAside>& set_aside) {
  for (const SourceDatabase& database : databases) {
    if (const auto undone = undone_changes(server, database); !undone.empty()) return "after feeding back, " + undone;
  }
  std::set<std::string> freed;
  for (const SetAside& letter : set_aside) {
    if (letter.transaction.flaw == Flaw::kMalformed) continue;
    const bool may_be_refused = updates_freed_key(letter.transaction, freed);
    for (const Statement& statement : letter.transaction.statements) {
      if (statement.layout.table != "log" && !statement.layout.table.starts_with("notes")) continue;
      for (const RowChange& change : statement.changes) {
        const std::string note = change.after[kNote].value_or("");
        const int stored = times_stored(server, statement, note);
        if (stored > 1 || (stored == 0 && !may_be_refused))
          return fmt::format("after feeding back, row {} is stored {} times", note, stored);
      }
    }
  }
  return "";
}

}  // namespace starsink::simulation
