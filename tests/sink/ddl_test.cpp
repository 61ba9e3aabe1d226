#include "starrocks/ddl.h"

#include "sink/fixture.h"

namespace starsink::test {

class Ddl : public SinkFixture {
 protected:
  void SetUp() override { STARSINK_SKIP_ON_REAL_CLUSTER(); }
  std::string definition(const std::string& name) { return server().rows("SHOW CREATE TABLE " + name).at(0).at(1); }
  static Column column(std::string name, std::string_view type) {
    return {.name = std::move(name), .type = ColumnType::parse(type)};
  }
};

TEST_F(Ddl, AWidenedColumnKeepsItsDefaultCommentAndAggregation) {
  server().create_table("t",
                        "k INT NOT NULL, id VARCHAR(36) NULL DEFAULT (uuid()) COMMENT 'it\\'s \"the\" id', "
                        "word VARCHAR(8) NULL DEFAULT 'uuid()', at DATETIME NOT NULL DEFAULT CURRENT_TIMESTAMP(3)",
                        "k");
  server().execute("CREATE TABLE sums (k INT, n INT SUM) AGGREGATE KEY (k) DISTRIBUTED BY HASH (k)");
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  writer.alter(target, WidenColumn{"id", ColumnType::parse("VARCHAR(100)")});
  writer.alter(target, WidenColumn{"word", ColumnType::parse("VARCHAR(50)")});
  writer.alter(target, WidenColumn{"at", ColumnType::parse("DATETIME"), true});
  writer.alter(table(writer, "sums"), WidenColumn{"n", ColumnType::parse("BIGINT")});
  sink.close();
  EXPECT_THAT(definition("t"), AllOf(HasSubstr(R"(varchar(100) NULL DEFAULT (uuid()) COMMENT "it's \"the\" id")"),
                                     HasSubstr(R"x(varchar(50) NULL DEFAULT "uuid()")x"),
                                     HasSubstr("datetime NULL DEFAULT current_timestamp(3)")));
  EXPECT_THAT(definition("sums"), HasSubstr("bigint(20) SUM"));
}

TEST_F(Ddl, ATextTypeThatIsTooShortForTheStoredValuesBecomesTheLongest) {
  const TableSchema schema{{"d", "t"}, TableModel::kDuplicateKey, {{.name = "c", .type = {TypeKind::kBigInt}}}};
  const auto widened = [&](const char* type) {
    return starrocks::changed(schema, WidenColumn{"c", ColumnType::parse(type)}).columns.at(0).type.sql();
  };
  EXPECT_EQ(widened("VARCHAR(20)"), "VARCHAR(20)");
  EXPECT_EQ(widened("VARCHAR(19)"), "VARCHAR(1048576)");
}

TEST_F(Ddl, AWideningThatCanRoundNeedsPermission) {
  server().create_table("t", "k INT NOT NULL, big BIGINT NULL, lossy BIGINT NULL, small INT NULL", "k");
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  writer.upsert(target, R"({"k":1,"big":9007199254740993,"lossy":5,"small":2147483647})");
  const auto widening = [&](const char* type) {
    return failure_of([&] { writer.alter(target, WidenColumn{"big", ColumnType::parse(type)}); });
  };
  EXPECT_THAT(widening("DOUBLE"), fails(78, "column big", "round", "may_round"));
  for (const char* type : {"FLOAT", "DECIMAL(38, 30)", "DATE"}) EXPECT_THAT(widening(type), fails(78, "cannot change"));
  writer.alter(target, WidenColumn{.name = "lossy", .type = {TypeKind::kDouble}, .may_round = true});
  writer.alter(target, WidenColumn{"small", {TypeKind::kDouble}});
  sink.close();
  EXPECT_THAT(rows("SELECT big, lossy, small FROM t"), ElementsAre("9007199254740993|5|2147483647"));
  EXPECT_THAT(definition("t"),
              AllOf(HasSubstr("`big` bigint"), HasSubstr("`lossy` double"), HasSubstr("`small` double")));
}

TEST(DdlText, AnExpressionDefaultIsNeverQuoted) {
  const Column column{.name = "c",
                      .type = ColumnType::parse("VARCHAR(40)"),
                      .default_value = "uuid_v7()",
                      .default_is_expression = true};
  const TableSchema schema{{"d", "t"}, TableModel::kDuplicateKey, {column}};
  EXPECT_THAT(starrocks::change_statement(schema, WidenColumn{"c", ColumnType::parse("VARCHAR(50)")}, {}).value_or(""),
              HasSubstr("`c` VARCHAR(50) NULL DEFAULT (uuid_v7())"));
  EXPECT_THAT(failure_of([&] { starrocks::create_table_statement(schema, {}); }), fails(78, "column c", "expression"));
}

TEST_F(Ddl, AHashColumnIsNeverSentForChanging) {
  server().execute("CREATE TABLE t (a INT, b INT) DUPLICATE KEY (a) DISTRIBUTED BY HASH (b)");
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  EXPECT_THAT(failure_of([&] { writer.alter(target, WidenColumn{"b", ColumnType::parse("BIGINT")}); }),
              fails(78, "hash column b", "create the table anew"));
  EXPECT_THAT(failure_of([&] { writer.alter(target, DropColumn{"b"}); }), fails(78, "hash column b"));
  writer.alter(target, WidenColumn{"a", ColumnType::parse("BIGINT")});
  sink.close();
  EXPECT_THAT(definition("t"), AllOf(HasSubstr("`a` bigint"), HasSubstr("`b` int")));
}

TEST_F(Ddl, APassingErrorIsRiddenOutAndALastingOneIsNot) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  box().inject("sql:fail,times=6,statement=ADD COLUMN,text=Internal error: the leader FE could not be reached");
  box().inject("sql:fail,statement=TRUNCATE,text=words that nobody has seen before");
  writer.alter(table(writer, "orders"), AddColumn{column("a", "INT")});
  writer.truncate(table(writer, "log"));
  writer.flush();
  EXPECT_THAT(definition("orders"), HasSubstr("`a` int"));

  box().inject("sql:fail,times=always,statement=ADD COLUMN,text=Column [lock] is not allowed");
  writer.alter(table(writer, "orders"), AddColumn{column("lock", "INT")});
  EXPECT_THAT(failure_of([&] { sink.close(); }), fails(78, "is not allowed"));
}

TEST_F(Ddl, NoTableIsCreatedThatMustAddBucketsWhereLoadsCannot) {
  start({.version = "4.1.5"});
  auto sink = open();
  Writer& writer = sink.writer(0);
  writer.create_table({{"test", "a"}, TableModel::kDuplicateKey, {column("n", "INT"), column("x", "DOUBLE")}});
  EXPECT_THAT(definition("a"), HasSubstr("DISTRIBUTED BY HASH(`n`)"));
  EXPECT_THAT(check_server(config(), {{"test", "a"}}), IsEmpty());

  const auto problems = check_server(config(), {{"test", "log"}});
  ASSERT_EQ(problems.size(), 1U);
  EXPECT_THAT(problems[0].what(), AllOf(HasSubstr("test.log"), HasSubstr("SET ('bucket_size' = '0')")));
  server().execute("ALTER TABLE log SET ('bucket_size' = '0')");
  EXPECT_THAT(check_server(config(), {{"test", "log"}}), IsEmpty());
}

TEST_F(Ddl, RangeDistributionIsRefusedWhereItLosesRows) {
  start({.version = "4.1.5", .range_distribution = true});
  server().execute("CREATE TABLE t (k INT NOT NULL) PRIMARY KEY (k)");
  const auto opening = [&](const Settings& settings) {
    return failure_of([&] { table(open(settings).writer(0), "t"); });
  };
  EXPECT_THAT(opening({}), fails(78, "test.t", "by range", "4.1.6"));
  EXPECT_EQ(check_server(config(), {{"test", "t"}}).size(), 1U);
  EXPECT_EQ(opening({{kMultiTable, "false"}}), "no error");
  EXPECT_EQ(opening({{"sink.assume-server-version", "4.1.6"}}), "no error");
}

}  // namespace starsink::test
