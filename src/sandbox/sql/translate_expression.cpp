#include <fmt/format.h>

#include <ctime>
#include <limits>
#include <span>

#include "sandbox/data/decimal.h"
#include "sandbox/data/sqlite.h"
#include "sandbox/sql/ddl.h"
#include "sandbox/sql/translator.h"
#include "sandbox/text.h"
#include "sandbox/time_zone.h"
#include "starsink/sandbox.h"

namespace starsink::sandbox {
namespace {

constexpr int kMaxExpressionDepth = 100;

Expression typed(std::string sql, Type::Kind kind) { return {std::move(sql), {kind}}; }
Expression truth(const std::string& sql) { return typed("(" + sql + ")", Type::Kind::kBoolean); }

Expression number_literal(const std::string& text) {
  if (to_integer(text)) return {"(" + text + ")", {Type::Kind::kBigInt}, "", text};
  const auto exact = text.find_first_of("eE") == std::string::npos ? Decimal::parse(text) : std::nullopt;
  if (!exact) return typed("(" + text + ")", Type::Kind::kDouble);
  return {"'" + exact->text() + "'", {Type::Kind::kDecimal}, "", text};
}

/// Converts a literal that is compared with a date, a boolean or an integer to that type. Returns nothing for other
/// types.
std::optional<std::string> constant_as(const std::string& text, const Type& type) {
  if (type.is_integer() && to_integer(text)) return "(" + text + ")";
  if (type.kind == Type::Kind::kBoolean) return printed(convert(text, type)).value_or("NULL");
  if (!type.is_temporal()) return std::nullopt;
  auto time = printed(convert(text, {Type::Kind::kDateTime}));
  if (!time) return "NULL";
  if (type.kind == Type::Kind::kDate && time->ends_with(" 00:00:00")) time->resize(time->find(' '));
  return "'" + *time + "'";
}

/// Returns the SQL of `side`, converted so that SQLite compares it with `other` as StarRocks would.
std::string comparable(const Expression& side, const Expression& other) {
  if (side.literal && !other.literal) {
    if (auto sql = constant_as(*side.literal, other.type); sql && !side.type.is_exact()) return *sql;
  }
  if (side.type.is_floating()) return side.sql;
  if (other.type.is_floating()) return "CAST(" + side.sql + " AS REAL)";
  if (side.type.is_exact() || !other.type.is_exact()) return ordered(side);
  return "CAST(" + side.sql + " AS TEXT) COLLATE exact";
}

/// Joins the operands as a balanced tree, because SQLite limits the depth of an expression.
std::string balanced(std::span<const std::string> operands, std::string_view connective) {
  if (operands.size() == 1) return operands[0];
  const std::size_t half = operands.size() / 2;
  return fmt::format("({} {} {})", balanced(operands.first(half), connective), connective,
                     balanced(operands.subspan(half), connective));
}

Expression arithmetic(const Expression& left, const std::string& sign, const Expression& right) {
  if (sign == "/") return typed(fmt::format("(CAST({} AS REAL)/{})", left.sql, right.sql), Type::Kind::kDouble);
  const bool floating = left.type.is_floating() || right.type.is_floating();
  if (floating || sign == "%" || (!left.type.is_exact() && !right.type.is_exact())) {
    const bool integer = left.type.is_integer() && right.type.is_integer();
    return typed(fmt::format("({} {} {})", left.sql, sign, right.sql),
                 integer ? Type::Kind::kBigInt : Type::Kind::kDouble);
  }
  const std::string operand = sign == "-" ? "exact_times(" + right.sql + ",-1)" : right.sql;
  return typed(fmt::format("exact_{}({},{})", sign == "*" ? "times" : "plus", left.sql, operand), Type::Kind::kDecimal);
}

struct SqlFunction {
  std::string_view name;
  std::string_view sql;              ///< The SQLite form, in which {0} stands for the arguments.
  std::optional<Type::Kind> result;  ///< If this is unset, the result has the common type of the arguments.
  std::string_view sql_if_exact;
};

constexpr SqlFunction kSqlFunctions[] = {
    {"count", "count({0})", Type::Kind::kBigInt},
    {"sum", "sum({0})", std::nullopt, "exact_sum({0})"},
    {"avg", "avg({0})", Type::Kind::kDouble},
    {"min", "min({0})"},
    {"max", "max({0})"},
    {"least", "min({0})"},
    {"greatest", "max({0})"},
    {"group_concat", "group_concat({0})", Type::Kind::kVarchar},
    {"coalesce", "coalesce({0},NULL)"},
    {"ifnull", "ifnull({0})"},
    {"nullif", "nullif({0})"},
    {"if", "iif({0})"},
    {"abs", "abs({0})", std::nullopt, "ltrim({0},'-')"},
    {"round", "round({0})", std::nullopt, "exact_round({0})"},
    {"floor", "CAST(floor({0}) AS INTEGER)", Type::Kind::kBigInt},
    {"ceil", "CAST(ceil({0}) AS INTEGER)", Type::Kind::kBigInt},
    {"length", "length(CAST({0} AS BLOB))", Type::Kind::kInt},
    {"char_length", "length({0})", Type::Kind::kInt},
    {"lower", "lower({0})", Type::Kind::kVarchar},
    {"upper", "upper({0})", Type::Kind::kVarchar},
    {"trim", "trim({0})", Type::Kind::kVarchar},
    {"substr", "substr({0})", Type::Kind::kVarchar},
    {"substring", "substr({0})", Type::Kind::kVarchar},
    {"replace", "replace({0})", Type::Kind::kVarchar},
    {"concat", "concat({0})", Type::Kind::kVarchar},
    {"hex", "bytes_hex({0})", Type::Kind::kVarchar},
    {"unhex", "unhex({0})", Type::Kind::kVarchar},
    {"hex_decode_binary", "unhex({0})", Type::Kind::kVarbinary},
    {"to_binary", "to_binary({0})", Type::Kind::kVarbinary},
    {"to_base64", "to_base64({0})", Type::Kind::kVarchar},
    {"from_base64", "from_base64({0})", Type::Kind::kVarchar},
    {"base64_decode_binary", "from_base64({0})", Type::Kind::kVarbinary},
    {"to_bitmap", "to_bitmap({0})", Type::Kind::kBitmap},
    {"bitmap_from_string", "set_of({0})", Type::Kind::kBitmap},
    {"bitmap_hash", "ifnull(hash32({0}),'')", Type::Kind::kBitmap},
    {"bitmap_hash64", "ifnull(hash64({0}),'')", Type::Kind::kBitmap},
    {"bitmap_empty", "(''{0})", Type::Kind::kBitmap},
    {"bitmap_union", "set_of(group_concat({0}))", Type::Kind::kBitmap},
    {"bitmap_to_string", "set_of({0})", Type::Kind::kVarchar},
    {"bitmap_count", "ifnull(set_size({0}),0)", Type::Kind::kBigInt},
    {"bitmap_union_count", "ifnull(set_size(set_of(group_concat({0}))),0)", Type::Kind::kBigInt},
    {"hll_hash", "ifnull(hash64({0}),'')", Type::Kind::kHll},
    {"hll_empty", "(''{0})", Type::Kind::kHll},
    {"hll_cardinality", "set_size({0})", Type::Kind::kBigInt},
    {"hll_union_agg", "ifnull(set_size(set_of(group_concat({0}))),0)", Type::Kind::kBigInt},
    {"date", "substr({0},1,10)", Type::Kind::kDate},
    {"date_trunc", "date_trunc({0})", Type::Kind::kDateTime},
    {"year", "CAST(substr({0},1,4) AS INTEGER)", Type::Kind::kInt},
    {"month", "CAST(substr({0},6,2) AS INTEGER)", Type::Kind::kInt},
    {"day", "CAST(substr({0},9,2) AS INTEGER)", Type::Kind::kInt},

    {"parse_json", "({0})", Type::Kind::kJson},
    {"get_json_string", "CAST(json_extract({0}) AS TEXT)", Type::Kind::kVarchar},
    {"get_json_int", "CAST(json_extract({0}) AS INTEGER)", Type::Kind::kBigInt},
    {"array_length", "json_array_length({0})", Type::Kind::kInt},
};

const SqlFunction& function_named(const std::string& name) {
  for (const auto& function : kSqlFunctions) {
    if (function.name == name) return function;
  }
  throw Error(fmt::format("No matching function with signature: {}. The sandbox has only a few functions.", name));
}

/// Returns the type of an expression that yields one of `values`. It is the first known type, unless that is an integer
/// and a later value is a DECIMAL, LARGEINT or floating-point number. All integers widen to BIGINT.
Type common_type(std::span<const Expression> values) {
  Type type;
  for (const auto& value : values) {
    const bool wider = type.is_integer() && (value.type.is_exact() || value.type.is_floating());
    if (type.kind == Type::Kind::kUnknown || wider) type = value.type;
  }
  if (type.is_integer()) type.kind = Type::Kind::kBigInt;
  return type;
}

}  // namespace

Expression text_literal(const std::string& text) {
  const bool plain = text.find_first_of(std::string_view("'\0", 2)) == std::string::npos;
  return {plain ? "'" + text + "'" : "unhex('" + to_hex(text) + "')", {Type::Kind::kVarchar}, "", text};
}

std::string ordered(const Expression& expression) {
  if (!expression.type.is_exact() || expression.is_column) return expression.sql;
  return "CAST(" + expression.sql + " AS TEXT) COLLATE exact";
}

std::string comparison(const Expression& left, std::string_view sql_operator, const Expression& right) {
  return fmt::format("{} {} {}", comparable(left, right), sql_operator, comparable(right, left));
}

Expression Translator::expression() { return chain("OR", &Translator::conjunction); }

Expression Translator::conjunction() { return chain("AND", &Translator::negation); }

Expression Translator::chain(std::string_view connective, Expression (Translator::*operand)()) {
  Expression first = (this->*operand)();
  if (!tokens_.is(connective)) return first;
  std::vector<std::string> operands{first.sql};
  while (tokens_.accept(connective)) operands.push_back((this->*operand)().sql);
  return typed(balanced(operands, connective), Type::Kind::kBoolean);
}

Expression Translator::negation() {
  bool negated = false;
  while (tokens_.accept("NOT")) negated = !negated;
  return negated ? truth("NOT " + predicate().sql) : predicate();
}

Expression Translator::predicate() {
  Expression left = sum();
  for (const std::string_view sign : {"=", "<=>", "<>", "!=", "<=", ">=", "<", ">"}) {
    if (tokens_.accept(sign)) return truth(comparison(left, sign == "<=>" ? "IS" : sign, sum()));
  }
  if (tokens_.accept("IS NULL")) return truth(left.sql + " IS NULL");
  if (tokens_.accept("IS NOT NULL")) return truth(left.sql + " IS NOT NULL");
  if (tokens_.accept("NOT")) return truth("NOT " + membership(left).sql);
  return tokens_.is("IN") || tokens_.is("LIKE") || tokens_.is("BETWEEN") ? membership(left) : left;
}

Expression Translator::membership(const Expression& left) {
  if (tokens_.accept("LIKE")) return truth(left.sql + " LIKE " + sum().sql + " ESCAPE '\\'");
  if (tokens_.accept("BETWEEN")) {
    const std::string lower = comparison(left, ">=", sum());
    tokens_.expect("AND");
    return truth(lower + " AND " + comparison(left, "<=", sum()));
  }
  tokens_.expect("IN");
  if (tokens_.is("( SELECT")) {
    const Expression rows = subquery();
    return truth(comparable(left, rows) + " IN " + rows.sql);
  }
  std::vector<std::string> values;
  tokens_.parenthesized_list([&] { values.push_back(comparable(expression(), left)); });
  return truth(ordered(left) + " IN (" + join(values, ",") + ")");
}

Expression Translator::sum() {
  Expression left = product();
  while (tokens_.is("+") || tokens_.is("-")) {
    const std::string sign = tokens_.take().text;
    left = arithmetic(left, sign, product());
  }
  return left;
}

Expression Translator::product() {
  Expression left = unary();
  while (tokens_.is("*") || tokens_.is("/") || tokens_.is("%")) {
    const std::string sign = tokens_.take().text;
    left = arithmetic(left, sign, unary());
  }
  return left;
}

Expression Translator::unary() {
  if (++depth_ > kMaxExpressionDepth) throw Error("The expression is nested too deeply");
  Expression result;
  if (!tokens_.accept("-")) {
    result = primary();
  } else if (tokens_.peek().kind == Token::Kind::kNumber) {
    result = number_literal("-" + tokens_.take().text);
  } else {
    result = arithmetic(unary(), "*", number_literal("-1"));
  }
  --depth_;
  return result;
}

Expression Translator::primary() {
  const Token& token = tokens_.peek();
  if (token.kind == Token::Kind::kNumber) return number_literal(tokens_.take().text);
  if (token.kind == Token::Kind::kString) return text_literal(tokens_.take().text);
  if (token.kind == Token::Kind::kVariable) {
    const std::string name = to_lower(tokens_.take().text);
    return constant("@@" + name.substr(name.find_last_of("@.") + 1));
  }
  if (token.kind == Token::Kind::kWord && tokens_.peek(1).kind == Token::Kind::kString) {
    if (tokens_.accept("DATE") || tokens_.accept("DATETIME")) return primary();
    if (tokens_.accept("X")) return text_literal(from_hex(tokens_.string()).value_or(""));
  }
  if (tokens_.accept("NULL")) return {"NULL"};
  if (tokens_.accept("TRUE")) return number_literal("1");
  if (tokens_.accept("FALSE")) return number_literal("0");
  if (tokens_.accept("CURRENT_TIMESTAMP") || (tokens_.is("NOW (") && tokens_.accept("NOW"))) return now();
  if (tokens_.accept("UNIX_TIMESTAMP ( )")) return number_literal(std::to_string(std::time(nullptr)));
  if (tokens_.accept("EXISTS")) return truth("EXISTS " + subquery().sql);
  if (tokens_.accept("CASE")) return case_expression();
  if (tokens_.accept("CAST (")) return cast();
  if (tokens_.is("( SELECT")) return subquery();
  if (tokens_.accept("[ ]")) return text_literal("[]");
  if (tokens_.accept("[")) {
    std::vector<std::string> elements;
    tokens_.list([&] { elements.push_back(expression().sql); });
    tokens_.expect("]");
    return typed("json_array(" + join(elements, ",") + ")", Type::Kind::kUnknown);
  }
  if (tokens_.accept("(")) {
    Expression inner = expression();
    tokens_.expect(")");
    return inner;
  }
  return token.kind == Token::Kind::kWord && tokens_.peek(1).text == "(" ? call() : column();
}

Expression Translator::subquery() {
  tokens_.expect("(");
  const Select query = select();
  tokens_.expect(")");
  return {"(" + query.sql + ")", query.items.empty() ? Type{} : query.items[0].type};
}

Expression Translator::case_expression() {
  const auto subject = tokens_.is("WHEN") ? std::nullopt : std::optional(expression());
  std::string sql = "CASE";
  std::vector<Expression> results;
  while (tokens_.accept("WHEN")) {
    sql += " WHEN " + (subject ? comparison(*subject, "=", expression()) : expression().sql);
    tokens_.expect("THEN");
    sql += " THEN " + results.emplace_back(expression()).sql;
  }
  if (tokens_.accept("ELSE")) sql += " ELSE " + results.emplace_back(expression()).sql;
  tokens_.expect("END");
  return {sql + " END", common_type(results)};
}

Expression Translator::cast() {
  const Expression operand = expression();
  tokens_.expect("AS");
  Type type = tokens_.accept("SIGNED") ? Type{Type::Kind::kBigInt} : read_type(tokens_);
  if (type.kind >= Type::Kind::kArray) tokens_.fail();
  tokens_.expect(")");
  if (type.is_string()) type.length = std::numeric_limits<int>::max();
  return {sqlite_convert(operand.sql, type), type};
}

Expression Translator::call() {
  const std::string name = to_lower(tokens_.take().text);
  if (context_.constants.contains(name) && tokens_.accept("( )")) return constant(name);
  const SqlFunction& function = function_named(name);
  tokens_.expect("(");
  const std::string distinct = tokens_.accept("DISTINCT") ? "DISTINCT " : "";
  std::vector<Expression> arguments;
  if (!tokens_.accept("*") && !tokens_.is(")")) tokens_.list([&] { arguments.push_back(expression()); });
  tokens_.expect(")");
  if (name == "round" && arguments.size() == 1) arguments.push_back(number_literal("0"));
  if (name == "to_binary" && context_.to_binary_keeps_text && !arguments.empty()) {
    return typed(arguments[0].sql, Type::Kind::kVarbinary);
  }

  const std::size_t first_value = name == "if" && !arguments.empty() ? 1 : 0;
  const Type type = function.result ? Type{*function.result} : common_type(std::span(arguments).subspan(first_value));
  const auto sql = type.is_exact() && !function.sql_if_exact.empty() ? function.sql_if_exact : function.sql;
  return {fmt::format(fmt::runtime(sql), distinct + join(arguments, ",", ordered)), type};
}

Expression Translator::now() {
  const int precision = read_time_precision(tokens_);
  return typed("'" + current_timestamp(context_.time_zone, precision) + "'", Type::Kind::kDateTime);
}

Expression Translator::constant(const std::string& name) const {
  const auto found = context_.constants.find(name);
  if (found == context_.constants.end()) throw Error(fmt::format("Unknown system variable '{}'", name.substr(2)), 1193);
  return text_literal(found->second);
}

}  // namespace starsink::sandbox
