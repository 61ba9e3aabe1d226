#include <random>

#include "base/json_cursor.h"
#include "base/plain_values.h"
#include "sink/fixture.h"
#include "sink/rows/value_check.h"

namespace starsink::test {

class Writing : public BothModes {
 protected:
  Sink open_with(TableSettings settings, const Settings& options = {}) {
    Config made = config(options);
    settings.name = server().database() + ".t";
    made.tables = {std::move(settings)};
    return Sink::open(made, hooks());
  }
  std::vector<std::string> all() { return rows("SELECT * FROM t ORDER BY 1"); }
  static constexpr Tags kAlone{.partition = 0, .txn_end = true};
};
INSTANTIATE_TEST_SUITE_P(Sink, Writing, testing::Bool(), mode_name);

class Values : public SinkFixture {};

TEST_F(Values, WhatTheServerWouldChangeOrRefuseIsFoundBeforeSending) {
  server().create_table(
      "t",
      "k VARCHAR(200) NOT NULL, must INT NOT NULL, b BOOLEAN, i TINYINT, l LARGEINT, f FLOAT, d DECIMAL(5,2), "
      "s VARCHAR(4), day DATE, at DATETIME, j JSON, a ARRAY<INT>",
      "k");
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  const std::pair<const char*, const char*> bad_fields[] = {
      {R"("b":"yes")", "true, false"},
      {R"("i":128)", "range"},
      {R"("i":1.5)", "whole number"},
      {R"("i":true)", "not a number"},
      {R"("i":01)", "not a number"},
      {R"("l":170141183460469231731687303715884105728)", "range"},
      {R"("f":1e39)", "range"},
      {R"("d":1.005)", "rounded"},
      {R"("d":1e3)", "range"},
      {R"("s":"\u00e9\u00e9x")", "more bytes"},
      {R"("s":"\ud800")", "surrogate"},
      {R"("s":false)", "boolean"},
      {R"("day":"2023-02-30")", "real date"},
      {R"("day":19123)", "real date"},
      {R"("day":"2023-02-03 10:00:00")", "real date"},
      {R"("at":"2024-01-02T03:04:05+25:00")", "zone"},
      {R"("at":"2024-01-02 03:04:05.1234567")", "real time"},
      {R"("j":{"a":[tru]})", "valid JSON"},
      {R"("j":{"a" 1})", "JSON"},
      {R"("j":"k":[null]},"a":null)", "one JSON object"},
      {R"("j":["k" :1]])", "JSON"},
      {R"("a":[1,"x"])", "not a number"},
      {R"("a":"[1]")", "JSON array"},
      {R"("must":2)", "twice"},
      {R"("mustt":2)", "did you mean 'must'"},
      {R"("__op":1)", "no column"},
      {R"("i":1} {"i":2)", "one JSON object"},
      {R"("i":)", "JSON"},
      {"\"s\":\"\xff\"", "UTF-8"},
  };
  for (const auto& [field, why] : bad_fields) {
    const std::string row = fmt::format(R"({{"k":"a","must":1,{}}})", field);
    // The second time, the row is laid out like the one before.
    for (int time = 0; time < 2; ++time)
      EXPECT_THAT(failure_of([&] { writer.upsert(target, row); }), fails(65, why)) << field;
  }
  const std::pair<std::string, const char*> bad_rows[] = {
      {R"({"must":1})", "lacks key column k"},
      {R"({"k":"a"})", "lacks column must"},
      {R"({"k":"a","must":null})", "NOT NULL"},
      {"[1]", "one JSON object"},
      {"", "one JSON object"},
      {R"({"k":")" + std::string(129, 'x') + R"(","must":1})", "129 bytes"}};
  for (const auto& [row, why] : bad_rows)
    EXPECT_THAT(failure_of([&, text = row] { writer.upsert(target, text); }), fails(65, why)) << row;
  const std::vector<Cell> smuggled = {{0, R"("a","__op":"1")"}, {1, "1"}};
  EXPECT_THAT(failure_of([&] { writer.upsert(target, smuggled); }), fails(65, "not a JSON string"));

  writer.upsert(
      target,
      R"( {"K":"a", "must":1, "b":true, "i":-128, "l":-170141183460469231731687303715884105728, "f":1.5, "d":"999.990",
      "s":"\u00e9\u00e9", "day":"2024-02-29", "at":"2024-01-02T03:04:05.000006", "j":{"a":[1, null]} , "a":[1, null] } )");
  sink.close();
  EXPECT_THAT(
      rows("SELECT k, b, i, l, f, d, s, day, at FROM t"),
      ElementsAre(
          "a|1|-128|-170141183460469231731687303715884105728|1.5|999.99|éé|2024-02-29|2024-01-02 03:04:05.000006"));
}

