#include <fmt/format.h>

#include <utility>

#include "sandbox/sql/translator.h"
#include "sandbox/text.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

constexpr int kMaxSelectNesting = 32;

/// Consumes the join keywords that come next, and returns them in SQLite's dialect. Returns "" if there are none.
std::string take_join(Tokens& tokens) {
  if (tokens.accept(",") || tokens.accept("CROSS JOIN") || tokens.accept("INNER JOIN") || tokens.accept("JOIN")) {
    return " JOIN ";
  }
  if (!tokens.is("LEFT") && !tokens.is("RIGHT") && !tokens.is("FULL")) return "";
  const std::string side = tokens.take().text;
  tokens.accept("OUTER");
  tokens.expect("JOIN");
  return " " + side + " JOIN ";
}

const Expression* find_named(const std::vector<Expression>& columns, const std::string& name) {
  for (const auto& column : columns) {
    if (equal_ignoring_case(column.name, name)) return &column;
  }
  return nullptr;
}

}  // namespace

std::vector<Expression> Translator::columns_of(const Table& table, const std::string& prefix) {
  std::vector<Expression> columns;
  for (const auto& column : table.columns) {
    columns.push_back({prefix + Table::stored_column(columns.size()), column.type, column.name, std::nullopt, true});
  }
  return columns;
}

Select Translator::select() {
  level_ += 2;
  if (level_ > 2 * kMaxSelectNesting) throw Error("The query is nested too deeply");
  const std::size_t outer_relations = relations_.size();
  Select query = select_core();
  while (tokens_.accept("UNION")) {
    query.sql += tokens_.accept("ALL") ? " UNION ALL " : " UNION ";
    relations_.resize(outer_relations);
    query.sql += select_core().sql;
  }
  if (tokens_.accept("ORDER BY")) {
    std::vector<std::string> terms;
    tokens_.list([&] { terms.push_back(order_term(query.items)); });
    query.sql += " ORDER BY " + join(terms, ",");
  }
  query.has_limit = tokens_.is("LIMIT");
  query.sql += limit_clause();
  relations_.resize(outer_relations);
  level_ -= 2;
  return query;
}

Select Translator::select_core() {
  tokens_.expect("SELECT");
  Select query{tokens_.accept("DISTINCT") ? "SELECT DISTINCT " : "SELECT "};

  // The SELECT list refers to the tables of the FROM clause, so that clause is translated first.
  const std::size_t first_item = tokens_.position();
  while (!tokens_.at_statement_end() && !tokens_.is("FROM") && !tokens_.is(")") && !tokens_.is("UNION")) tokens_.skip();
  const std::size_t items_end = tokens_.position();
  const std::string from = tokens_.accept("FROM") ? from_clause() : "";
  const std::size_t from_end = tokens_.position();
  tokens_.seek(first_item);
  tokens_.list([&] { select_item(query.items); });
  if (!from.empty() && tokens_.position() == items_end) tokens_.seek(from_end);

  std::vector<std::string> parts;
  for (const auto& item : query.items) parts.push_back(ordered(item) + " AS " + Table::stored_column(parts.size()));
  query.sql += join(parts, ",") + from;
  if (tokens_.accept("WHERE")) query.sql += " WHERE " + expression().sql;

  // Later clauses may also refer to an item of the SELECT list, unless a table has a column of that name.
  relations_.push_back({"", query.items, level_ - 1});
  if (tokens_.accept("GROUP BY")) {
    parts.clear();
    tokens_.list([&] { parts.push_back(ordered(expression())); });
    query.sql += " GROUP BY " + join(parts, ",");
  }
  if (tokens_.accept("HAVING")) query.sql += " HAVING " + expression().sql;
  return query;
}

std::string Translator::from_clause() {
  std::string sql = " FROM " + table_reference();
  for (auto joint = take_join(tokens_); !joint.empty(); joint = take_join(tokens_)) {
    sql += joint + table_reference();
    sql += join_condition();
  }
  return sql;
}

std::string Translator::table_reference() {
  const std::string stored_alias = "s" + std::to_string(++last_alias_);
  Relation relation{.level = level_};
  std::string sql;
  if (tokens_.accept("(")) {
    Select inner = select();
    tokens_.expect(")");
    sql = "(" + inner.sql + ")";
    for (auto& item : inner.items) {
      relation.columns.push_back(
          {stored_alias + "." + Table::stored_column(relation.columns.size()), item.type, item.name});
    }
  } else {
    if (!context_.find_table) tokens_.fail();
    const TableName name = TableName::read(tokens_, context_.database);
    const TablePtr table = context_.find_table(name);
    sql = table->stored_name();
    relation.alias = name.table;
    relation.columns = columns_of(*table, stored_alias + ".");
  }
  if (std::string given = alias(); !given.empty()) relation.alias = tokens_.folded(given);
  relations_.push_back(std::move(relation));
  return sql + " " + stored_alias;
}

