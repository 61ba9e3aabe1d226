#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sandbox/data/table.h"
#include "sandbox/sql/tokens.h"

namespace starsink::sandbox {

/// An expression in SQLite's dialect, which is safe to use as an operand, and its StarRocks type.
struct Expression {
  std::string sql;
  Type type;
  std::string name;                    ///< Of a column or a selected item.
  std::optional<std::string> literal;  ///< The text of a constant.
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
  /// May throw a better Error than "cannot be resolved".
  std::function<void(const std::string&)> on_unknown_column;
};

/// Turns StarRocks' SQL into SQLite's, keeping DECIMAL and LARGEINT exact. Throws Error.
class Translator {
 public:
  explicit Translator(Tokens& tokens, NameContext context = {}) : tokens_(tokens), context_(std::move(context)) {}

  /// Lets expressions name these columns.
  void add_columns(std::vector<Expression> columns) { relations_.push_back({"", std::move(columns), level_}); }
  static std::vector<Expression> columns_of(const Table& table, const std::string& prefix = "");

  Select select();
  Expression expression();

 private:
  struct Relation {
    std::string alias;
    std::vector<Expression> columns;
    int level = 0;  ///< A name is found at the highest level. A SELECT takes two: its items, then its tables.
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
/// `expression` in the form that SQLite orders and groups rightly.
std::string ordered(const Expression& expression);
std::string comparison(const Expression& left, std::string_view sql_operator, const Expression& right);

}  // namespace starsink::sandbox