TEST(PlainValues, WhatTheQuickWayTakesTheFullCheckTakes) {
  const std::pair<const char*, std::string> seeds[] = {{"BOOLEAN", "true"},
                                                       {"TINYINT", "-99"},
                                                       {"INT", "214748364"},
                                                       {"BIGINT", "922337203685477580"},
                                                       {"FLOAT", "10.25"},
                                                       {"DECIMAL(5,2)", "-100.25"},
                                                       {"VARCHAR(4)", R"("abcd")"},
                                                       {"DATE", R"("2023-02-28")"},
                                                       {"DATE", R"("2023-08-31")"},
                                                       {"DATETIME", R"("2023-11-30 23:59:59")"},
                                                       {"DATETIME", R"("2023-01-31 20:50:50.123456")"}};
  constexpr std::string_view kLetters = "0123456789-.:\"\\ eT\x80";
  std::mt19937 random(1);
  for (const auto& [type_name, seed] : seeds) {
    const ColumnType type = ColumnType::parse(type_name);
    EXPECT_EQ(plain_value(type, seed), seed.size()) << seed;
    for (int round = 0; round < 5000; ++round) {
      std::string text = seed;
      for (int edit = 0; edit <= round % 2; ++edit)
        text.replace(random() % text.size(), random() % 2, 1, kLetters[random() % kLetters.size()]);
      text.append(round % 3 == 0 ? 20 : 0, ',');
      const std::string value = text.substr(0, plain_value(type, text));
      if (value.empty()) continue;
      ASSERT_TRUE(value.front() != '"' || is_json(value)) << value;
      ASSERT_EQ(sink::check_value(type, value), nullptr) << type_name << ' ' << value;
    }
  }
}

TEST_F(Values, AHandleFromAnotherWriterIsRefused) {
  Config settings = config();
  settings.parallelism = 2;
  auto sink = Sink::open(settings);
  const Table first = table(sink.writer(0), "log");
  EXPECT_THAT(failure_of([&] { sink.writer(1).upsert(first, R"({"n":1})"); }), fails(64, "another writer"));
  EXPECT_THAT(failure_of([&] { sink.writer(0).end_transaction(sink.writer(1).partition("p")); }),
              fails(64, "another writer"));
}

TEST_F(Values, NamesBeyondAsciiStayOutOfAMultiTableLoadsHeaders) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server().create_table("t", R"(k INT NOT NULL, `größe` INT NULL, d INT NULL DEFAULT "7")", "k");
  auto sink = open();
  sink.writer(0).upsert(table(sink.writer(0), "t"), R"({"k":1,"größe":2})");
  sink.close();
  EXPECT_FALSE(box().requests(RequestKind::kRoute).at(0).headers.contains("columns"));
  EXPECT_THAT(rows("SELECT * FROM t"), ElementsAre("1|2|7"));
}

TEST_P(Writing, RowsForATableThatHasVanishedAreNotAcknowledged) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "orders");
  server().execute("DROP TABLE orders");
  writer.alter(target, AddColumn{{.name = "c", .type = {TypeKind::kInt}}});
  writer.upsert(target, R"({"id":1})");
  EXPECT_THAT(failure_of([&] { writer.flush(); }), fails(78, "is gone"));
}

TEST_P(Writing, AReusedColumnNameGetsItsOwnValues) {
  server().create_table("t", "k INT NOT NULL, price INT NULL, price2 INT NULL", "k");
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  writer.upsert(target, R"({"k":1,"price":1,"price2":2})", {.partition = 0});
  writer.alter(target, DropColumn{"price"});
  writer.alter(target, RenameColumn{"price2", "price"});
  writer.end_transaction(0);
  sink.close();
  EXPECT_THAT(all(), ElementsAre("1|2"));
}