std::string Translator::join_condition() {
  if (tokens_.accept("ON")) return " ON " + expression().sql;
  if (!tokens_.accept("USING")) return "";
  Relation right = std::move(relations_.back());
  relations_.pop_back();
  std::vector<std::string> equalities;
  tokens_.parenthesized_list([&] {
    const Expression left = column();
    const Expression* match = find_named(right.columns, left.name);
    if (match == nullptr) throw Error(fmt::format("Column '{}' cannot be resolved", left.name));
    equalities.push_back(comparison(left, "=", *match));
    right.columns.erase(right.columns.begin() + (match - right.columns.data()));
  });
  relations_.push_back(std::move(right));
  return " ON " + join(equalities, " AND ");
}

void Translator::select_item(std::vector<Expression>& items) {
  const bool of_one_table = tokens_.peek(1).text == "." && tokens_.peek(2).text == "*";
  if (of_one_table || tokens_.is("*")) {
    const std::string table = of_one_table ? tokens_.object_name() : "";
    tokens_.expect(of_one_table ? ". *" : "*");
    for (const auto& relation : relations_) {
      if (relation.level != level_ || (of_one_table && relation.alias != table)) continue;
      items.insert(items.end(), relation.columns.begin(), relation.columns.end());
    }
    return;
  }
  const std::size_t start = tokens_.position();
  Expression item = expression();
  if (item.name.empty()) item.name = tokens_.text_since(start);
  if (std::string given = alias(); !given.empty()) item.name = std::move(given);
  items.push_back(std::move(item));
}

std::string Translator::order_term(const std::vector<Expression>& items) {
  const std::size_t start = tokens_.position();
  const Expression* item = tokens_.at_name() ? find_named(items, tokens_.take().text) : nullptr;
  const bool alone =
      tokens_.peek().kind != Token::Kind::kSymbol || tokens_.is(",") || tokens_.is(")") || tokens_.is(";");
  std::string sql;
  if (item != nullptr && alone && !tokens_.is("IS")) {
    sql = std::to_string(item - items.data() + 1);
  } else {
    tokens_.seek(start);
    sql = ordered(expression());
  }
  for (const char* words : {"ASC", "DESC", "NULLS FIRST", "NULLS LAST"}) {
    if (tokens_.accept(words)) sql += fmt::format(" {}", words);
  }
  return sql;
}

std::string Translator::limit_clause() {
  if (!tokens_.accept("LIMIT")) return "";
  const auto count = [&] {
    if (tokens_.peek().kind != Token::Kind::kNumber || !to_integer(tokens_.peek().text)) tokens_.fail();
    return tokens_.take().text;
  };
  std::string sql = " LIMIT " + count();
  if (tokens_.accept(",")) return sql + "," + count();
  return tokens_.accept("OFFSET") ? sql + " OFFSET " + count() : sql;
}

std::string Translator::alias() {
  if (tokens_.accept("AS")) return tokens_.peek().kind == Token::Kind::kString ? tokens_.string() : tokens_.name();
  return tokens_.at_name() ? tokens_.name() : "";
}

Expression Translator::column() {
  std::string table;
  std::string name = tokens_.name();
  while (tokens_.accept(".")) table = tokens_.folded(std::exchange(name, tokens_.take().text));
  for (int level = level_; level >= 0; --level) {
    const Expression* found = nullptr;
    for (const auto& relation : relations_) {
      if (relation.level != level || (!table.empty() && relation.alias != table)) continue;
      const Expression* candidate = find_named(relation.columns, name);
      if (candidate == nullptr) continue;
      if (found != nullptr) throw Error(fmt::format("Column '{}' is ambiguous", name));
      found = candidate;
    }
    if (found != nullptr) return {found->sql, found->type, name, std::nullopt, found->is_column};
  }
  if (context_.on_unknown_column) context_.on_unknown_column(name);
  throw Error(fmt::format("Getting analyzing error. Detail message: Column '{}' cannot be resolved.", name));
}

}  // namespace starsink::sandbox
