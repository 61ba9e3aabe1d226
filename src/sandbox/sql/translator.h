#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sandbox/data/table.h"
#include "sandbox/sql/tokens.h"

namespace starsink::sandbox {

/// An expression in SQLite's dialect, with its StarRocks type. `sql` can be an operand without further parentheses.
struct Expression {
  std::string sql;
  Type type;
  std::string name;                    ///< The name, if this is a column or an item of a SELECT list.
  std::optional<std::string> literal;  ///< The value's text, if this is a literal.
  bool is_column = false;
};

struct Select {
  std::string sql;
  std::vector<Expression> items;
  bool has_limit = false;
};

/// What the names in a statement refer to.
struct NameContext {
  std::string database;
  std::function<TablePtr(const TableName&)> find_table;
  /// @@variables and functions without arguments, such as "current_version", by their names in lower case.
  std::map<std::string, std::string> constants;
  std::string time_zone = "UTC";
  bool to_binary_keeps_text = false;
  /// Called for an unknown column, before the translator throws "cannot be resolved".
  std::function<void(const std::string&)> on_unknown_column;
};

/// Translates StarRocks' SQL into SQLite's, and keeps DECIMAL and LARGEINT exact. Throws Error for SQL that it cannot
/// read.
class Translator {
 public:
  /// Expressions may name `columns`, besides the columns of the tables that they select from.
  Translator(Tokens& tokens, NameContext context, std::vector<Expression> columns = {})
      : tokens_(tokens), context_(std::move(context)), relations_{{"", std::move(columns)}} {}

  static std::vector<Expression> columns_of(const Table& table, const std::string& prefix = "");

  Select select();
  Expression expression();

 private:
  /// A table, subquery or SELECT list whose columns expressions can name.
  struct Relation {
    std::string alias;
    std::vector<Expression> columns;
    /// A name resolves at the highest level that has it. Each SELECT adds two levels: its items, and above them its
    /// tables.
    int level = 0;
  };

  Select select_core();
  std::string from_clause();
  std::string table_reference();
  std::string join_condition();
  void select_item(std::vector<Expression>& items);
  std::string order_term(const std::vector<Expression>& items);
  std::string limit_clause();
  std::string alias();
  Expression column();

  Expression chain(std::string_view connective, Expression (Translator::*operand)());
  Expression conjunction();
  Expression negation();
  Expression predicate();
  Expression membership(const Expression& left);
  Expression sum();
  Expression product();
  Expression unary();
  Expression primary();
  Expression subquery();
  Expression case_expression();
  Expression cast();
  Expression call();
  Expression now();
  Expression constant(const std::string& name) const;

  Tokens& tokens_;
  NameContext context_;
  std::vector<Relation> relations_;
  int level_ = 0;
  int depth_ = 0;
  int last_alias_ = 0;
};

Expression text_literal(const std::string& text);
/// Returns the SQL of `expression`, with the collation that makes SQLite order and group exact numbers by value.
std::string ordered(const Expression& expression);
std::string comparison(const Expression& left, std::string_view sql_operator, const Expression& right);

}  // namespace starsink::sandbox