TEST_P(Writing, KeysCompareByTypedValue) {
  server().create_table("t", "s VARCHAR(9) NOT NULL, u VARCHAR(9) NOT NULL, at DATETIME NOT NULL, v INT NOT NULL",
                        "s, u, at");
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  writer.upsert(target, R"({"s":"a","u":"bc","at":"2024-01-02","v":1})");
  writer.upsert(target, R"({"at":"2024-01-02T00:00:00.000","u":"bc","s":"\u0061","v":2})");
  writer.upsert(target, R"({"s":"ab","u":"c","at":"2024-01-02","v":3})");
  writer.upsert(target, R"({"s":"z","u":"","at":"2024-01-02","v":4})");
  writer.flush();
  EXPECT_EQ(sink.stats().tables.begin()->second.rows_sent, 3U);
  writer.remove(target, R"({"s":"z","u":"","at":"2024-01-02"})");
  sink.close();
  EXPECT_THAT(rows("SELECT s, v FROM t ORDER BY s"), ElementsAre("a|2", "ab|3"));
}

TEST_P(Writing, AColumnLeftOutGetsItsDefaultBesideRowsThatGiveIt) {
  server().create_table(
      "t", R"(k INT NOT NULL, v VARCHAR(9) NULL DEFAULT "none", at DATETIME NULL DEFAULT CURRENT_TIMESTAMP)", "k");
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  writer.upsert(target, R"({"k":1})");
  writer.flush();
  writer.upsert(target, R"({"k":2})");
  writer.upsert(target, R"({"k":3,"v":"given","at":"2001-01-01"})");
  writer.upsert(target, R"({"k":4,"v":null})");
  sink.close();
  EXPECT_THAT(rows("SELECT k, v FROM t ORDER BY k"), ElementsAre("1|none", "2|none", "3|given", "4|NULL"));
  EXPECT_EQ(server().value("SELECT COUNT(*) FROM t WHERE at > '2020-01-01'"), "3");
}

TEST_P(Writing, AnAutoIncrementValueIsKeptOrIssued) {
  server().create_table("t", "k BIGINT NOT NULL AUTO_INCREMENT, v INT NULL", "k");
  auto sink = open();
  Writer& writer = sink.writer(0);
  for (const char* row : {R"({"v":1})", R"({"v":2})", R"({"k":900000000,"v":3})"})
    writer.upsert(table(writer, "t"), row);
  sink.close();
  EXPECT_THAT(rows("SELECT v FROM t ORDER BY v"), ElementsAre("1", "2", "3"));
  EXPECT_EQ(server().value("SELECT k FROM t WHERE v = 3"), "900000000");
}

TEST_P(Writing, AnUpdateKeepsWhatItLeavesOutAcrossAChangedKey) {
  server().create_table("t", "k INT NOT NULL, n INT NULL, big STRING NOT NULL", "k");
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  writer.upsert(target, R"({"k":1,"n":0,"big":"one\n\"1\""})");
  writer.upsert(target, R"({"k":2,"n":0,"big":"two"})");
  writer.flush();
  writer.update(target, R"({"k":1,"n":1})", kAlone);
  writer.update(target, R"({"k":2})", R"({"k":20,"n":2})", kAlone);
  writer.update(target, R"({"k":20})", R"({"k":21})", kAlone);
  writer.upsert(target, R"({"k":2,"n":9,"big":"new two"})");
  writer.upsert(target, R"({"k":3,"n":0,"big":"three"})");
  writer.update(target, R"({"k":3})", R"({"k":30,"n":3})", kAlone);
  writer.flush();
  EXPECT_THAT(all(), ElementsAre("1|1|one\n\"1\"", "2|9|new two", "21|2|two", "30|3|three"));

  writer.update(target, R"({"k":3})", R"({"k":30,"n":4})", kAlone);  // As after a replay.
  writer.update(target, R"({"k":99,"n":1})", {.partition = 0, .txn_end = true, .place = 17});
  EXPECT_THAT(failure_of([&] { writer.flush(); }), fails(65, "place 17", "no stored row"));
  EXPECT_EQ(all().back(), "30|4|three");
}

TEST_P(Writing, PartialRowsMerge) {
  server().create_table("t", R"(k INT NOT NULL, a INT NULL, b INT NULL, c INT NULL DEFAULT "7")", "k");
  server().execute("INSERT INTO t VALUES (1, 1, 1, 1), (2, 2, 2, 2), (3, 3, 3, 3)");
  auto sink = open_with({.partial_update = true});
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  for (const char* row : {R"({"k":1,"a":10})", R"({"k":1,"b":11})", R"({"k":2,"b":null})", R"({"k":4,"a":4})"})
    writer.upsert(target, row);
  writer.flush();
  writer.remove(target, R"({"k":3})");
  writer.upsert(target, R"({"k":3,"a":30})");
  sink.close();
  EXPECT_THAT(all(), ElementsAre("1|10|11|1", "2|2|NULL|2", "3|30|NULL|7", "4|4|NULL|7"));
}

