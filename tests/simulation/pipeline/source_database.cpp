#include "simulation/pipeline/source_database.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace starsink::simulation {

SourceDatabase::SourceDatabase(Dice& dice, size_t suffix, Abilities abilities)
    : dice_(dice), suffix_(suffix), abilities_(abilities) {
  const std::string end = std::to_string(suffix);
  tables_ = {{{"items" + end, true}}, {{"lines" + end, false}}, {{"notes" + end, true}}, {{"log", false}}};
}

Transaction SourceDatabase::transaction_of(std::vector<Statement> statements) {
  for (const Statement& statement : statements) {
    if (statement.layout.table != items().layout.table) continue;
    follow_letters(statement);
    if (statement.kind == Statement::Kind::kTruncate) ids_set_aside_.clear();
    for (const RowChange& change : statement.changes) {
      for (const SourceRow* row : {&change.before, &change.after}) {
        if (row->empty()) continue;
        ids_set_aside_.erase((*row)[kId].value_or(""));
        if (sets_aside_) ids_set_aside_.insert((*row)[kId].value_or(""));
      }
    }
  }
  return {++transactions_, std::move(statements)};
}

void SourceDatabase::follow_letters(const Statement& statement) {
  if (statement.kind == Statement::Kind::kTruncate) ids_with_letters_.clear();
  for (const RowChange& change : statement.changes) {
    const std::string id = (change.before.empty() ? change.after : change.before)[kId].value_or("");
    if (sets_aside_) {
      if (!change.after.empty()) ids_with_letters_.insert(change.after[kId].value_or(""));
    } else if (statement.kind != Statement::Kind::kUpdate) {
      ids_with_letters_.erase(id);
    } else if (change.after[kId] != id && ids_with_letters_.contains(id)) {
      ++moves_past_letters_;
    }
  }
}

std::vector<Transaction> SourceDatabase::fill() {
  return {transaction_of({insert(kItems, 5)}), transaction_of({insert(kLines, 1)}), transaction_of({insert(kNotes, 1)}),
          transaction_of({insert(kLog, 1)})};
}

Transaction SourceDatabase::add_note() { return transaction_of({insert(kNotes, 1)}); }

Transaction SourceDatabase::change() {
  if (abilities_.alters && dice_.percent(12)) return transaction_of({alter()});
  if (abilities_.truncates && dice_.percent(4)) return transaction_of({truncate(dice_.percent(50) ? kItems : kLines)});
  std::vector<Statement> statements;
  for (size_t left = abilities_.one_statement ? 1 : 1 + dice_.below(4); left > 0; --left) {
    statements.push_back(change_rows());
    // Enough rows to make a small buffer spill.
    if (!abilities_.one_statement && dice_.percent(1)) statements.push_back(insert(kLog, 150));
  }
  return transaction_of(std::move(statements));
}

Transaction SourceDatabase::flawed(Flaw flaw, bool set_aside, bool whole) {
  const std::vector<SourceTable> earlier = tables_;
  sets_aside_ = set_aside;
  const auto growing_table = [&] { return dice_.percent(50) ? kNotes : kLog; };
  std::vector<Statement> statements;
  const size_t count = abilities_.one_statement ? 1 : 1 + dice_.below(4);
  const size_t spoiled = dice_.below(count);
  for (size_t i = 0; i < count; ++i) {
    // The spoiled row goes to a table that only grows, so that no later change keeps it from reaching the server.
    statements.push_back(i == spoiled || (set_aside && !whole) ? insert(growing_table(), 2) : change_rows());
  }
  statements[spoiled].changes[dice_.below(2)].spoils = true;
  Transaction transaction = transaction_of(std::move(statements));
  if (std::exchange(sets_aside_, false)) tables_ = earlier;
  transaction.flaw = flaw;
  return transaction;
}

Statement SourceDatabase::change_rows() {
  const size_t items = tables_[kItems].rows.size();
  const size_t roll = dice_.below(100);
  if (roll < 10) return insert(kLines, 1 + dice_.below(2));
  if (roll < 20) return insert(kLog, 1 + dice_.below(2));
  if (items < 2 || (roll < 35 && items < 8)) return insert(kItems, 1);
  if (roll < 50) return remove();
  if (roll < 60 && abilities_.swaps_keys) return swap_or_shift();
  return update(/*moves=*/roll < 78);
}

std::string SourceDatabase::new_text(const std::string& kind) {
  return fmt::format("{}-{}-{}.", kind, suffix_, ++serial_);
}

void SourceDatabase::set_note(SourceRow& row) { row[kNote] = new_text(sets_aside_ ? "aside" : "note"); }

