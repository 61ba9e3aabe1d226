#include "simulation/pipeline/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <map>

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
    std::ranges::sort(lines);
    std::ranges::sort(stored);
    if (lines == stored) continue;
    return fmt::format("wrong rows in {}: it lacks {}, and has besides {}", name, surplus(lines, stored),
                       surplus(stored, lines));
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
        const int stored = std::stoi(
            server.value(fmt::format("SELECT COUNT(*) FROM `{}` WHERE note = '{}'", statement.layout.table, note)));
        if (in_file + stored == 1 && (in_file == 1 || !whole)) continue;
        return fmt::format("wrong dead letters: row {} of a bad transaction is stored {} times, and set aside {} times",
                           note, stored, in_file);
      }
    }
  }
  return "";
}

}  // namespace starsink::simulation