TEST_P(Writing, CollapsingHonoursTheMergeCondition) {
  server().create_table("t", "k INT NOT NULL, version INT NULL, a INT NULL, b INT NULL", "k");
  server().execute("INSERT INTO t VALUES (1, 5, 0, 0), (2, 5, 0, 0)");
  auto sink = open_with({.partial_update = true, .merge_condition = "version"});
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  for (const char* row : {R"({"k":1,"version":4,"a":1})", R"({"k":1,"version":10,"b":2})",
                          R"({"k":1,"version":9,"b":3})", R"({"k":2,"version":4,"a":1})"}) {
    writer.upsert(target, row);
  }
  EXPECT_THAT(failure_of([&] { writer.remove(target, R"({"k":1})"); }), fails(65, "merge condition"));
  sink.close();
  EXPECT_THAT(all(), ElementsAre("1|10|0|2", "2|5|0|0"));
}

TEST_P(Writing, ExcludedColumnsAreDroppedAndNeverAdded) {
  auto sink = open_with({.exclude_columns = {"Secret"}, .order_by = {"v"}});
  Writer& writer = sink.writer(0);
  const Column secret{.name = "secret", .type = {TypeKind::kInt}};
  const Table target = writer.create_table(
      {{server().database(), "t"},
       TableModel::kPrimaryKey,
       {{.name = "v", .type = {TypeKind::kInt}}, secret, {.name = "k", .type = {TypeKind::kInt}, .key = true}}});
  writer.alter(target, AddColumn{secret});
  writer.upsert(target, R"({"k":1,"secret":2,"v":3})");
  sink.close();
  EXPECT_THAT(all(), ElementsAre("1|3"));
}

TEST_P(Writing, CompressedBodiesLoad) {
  for (const char* codec : {"lz4", "zstd"}) {
    auto sink = open({{"sink.compression", codec}});
    for (int n = 0; n < 500; ++n) write_pair(sink.writer(0), n);
    sink.close();
  }
  EXPECT_EQ(log_numbers().size(), 1000U);
}

TEST_P(Writing, SchemaChangesRunInOrderAndReshapeAnOpenTransaction) {
  server().create_table("t", "k INT NOT NULL, a INT NULL, gone INT NULL", "k");
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  writer.upsert(target, R"({"k":1,"a":1,"gone":1})");
  writer.upsert(target, R"({"k":2,"a":2,"gone":2})");
  writer.upsert(target, R"({"k":3,"a":3,"gone":3})", {.partition = 0});
  writer.alter(target, RenameColumn{"a", "b"});
  writer.alter(target, DropColumn{"gone"});
  writer.alter(target, WidenColumn{"b", {TypeKind::kBigInt}});
  writer.alter(target, AddColumn{{.name = "c", .type = {TypeKind::kInt}, .default_value = "7"}});
  EXPECT_THAT(failure_of([&] { writer.alter(target, WidenColumn{"k", {TypeKind::kBigInt}}); }),
              fails(78, "key column k"));
  writer.remove(target, R"({"k":1})", {.partition = 0});
  writer.upsert(target, R"({"k":4,"b":5000000000,"c":4})", kAlone);
  sink.close();
  EXPECT_THAT(all(), ElementsAre("2|2|7", "3|3|7", "4|5000000000|4"));
}

TEST_P(Writing, TruncateWaitsForItsTransactionToEnd) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  write_pair(writer, 1);
  write_pair(writer, 2, 0, false);
  writer.truncate(table(writer, "log"), {.partition = 0});
  writer.flush();
  EXPECT_THAT(log_numbers(), ElementsAre("1"));
  write_pair(writer, 3);
  sink.close();
  EXPECT_THAT(log_numbers(), ElementsAre("3"));
  EXPECT_EQ(orders().size(), 3U);
}

TEST_P(Writing, EveryCallWithoutTagsIsATransactionOfItsOwn) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "orders");
  const auto after_flush = [&] {
    writer.flush();
    return orders();
  };
  writer.upsert(target, R"({"id":1,"total":5})");
  writer.update(target, R"({"id":1,"total":6})");
  EXPECT_THAT(after_flush(), ElementsAre("1|6"));
  writer.update(target, R"({"id":1})", R"({"id":2})");
  EXPECT_THAT(after_flush(), ElementsAre("2|6"));
  writer.truncate(target);
  EXPECT_THAT(after_flush(), IsEmpty());
  sink.close();
}

