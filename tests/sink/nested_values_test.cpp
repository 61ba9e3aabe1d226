// What the server would silently change within a struct, a map or a document, or in a whole number.

#include "sink/fixture.h"

namespace starsink::test {
namespace {

class NestedValues : public SinkFixture {
 protected:
  void SetUp() override {
    server().create_table("t",
                          "id INT NOT NULL, f FLOAT, d DOUBLE, doc JSON, stock MAP<INT, DECIMAL(4,1)>, "
                          "visits ARRAY<STRUCT<at DATETIME, `Page` VARCHAR(30), n TINYINT>>",
                          "id");
  }
};

TEST_F(NestedValues, AreCheckedAsColumnsAre) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  // The first row makes a template, with which the next ones of its form are checked.
  writer.upsert(target, R"({"id":1,"f":16777216})");
  const std::pair<const char*, const char*> cases[] = {
      {R"("f":16777217)", "round this whole number"},
      {R"("d":"9007199254740993")", "round this whole number"},
      {R"("doc":{"a":[12345678901234567890.5]})", "round a number"},
      {R"("doc":18446744073709551617)", "round a number"},
      {R"("doc":[{"a":1,"\u0061":2}])", "key twice"},
      {R"("stock":{"red":1})", "not a number"},
      {R"("stock":{"1":1.25})", "rounded"},
      {R"("stock":[1])", "not a JSON object"},
      {R"("visits":[{"n":128}])", "in field n, it is out of"},
      {R"("visits":[{"page":"a"}])", "lacks one of its keys"},
      {R"("visits":[{"at":1700000000}])", "epoch"},
      {R"("__op":1)", "Writer::remove"},
  };
  for (const auto& [member, expected] : cases) {
    const std::string row = fmt::format(R"({{"id":1,{}}})", member);
    EXPECT_THAT(failure_of([&] { writer.upsert(target, row); }), fails(65, expected)) << row;
  }
}

TEST_F(NestedValues, AreStoredWithTheirTimesInTheSinksZone) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  writer.upsert(target, R"({"id":1,"f":1234567.89,"doc":{"n":18446744073709551615},"stock":{"7":1.5},"visits":)"
                        R"([{"at":"2026-01-01T10:00:00+02:00","Page":"2026-01-01T10:00:00Z","n":null}]})");
  const std::vector<Cell> real = {{0, Value::integer(2)}, {1, Value::real(16777217)}};
  writer.upsert(target, real);
  sink.close();
  EXPECT_THAT(rows("SELECT doc, stock, visits FROM t WHERE id = 1"),
              ElementsAre(R"({"n": 18446744073709551615}|{7:1.5}|)"
                          R"([{"at":"2026-01-01 08:00:00","Page":"2026-01-01T10:00:00Z","n":null}])"));
  EXPECT_EQ(std::stod(rows("SELECT f FROM t WHERE id = 2").at(0)), 16777216);
}

TEST(NestedTypes, AreReadAsTheServerShowsThemAndWrittenAsDdl) {
  EXPECT_EQ(ColumnType::parse("array<struct<`a b` largeint(40), c map<varchar,array<decimal128(38, 2)>>>>").sql(),
            "ARRAY<STRUCT<`a b` LARGEINT, `c` MAP<VARCHAR(1048576), ARRAY<DECIMAL(38, 2)>>>>");
  for (const char* text : {"map<int>", "struct<a>", "array<int", "int; drop table t", "struct<`a int>"}) {
    EXPECT_THAT(failure_of([&] { ColumnType::parse(text); }), fails(78, "not a StarRocks type")) << text;
  }
}

}  // namespace
}  // namespace starsink::test
