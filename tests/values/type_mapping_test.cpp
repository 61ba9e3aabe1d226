#include "pipeline/values/type_mapping.h"

#include <gtest/gtest.h>

#include "formats/type_names.h"
#include "values/encoding.h"

namespace starsink::values {
namespace {

const std::string kLongestText = "VARCHAR(1048576)";

std::string sql_of(const std::optional<ColumnType>& type) { return type ? type->sql() : "none"; }

TEST(TypeMapping, HoldsEveryValueOfTheSourceType) {
  const std::pair<SourceType, std::string> cases[] = {
      {formats::postgres_type("character varying(16)"), "VARCHAR(64)"},
      {formats::postgres_type("text"), kLongestText},
      {formats::postgres_type("numeric(38,10)"), "DECIMAL(38, 10)"},
      {formats::postgres_type("numeric"), "DECIMAL(12, 0)"},
      {formats::postgres_type("numeric(3,-2)"), "DECIMAL(5, 0)"},
      {formats::postgres_type("numeric(2,5)"), "DECIMAL(5, 5)"},
      {formats::postgres_type("integer[]"), "JSON"},
      {formats::postgres_type("numeric(9,2)[]"), kLongestText},
      {formats::postgres_type("double precision"), "DOUBLE"},
      {formats::postgres_type("timestamp(3) without time zone"), "DATETIME"},
      {formats::postgres_type("date.mine"), kLongestText},
      {formats::postgres_type("bit(8)"), kLongestText},
      {formats::mysql_type("TINYINT(1)"), "TINYINT"},
      {formats::mysql_type("tinyint unsigned"), "SMALLINT"},
      {formats::mysql_type("mediumint(8) unsigned"), "INT"},
      {formats::mysql_type("bigint(20) unsigned zerofill"), "LARGEINT"},
      {formats::mysql_type("FIXED(40, 3)"), "DECIMAL(38, 3)"},
      {formats::mysql_type("decimal(65,30)"), "DECIMAL(12, 0)"},
      {formats::mysql_type("decimal"), "DECIMAL(10, 0)"},
      {formats::mysql_type("float(53)"), "DOUBLE"},
      {formats::mysql_type("varbinary(10)"), "VARCHAR(20)"},
      {formats::mysql_type("bit"), "BOOLEAN"},
      {formats::mysql_type("bit(64)"), "LARGEINT"},
      {parse_source_type("decimal-base64(4)"), "DECIMAL(38, 4)"},
  };
  for (const auto& [source, expected] : cases) EXPECT_EQ(target_type(source, false).sql(), expected);
}

TEST(TypeMapping, OnlyADecimalHasAScale) {
  EXPECT_EQ(ColumnType::parse("array<varchar(23, 2)>"), ColumnType::parse("array<varchar(23)>"));
}

TEST(TypeMapping, KeysGetTypesThatStarRocksAccepts) {
  for (const auto* name :
       {"numeric(12,2)", "real", "double precision", "jsonb", "bytea", "character(3)", "integer[]"}) {
    const Column column = target_column({"k", formats::postgres_type(name)}, true);
    EXPECT_EQ(column.type.kind, TypeKind::kVarchar) << name;
    EXPECT_TRUE(column.key && !column.nullable);
  }
}

TEST(TypeMapping, LeavesOutDefaultsThatDoNotTranslate) {
  const auto translated = [](const char* type, const char* text) {
    return target_column({"c", formats::mysql_type(type), text}, false).default_value.value_or("none");
  };
  EXPECT_EQ(translated("varchar(5)", "it's"), "it's");
  EXPECT_EQ(translated("decimal(5,2)", "-1.50"), "-1.50");
  EXPECT_EQ(translated("datetime", "2020-01-01"), "2020-01-01 00:00:00");
  EXPECT_EQ(translated("timestamp", "CURRENT_TIMESTAMP"), "CURRENT_TIMESTAMP");
  for (const auto& [type, text] : {std::pair("datetime", "0000-00-00 00:00:00"),
                                   {"date", "2023-02-30"},
                                   {"date", "CURRENT_TIMESTAMP"},
                                   {"int", "1.5"},
                                   {"int", ""},
                                   {"blob", "x"},
                                   {"json", "{}"}}) {
    EXPECT_EQ(translated(type, text), "none") << type << ' ' << text;
  }
}

TEST(TypeMapping, WidensOnlyAsStarRocksAllows) {
  const std::tuple<const char*, const char*, std::string> cases[] = {
      {"INT", "BIGINT", "BIGINT"},
      {"BIGINT", "INT", "BIGINT"},
      {"INT", "FLOAT", "DOUBLE"},
      {"FLOAT", "DOUBLE", "DOUBLE"},
      {"INT", "DECIMAL(12,2)", "DECIMAL(12, 2)"},
      {"BIGINT", "DECIMAL(12,2)", "DECIMAL(21, 2)"},
      {"BIGINT", "DOUBLE", "none"},
      {"DECIMAL(8,3)", "DECIMAL(8,1)", "DECIMAL(10, 3)"},
      {"CHAR(4)", "VARCHAR(9)", "VARCHAR(9)"},
      {"DATE", "DATETIME", "DATETIME"},
      {"BOOLEAN", "INT", "none"},
      {"DATE", "STRING", "none"},
  };
  for (const auto& [current, needed, expected] : cases) {
    EXPECT_EQ(sql_of(ColumnType::parse(current).widened_for(ColumnType::parse(needed))), expected)
        << current << ' ' << needed;
  }
}

TEST(TypeMapping, SaysWhetherAColumnHoldsACell) {
  const std::tuple<const char*, const char*, bool> cases[] = {
      {"INT", "-2147483648", true},      {"INT", "2147483648", false},          {"BIGINT", "2.0", true},
      {"BIGINT", "2.5", false},          {"BIGINT", R"("x")", false},           {"FLOAT", "9.9", true},
      {"FLOAT", "9.00000000009", false}, {"DECIMAL(5,2)", "1.234", false},      {"VARCHAR(2)", R"("\u00e9")", true},
      {"VARCHAR(2)", R"("abc")", false}, {"DOUBLE", "9007199254740993", false},
  };
  for (const auto& [type, cell, expected] : cases) {
    EXPECT_EQ(holds_cell(ColumnType::parse(type), cell), expected) << type << ' ' << cell;
  }
}

}  // namespace
}  // namespace starsink::values
