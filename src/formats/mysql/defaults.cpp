#include "formats/mysql/defaults.h"

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/text.h"

namespace starsink::formats {
namespace {

struct MysqlLiteral {
  enum class Kind { kNull, kText, kNumber, kBytes };
  Kind kind = Kind::kNull;
  std::string text;
};

/// Packs binary or hex digits into bytes, with zeros in front.
std::optional<MysqlLiteral> bytes_literal(std::string digits, bool hex) {
  const size_t width = hex ? 2 : 8;
  digits.insert(0, (width - digits.size() % width) % width, '0');
  MysqlLiteral literal{.kind = MysqlLiteral::Kind::kBytes};
  for (size_t i = 0; i < digits.size(); i += width) {
    uint8_t byte = 0;
    const char* end = digits.data() + i + width;
    if (std::from_chars(digits.data() + i, end, byte, hex ? 16 : 2).ptr != end) return std::nullopt;
    literal.text += static_cast<char>(byte);
  }
  return literal;
}

std::optional<MysqlLiteral> read_number_literal(SqlTokens& sql) {
  std::string number = sql.take("-") ? "-" : "";
  sql.take("+");
  const auto in_exponent = [&] { return (number.ends_with('e') || number.ends_with('E')) && sql.at_any({"-", "+"}); };
  while (sql.at(".") || in_exponent() || (sql.peek().kind == SqlToken::Kind::kWord && is_digit(sql.peek().text[0]))) {
    number += sql.next().text;
  }
  if (!parse_number<double>(number)) return std::nullopt;
  return MysqlLiteral{MysqlLiteral::Kind::kNumber, number};
}

/// Returns nullopt for anything but a constant.
std::optional<MysqlLiteral> read_mysql_literal(SqlTokens& sql) {
  if (sql.take("null")) return MysqlLiteral();
  if (sql.take("true")) return MysqlLiteral{MysqlLiteral::Kind::kNumber, "1"};
  if (sql.take("false")) return MysqlLiteral{MysqlLiteral::Kind::kNumber, "0"};
  const auto word = [&] { return sql.peek().kind == SqlToken::Kind::kWord ? sql.peek().text : std::string(); };
  // A string may follow its character set or its type.
  if (word().starts_with('_') || sql.at_any({"n", "date", "time", "timestamp"})) sql.next();
  if (word().starts_with("0x") || word().starts_with("0b")) {
    const std::string digits = sql.next().text;
    return bytes_literal(digits.substr(2), digits[1] == 'x');
  }
  if (sql.at_any({"b", "x"})) {
    const bool hex = equals_ignoring_case(sql.next().text, "x");
    return sql.peek().kind == SqlToken::Kind::kString ? bytes_literal(sql.next().text, hex) : std::nullopt;
  }
  if (sql.peek().kind != SqlToken::Kind::kString) return read_number_literal(sql);
  MysqlLiteral literal{.kind = MysqlLiteral::Kind::kText};
  while (sql.peek().kind == SqlToken::Kind::kString) literal.text += sql.next().text;
  return literal;
}

/// The literal as text that means the same to the column, with binary values in hex.
std::optional<std::string> literal_text(const MysqlLiteral& literal, const SourceType& type) {
  if (type.kind == SourceKind::kBinary) {
    std::string hex;
    append_hex(hex, literal.text);
    return hex;
  }
  if (type.kind == SourceKind::kEnum) {
    const auto is_label = [&](const std::string& label) { return equals_ignoring_case(label, literal.text); };
    const auto label = std::ranges::find_if(type.labels, is_label);
    return label != type.labels.end() ? std::optional(*label) : std::nullopt;
  }
  const bool is_number = type.kind == SourceKind::kBits || type.kind == SourceKind::kBoolean ||
                         type.kind == SourceKind::kInteger || type.kind == SourceKind::kDecimal ||
                         is_floating(type.kind);
  const bool as_bytes = literal.kind == MysqlLiteral::Kind::kBytes ||
                        (literal.kind == MysqlLiteral::Kind::kText && type.kind == SourceKind::kBits);
  if (!is_number || !as_bytes) return literal.text;
  if (literal.text.size() > sizeof(uint64_t)) return std::nullopt;
  uint64_t number = 0;
  for (const char byte : literal.text) number = number << 8 | static_cast<unsigned char>(byte);
  return std::to_string(number);
}

Backfill backfill_of_text(std::string_view text, const SourceType& type) {
  const Wire wire = type.kind == SourceKind::kBinary ? Wire::kHex
                    : type.kind == SourceKind::kJson ? Wire::kQuoted
                                                     : Wire::kPlain;
  return {.json = json_string(text), .wire = wire};
}

}  // namespace

void read_mysql_default(SqlTokens& sql, SourceColumn& column) {
  column.backfill = {.unknown = true};
  SqlTokens ahead = sql;
  const bool bracketed = ahead.take("(");
  if (ahead.at_any({"current_timestamp", "now", "localtime", "localtimestamp"})) {
    if (!bracketed) column.default_value = "CURRENT_TIMESTAMP";
    return;
  }
  const auto literal = read_mysql_literal(ahead);
  if (!literal || (bracketed && !ahead.take(")"))) return;
  sql = ahead;
  if (literal->kind == MysqlLiteral::Kind::kNull) {
    column.backfill = {};
  } else if (const auto text = literal_text(*literal, column.type)) {
    column.default_value = text;
    column.backfill = backfill_of_text(*text, column.type);
  }
}

Backfill implied_mysql_backfill(const SourceType& type) {
  switch (type.kind) {
    case SourceKind::kText:
    case SourceKind::kBinary:
    case SourceKind::kSet:
      return backfill_of_text(type.labels.empty() || type.kind == SourceKind::kSet ? "" : type.labels.front(), type);
    case SourceKind::kEnum:
      return type.labels.empty() ? Backfill{.unknown = true} : backfill_of_text(type.labels.front(), type);
    case SourceKind::kDate:
    case SourceKind::kDateTime:
    case SourceKind::kInstant:
      return backfill_of_text("0000-00-00", type);
    case SourceKind::kTime:
      return backfill_of_text("00:00:00", type);
    case SourceKind::kJson:
      return {};
    default:
      return backfill_of_text("0", type);
  }
}

}  // namespace starsink::formats