TEST_F(Values, AMissingTableIsComparedWithThoseThatExist) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  EXPECT_THAT(writer.list_tables(server().database()), ElementsAre("log", "orders"));
  EXPECT_THAT(writer.list_tables("it's not there"), IsEmpty());
  EXPECT_THAT(failure_of([&] { table(writer, "Orders"); }), fails(78, "did you mean 'orders'?"));
  EXPECT_THAT(failure_of([&] { table(writer, "customers"); }), fails(78, "create it"));
}

TEST_P(Writing, ADroppedTableCanBeCreatedAnew) {
  auto sink = open();
  Writer& writer = sink.writer(0);
  write_pair(writer, 1);
  writer.alter(table(writer, "orders"), DropTable{});
  const Table again = writer.create_table({{server().database(), "orders"},
                                           TableModel::kPrimaryKey,
                                           {{.name = "x", .type = {TypeKind::kInt}, .key = true}}});
  writer.upsert(again, R"({"x":5})");
  sink.close();
  EXPECT_THAT(rows("SELECT * FROM orders"), ElementsAre("5"));
}

TEST_F(Values, OtherTablesKeepLoadingDuringASlowAlterInPerTableMode) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  start({.schema_change_delay = std::chrono::minutes(1)});
  auto sink = open({{kMultiTable, "false"}, {kInterval, "5"}});
  Writer& writer = sink.writer(0);
  writer.alter(table(writer, "orders"), WidenColumn{"total", {TypeKind::kBigInt}});
  for (size_t n = 1; n <= 3; ++n) {
    write_pair(writer, static_cast<int>(n));
    ASSERT_TRUE(wait_until([&] { return log_numbers().size() == n; }));
  }
  EXPECT_THAT(orders(), IsEmpty());
  ASSERT_TRUE(wait_until([&] {
    box().advance_clock(std::chrono::seconds(30));
    return orders().size() == 3;
  }));
  sink.close();
  EXPECT_LE(sink.stats().commits, 5U) << "the batches that queued behind the change share a label";
}

TEST_F(Values, AnotherSubtasksRowsFollowARename) {
  Config settings = config();
  settings.parallelism = 2;
  auto sink = Sink::open(settings);
  write_pair(sink.writer(1), 1);
  sink.writer(0).alter(table(sink.writer(0), "orders"), RenameColumn{"total", "amount"});
  sink.writer(0).flush();
  sink.close();
  EXPECT_THAT(rows("SELECT id, amount FROM orders"), ElementsAre("1|1"));
}

TEST_P(Writing, RandomChangesEndAsInASimpleModel) {
  server().create_table("t", "k INT NOT NULL, a INT NULL, b INT NULL", "k");
  auto sink = open({{kBufferSize, "2kb"}});
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  std::map<int, std::pair<int, int>> model;
  std::mt19937 random(7);
  for (int step = 0; step < 3000; ++step) {
    const auto key = static_cast<int>(random() % 8);
    const auto other = static_cast<int>(random() % 8);
    const std::string key_only = fmt::format(R"({{"k":{}}})", key);
    const Tags tags{.partition = 0, .txn_end = random() % 10 == 0};
    const auto choice = model.contains(key) ? random() % 4 : 0;
    if (choice == 0) {
      writer.upsert(target, fmt::format(R"({{"k":{},"a":{},"b":{}}})", key, step, step), tags);
      model[key] = {step, step};
    } else if (choice == 1) {
      writer.remove(target, key_only, tags);
      model.erase(key);
    } else {
      const int to = choice == 2 ? key : other;
      writer.update(target, key_only, fmt::format(R"({{"k":{},"a":{}}})", to, step), tags);
      const int kept = model.extract(key).mapped().second;
      model[to] = {step, kept};
    }
    if (step % 50 != 49) continue;
    writer.end_transaction(0);
    writer.flush();
    std::vector<std::string> expected;
    expected.reserve(model.size());
    for (const auto& [k, values] : model) expected.push_back(fmt::format("{}|{}|{}", k, values.first, values.second));
    ASSERT_EQ(all(), expected) << "after step " << step;
  }
}

}  // namespace starsink::test