/// Ids come from a small range, so that they are used again after a delete or a move.
std::string SourceDatabase::free_item_id() {
  for (size_t id = 1 + dice_.below(10);; ++id) {
    const auto has_it = [&](const SourceRow& row) { return row[kId] == std::to_string(id); };
    if (std::ranges::none_of(tables_[kItems].rows, has_it)) return std::to_string(id);
  }
}

Statement SourceDatabase::insert(TableIndex table, size_t count) {
  Statement statement{Statement::Kind::kInsert, tables_[table].layout};
  for (size_t i = 0; i < count; ++i) {
    SourceRow row(statement.layout.columns.size());
    for (auto& cell : row) {
      if (dice_.percent(85)) cell = std::to_string(dice_.below(1000));
    }
    row[kId] = table == kItems ? free_item_id() : std::to_string(++serial_);
    set_note(row);
    row[kBody] = new_text("body") + std::string(count > 100 ? 300 : 0, 'x');
    tables_[table].rows.push_back(row);
    statement.changes.push_back({.after = row});
  }
  return statement;
}

Statement SourceDatabase::update(bool moves) {
  SourceRow& row = tables_[kItems].rows[dice_.below(tables_[kItems].rows.size())];
  const SourceRow before = row;
  if (moves) row[kId] = free_item_id();
  if (!moves || sets_aside_ || dice_.percent(50)) set_note(row);
  if (dice_.percent(30))
    row[kNumber] = dice_.percent(30) ? std::nullopt : std::optional(std::to_string(dice_.below(1000)));
  if (dice_.percent(20)) row[kBody] = new_text("body");
  return {Statement::Kind::kUpdate, tables_[kItems].layout, {{before, row}}};
}

/// Either `SET id = id + 1` on all rows, or an exchange of two ids. The rows are visited in any order.
Statement SourceDatabase::swap_or_shift() {
  std::vector<SourceRow>& rows = tables_[kItems].rows;
  std::swap(rows.front(), rows[dice_.below(rows.size())]);
  const std::vector<SourceRow> before = rows;
  const bool shifts = dice_.percent(50);
  Statement statement{Statement::Kind::kUpdate, tables_[kItems].layout};
  for (size_t i = 0; i < (shifts ? rows.size() : 2); ++i) {
    rows[i][kId] = shifts ? std::to_string(std::stoi(before[i][kId].value_or("")) + 1) : before[1 - i][kId];
    if (sets_aside_) set_note(rows[i]);
    statement.changes.push_back({before[i], rows[i]});
  }
  return statement;
}

Statement SourceDatabase::remove() {
  std::vector<SourceRow>& rows = tables_[kItems].rows;
  std::swap(rows.back(), rows[dice_.below(rows.size())]);
  Statement statement{Statement::Kind::kDelete, tables_[kItems].layout, {{.before = rows.back()}}};
  rows.pop_back();
  return statement;
}

Statement SourceDatabase::truncate(TableIndex table) {
  tables_[table].rows.clear();
  return {Statement::Kind::kTruncate, tables_[table].layout};
}

/// Adds, drops, renames or exchanges the columns `x`, `y` and `z`, so that their names too are used again.
Statement SourceDatabase::alter() {
  SourceTable& table = tables_[dice_.percent(75) ? kItems : kLines];
  std::vector<std::string>& columns = table.layout.columns;
  const std::string name(1, "xyz"[dice_.below(3)]);
  const std::string other(1, "xyz"[dice_.below(3)]);
  const auto found = std::ranges::find(columns, name);
  const auto other_found = std::ranges::find(columns, other);
  std::string clause;
  if (found == columns.end()) {
    const auto value = dice_.percent(50) ? std::optional(std::to_string(dice_.below(1000))) : std::nullopt;
    clause = fmt::format("ADD COLUMN {} int DEFAULT {}", name, value.value_or("NULL"));
    columns.push_back(name);
    for (SourceRow& row : table.rows) row.push_back(value);
  } else if (name == other) {
    clause = "DROP COLUMN " + name;
    for (SourceRow& row : table.rows) row.erase(row.begin() + (found - columns.begin()));
    columns.erase(found);
  } else {
    clause = fmt::format("RENAME COLUMN {} TO {}", name, other);
    if (other_found != columns.end()) {
      clause += fmt::format(", RENAME COLUMN {} TO {}", other, name);
      *other_found = name;
    }
    *found = other;
  }
  return {Statement::Kind::kAlter, table.layout, {}, fmt::format("ALTER TABLE `{}` {}", table.layout.table, clause)};
}

}  // namespace starsink::simulation
