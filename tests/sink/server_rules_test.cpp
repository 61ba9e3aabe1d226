#include <cmath>
#include <ctime>

#include "sink/fixture.h"
#include "starrocks/load_expression.h"
#include "starrocks/reply.h"

// Where the server stores something other than what it was sent, or fails in a way that needs reading.

namespace starsink::test {

class ServerRules : public BothModes {
 protected:
  Sink open_with(TableSettings settings) {
    Config made = config();
    settings.name = server().database() + ".t";
    made.tables = {std::move(settings)};
    return Sink::open(made, hooks());
  }
  static constexpr Tags kAlone{.partition = 0, .txn_end = true};
};
INSTANTIATE_TEST_SUITE_P(Sink, ServerRules, testing::Bool(), mode_name);

class OneLabel : public SinkFixture {};

TEST_P(ServerRules, BinaryKeepsItsBytesBesideArraysAndJson) {
  server().create_table("t", "k INT NOT NULL, bin VARBINARY(9) NULL, s STRING NULL, a ARRAY<STRING> NULL, j JSON NULL",
                        "k");
  auto sink = open();
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  writer.upsert(target, R"({"k":1,"bin":"deadbeef","s":"a\tb\n|~"})");
  writer.upsert(target, R"({"k":2,"bin":"","s":""})");
  writer.upsert(target, R"({"k":3})");
  writer.upsert(target, R"({"k":5,"bin":"00FF0a09","a":["q\"b\\n"],"j":{"x":"y"}})");
  writer.flush();
  writer.remove(target, R"({"k":3})");
  writer.update(target, R"({"k":1})", R"({"k":0})", kAlone);
  writer.upsert(target, R"({"k":4,"s":"\\N"})");
  sink.close();
  EXPECT_THAT(rows("SELECT k, hex(bin), s FROM t ORDER BY k"),
              ElementsAre("0|DEADBEEF|a\tb\n|~", "2||", "4|NULL|\\N", "5|00FF0A09|NULL"));
  EXPECT_EQ(server().value("SELECT a FROM t WHERE k = 5"), R"(["q\"b\\n"])");
  EXPECT_THAT(server().value("SELECT j FROM t WHERE k = 5"), testing::MatchesRegex(R"(\{"x": ?"y"\})"));
}

TEST_P(ServerRules, BinaryIsDecodedOrRefusedWhereAHeaderCannotNameTheColumns) {
  server().create_table("t", "k INT NOT NULL, `größe` INT NULL, bin VARBINARY(9) NULL", "k");
  server().create_table("u", "k INT NOT NULL, `bïn` VARBINARY(9) NULL", "k");
  auto sink = open();
  Writer& writer = sink.writer(0);
  writer.upsert(table(writer, "t"), R"({"k":1,"größe":2,"bin":"ff00"})");
  writer.flush();
  EXPECT_THAT(rows("SELECT `größe`, hex(bin) FROM t"), ElementsAre("2|FF00"));

  writer.upsert(table(writer, "u"), R"({"k":1,"bïn":"ff00"})");
  if (multi_table()) {
    EXPECT_THAT(failure_of([&] { sink.close(); }), fails(78, "only ASCII"));
    EXPECT_THAT(rows("SELECT k FROM u"), IsEmpty());
  } else {
    sink.close();
    EXPECT_THAT(rows("SELECT hex(`bïn`) FROM u"), ElementsAre("FF00"));
  }
}

TEST_P(ServerRules, BinaryInsideAnArrayIsRefused) {
  server().create_table("t", "k INT NOT NULL, a ARRAY<VARBINARY> NULL", "k");
  auto sink = open();
  Writer& writer = sink.writer(0);
  EXPECT_THAT(failure_of([&] { writer.upsert(table(writer, "t"), R"({"k":1,"a":["ff"]})"); }),
              fails(65, "hex in a VARCHAR"));
}

TEST_P(ServerRules, AnUpdateKeepsAnArrayWithLineBreaks) {
  server().create_table("t", "k INT NOT NULL, n INT NULL, a ARRAY<STRING> NULL", "k");
  auto sink = open();
  Writer& writer = sink.writer(0);
  writer.upsert(table(writer, "t"), R"({"k":1,"a":["x\ny\t\"z\\"]})");
  writer.flush();
  const std::string stored = server().value("SELECT a FROM t");
  writer.update(table(writer, "t"), R"({"k":1,"n":2})");
  sink.close();
  EXPECT_THAT(rows("SELECT n, a FROM t"), ElementsAre("2|" + stored));
}

TEST_P(ServerRules, ALargeRowDoublesNoOther) {
  // Rows that leave `tag` to its default are rewritten, and only the default takes row 7 past the limit.
  server().create_table("t", fmt::format("n INT NULL, tag VARCHAR(20000) NULL DEFAULT '{}', big VARCHAR(1048576) NULL",
                                         std::string(15'000, 'd')));
  const std::map<int, size_t> sizes = {{0, 1'040'000}, {3, 1'010'000}, {4, 1'020'000}, {7, 988'000}, {11, 1'000'001}};
  for (const char* compression : {"none", "lz4"}) {
    server().execute("TRUNCATE TABLE t");
    auto sink = open({{"sink.compression", compression}});
    Writer& writer = sink.writer(0);
    std::vector<std::string> expected;
    for (int n = 0; n < 12; ++n) {
      const size_t size = sizes.contains(n) ? sizes.at(n) : 1;
      writer.upsert(table(writer, "t"), fmt::format(R"({{"n":{},{}"big":"{}"}})", n, n % 2 == 0 ? R"("tag":"",)" : "",
                                                    std::string(size, 'x')));
      expected.push_back(fmt::format("{}|{}", n, size));
    }
    sink.close();
    EXPECT_EQ(rows("SELECT n, length(big) FROM t ORDER BY n"), expected) << compression;
    EXPECT_EQ(sink.stats().commits, 1U);
  }
}

TEST_P(ServerRules, ADefaultTimestampIsInTheSameZoneWhoeverFillsIt) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  start({.time_zone = "CST"});
  server().create_table("t",
                        "k INT NOT NULL, at DATETIME NULL DEFAULT CURRENT_TIMESTAMP, "
                        "fine DATETIME NULL DEFAULT CURRENT_TIMESTAMP(3)",
                        "k");
  Config settings = config();
  settings.time_zone = "GMT-05:00";
  auto sink = Sink::open(settings);
  Writer& writer = sink.writer(0);
  writer.upsert(table(writer, "t"), R"({"k":1})");
  writer.flush();
  // Beside a row that gives the columns, this one's defaults must be written out.
  writer.upsert(table(writer, "t"), R"({"k":2})");
  writer.upsert(table(writer, "t"), R"({"k":3,"at":"2020-01-01 00:00:00","fine":"2020-01-01 00:00:00"})");
  sink.close();

  const auto hours_from_now = [](const std::string& text) {
    std::tm time{};
    strptime(text.c_str(), "%Y-%m-%d %H:%M:%S", &time);
    return std::lround(std::difftime(timegm(&time), std::time(nullptr)) / 3600);
  };
  for (const auto& row : server().rows("SELECT at, fine, k FROM t WHERE k < 3")) {
    EXPECT_EQ(hours_from_now(row[0]), 8) << row[2];
    EXPECT_EQ(hours_from_now(row[1]), multi_table() ? 8 : -5) << row[2];
  }
  EXPECT_EQ(server().value("SELECT COUNT(*) FROM t"), "3");
}

TEST_P(ServerRules, AGlobalSelectLimitCutsNoRead) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  start({.sql_select_limit = 1});
  server().create_table("t", "k INT NOT NULL, a INT NULL, b INT NULL", "k");
  server().execute("INSERT INTO t VALUES (1, 1, 10), (2, 2, 20)");
  auto sink = open();
  Writer& writer = sink.writer(0);
  writer.update(table(writer, "t"), R"({"k":1,"a":3})");
  writer.update(table(writer, "t"), R"({"k":2,"a":4})");
  sink.close();
  EXPECT_THAT(rows("SELECT * FROM t ORDER BY k"), ElementsAre("1|3|10", "2|4|20"));
}

TEST_F(OneLabel, FlinksNewerKeysAreTakenAndItsLimitOnATransactionHolds) {
  auto sink = open({{"sink.http.keep-alive.enabled", "true"},
                    {"sink.http.keep-alive.idle-timeout-ms", "60000"},
                    {"sink.transaction.multi-table.mini-switch-interval-ms", "-1"},
                    {"sink.transaction.multi-table.min-switch-bytes", "1048576"},
                    {"sink.transaction.multi-table.max-txn-bytes", "60"}});
  Writer& writer = sink.writer(0);
  for (int n = 1; n <= 3; ++n) write_pair(writer, n);
  write_pair(writer, 4, 1, false);
  write_pair(writer, 5, 2, false);
  EXPECT_THAT(failure_of([&] { write_pair(writer, 6, 2); }), fails(78, "60 bytes", "max-txn-bytes"));
  writer.abort_transaction(2);
  writer.end_transaction(1);
  write_pair(writer, 7, 2, false);
  write_pair(writer, 8, 2);
  sink.close();
  EXPECT_THAT(log_numbers(), ElementsAre("1", "2", "3", "4", "7", "8"));
}

TEST_F(OneLabel, AGlobalSelectLimitHidesNoPosition) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  const std::vector<std::string> names = {"a", "b", "c"};
  auto first = Sink::open(exactly_once());
  first.writer(0).claim_all(names);
  for (const auto& name : names) first.writer(0).end_transaction(first.writer(0).partition(name), Position{7});
  first.close();

  box().configure([](sandbox::Options& options) { options.sql_select_limit = 2; });
  EXPECT_THAT(Sink::open(exactly_once({{"sink.retry.timeout", "2s"}})).writer(0).claim_all(names),
              ElementsAre(Position{7}, Position{7}, Position{7}));
  EXPECT_EQ(read_progress(exactly_once()).size(), 3U);
}

TEST_P(ServerRules, ALastingPlanningErrorEndsAtOnce) {
  server().create_table("t", "k INT NOT NULL, a INT NULL, b INT NULL, sum BIGINT NULL AS (a + b)", "k");
  auto sink = open_with({.partial_update = true});
  sink.writer(0).upsert(table(sink.writer(0), "t"), R"({"k":1,"a":1})");
  EXPECT_THAT(failure_of([&] { sink.close(); }), fails(78, "expression evaluation", "every row"));
  EXPECT_THAT(sink.stats().retries, IsEmpty());
}

TEST_P(ServerRules, AnHllColumnWithoutAnExpressionNamesTheSetting) {
  server().create_table("t", "k INT NOT NULL, h HLL NULL", "k");
  auto sink = open();
  EXPECT_THAT(failure_of([&] { table(sink.writer(0), "t"); }), fails(78, "load-expressions", "hll_hash"));
}

TEST_P(ServerRules, ATableNameBeyondAsciiLoadsOrIsRefusedUpFront) {
  server().create_table("`grüße`", "k INT NOT NULL", "k");
  auto sink = open();
  Writer& writer = sink.writer(0);
  if (multi_table()) {
    EXPECT_THAT(failure_of([&] { table(writer, "grüße"); }), fails(78, "ASCII", "route it"));
  } else {
    writer.upsert(table(writer, "grüße"), R"({"k":1})");
    sink.close();
    EXPECT_THAT(rows("SELECT k FROM `grüße`"), ElementsAre("1"));
  }
}

TEST_P(ServerRules, NamesWorkInAnyCaseWhereTheClusterIgnoresIt) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  start({.case_insensitive_names = true});
  Config settings = multi_table() ? exactly_once() : config();
  settings.database = "TEST";
  settings.tables = {{.name = R"(Test.New\.*)", .exclude_columns = {"secret"}}};
  auto sink = Sink::open(settings);
  Writer& writer = sink.writer(0);
  EXPECT_EQ(writer.table("Test", "Orders"), writer.table("test", "ORDERS"));
  writer.upsert(writer.table("Test", "Orders"), R"({"id":1,"total":2})");
  const Table made = writer.create_table(
      {{"Test", "NEWcomer"}, TableModel::kPrimaryKey, {{.name = "k", .type = {TypeKind::kInt}, .key = true}}});
  writer.alter(made, AddColumn{{.name = "v", .type = {TypeKind::kInt}}});
  writer.upsert(made, R"({"k":3,"v":4,"secret":5})");
  sink.close();
  EXPECT_THAT(orders(), ElementsAre("1|2"));
  EXPECT_THAT(rows("SELECT * FROM newcomer"), ElementsAre("3|4"));
}

TEST_P(ServerRules, TheErrorLogIsReadWithTheCredentials) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  start({.password = "secret", .http_auth = true});
  box().inject("reject-rows,text=poison");
  auto sink = open();
  sink.writer(0).upsert(table(sink.writer(0), "log"), R"({"note":"poison"})");
  EXPECT_THAT(failure_of([&] { sink.close(); }), fails(65, "the server's error log says", "told to reject"));
}

TEST(LoadReply, ATrackingUrlEndsBeforeTheBraceThatWrapsItsCause) {
  const transport::HttpReply http{
      .status = 200,
      .body =
          R"({"Status":"FAILED","Message":"error_msg{too bad, tracking_url: http://be:8040/api/_load_error_log?file=f}"})"};
  EXPECT_EQ(starrocks::LoadReply::parse(http, "").error_url, "http://be:8040/api/_load_error_log?file=f");
}

TEST_P(ServerRules, AnAggregateTableTakesAKeysRowsInOrder) {
  server().execute(
      "CREATE TABLE t (k INT, total BIGINT SUM DEFAULT '1', last INT REPLACE) AGGREGATE KEY (k) "
      "DISTRIBUTED BY HASH (k) PROPERTIES ('replication_num' = '1')");
  auto sink = open();
  Writer& writer = sink.writer(0);
  writer.upsert(table(writer, "t"), R"({"k":1,"last":1})");
  writer.upsert(table(writer, "t"), R"({"k":1,"total":10,"last":2})");
  sink.close();
  EXPECT_THAT(rows("SELECT k, total, last FROM t"), ElementsAre("1|11|2"));
}

TEST_P(ServerRules, LoadExpressionsFillBitmapAndHllColumns) {
  server().execute(
      "CREATE TABLE t (page INT, visitors BITMAP BITMAP_UNION, seen HLL HLL_UNION) AGGREGATE KEY (page) "
      "DISTRIBUTED BY HASH (page) PROPERTIES ('replication_num' = '1')");
  auto sink = open_with({.load_expressions = {{"Visitors", "to_bitmap(uid)"}, {"seen", "hll_hash(`seen`)"}}});
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  writer.upsert(target, R"({"page":1,"uid":7,"seen":"ann"})");
  writer.upsert(target, R"({"page":1,"UID":"9","seen":"bob"})");
  writer.upsert(target, R"({"page":1,"uid":7,"seen":"ann"})");
  EXPECT_THAT(failure_of([&] { writer.upsert(target, R"({"page":1,"uid":"x"})"); }), fails(65, "uid", "not a number"));
  sink.close();
  EXPECT_THAT(rows("SELECT page, bitmap_to_string(visitors), hll_cardinality(seen) FROM t"), ElementsAre("1|7,9|2"));
}

TEST_P(ServerRules, AnUpdateCannotLeaveOutTheInputOfALoadExpression) {
  server().create_table("t", "k INT NOT NULL, n INT NULL, b BITMAP NULL", "k");
  auto sink = open_with({.load_expressions = {{"b", "to_bitmap(uid)"}}});
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  writer.upsert(target, R"({"k":1,"n":1,"uid":5})");
  writer.flush();
  writer.update(target, R"({"k":1,"uid":6})");
  writer.flush();
  writer.update(target, R"({"k":1,"n":2})");
  EXPECT_THAT(failure_of([&] { sink.close(); }), fails(65, "field uid", "load expression"));
  EXPECT_THAT(rows("SELECT k, n, bitmap_to_string(b) FROM t"), ElementsAre("1|1|6"));
}

TEST_P(ServerRules, ADeletePassesAComputedColumnThatIsNotNull) {
  server().create_table("t", "k INT NOT NULL, b BITMAP NOT NULL", "k");
  auto sink = open_with({.load_expressions = {{"b", "to_bitmap(uid)"}}});
  Writer& writer = sink.writer(0);
  writer.upsert(table(writer, "t"), R"({"k":1,"uid":5})");
  writer.flush();
  writer.remove(table(writer, "t"), R"({"k":1})");
  sink.close();
  EXPECT_THAT(rows("SELECT k FROM t"), IsEmpty());
}

TEST_P(ServerRules, APartialUpdateWithoutTheInputKeepsTheComputedColumn) {
  server().create_table("t", "k INT NOT NULL, n INT NULL, b BITMAP NULL", "k");
  auto sink = open_with({.partial_update = true, .load_expressions = {{"b", "to_bitmap(uid)"}}});
  Writer& writer = sink.writer(0);
  const Table target = table(writer, "t");
  writer.upsert(target, R"({"k":1,"n":1,"uid":5})");
  writer.flush();
  writer.upsert(target, R"({"k":1,"n":2})");
  writer.upsert(target, R"({"k":2,"n":3,"uid":8})");
  sink.close();
  EXPECT_THAT(rows("SELECT k, n, bitmap_to_string(b) FROM t ORDER BY k"), ElementsAre("1|2|5", "2|3|8"));
}

TEST_P(ServerRules, AnUnusableLoadExpressionIsRefused) {
  server().create_table("t", "k INT NOT NULL, n INT NULL", "k");
  const auto refusal = [&](const char* column, const char* expression) {
    return failure_of([&] {
      auto sink = open_with({.load_expressions = {{column, expression}}});
      table(sink.writer(0), "t");
    });
  };
  EXPECT_THAT(refusal("n", "a, __op = 1"), fails(78, "not one expression"));
  EXPECT_THAT(refusal("n", "abs(a\r\nlabel: x)"), fails(78, "control character"));
  EXPECT_THAT(refusal("n", "abs(a"), fails(78, "not complete"));
  EXPECT_THAT(refusal("n", "a -- b"), fails(78, "comment"));
  EXPECT_THAT(refusal("n", "concat(a, ')"), fails(78, "not closed"));
  EXPECT_THAT(refusal("m", "a"), fails(78, "'m'", "not a column"));
  EXPECT_THAT(refusal("k", "a"), fails(78, "key"));
}

TEST(LoadExpression, ItsFieldsAreItsNamesLessFunctionsKeywordsAndTypes) {
  EXPECT_THAT(starrocks::fields_read_by(
                  "CASE WHEN a IS NULL THEN 'it\\'s, b' ELSE cast(`odd name` AS int) + A + 1e3 END + date_add(day, "
                  "INTERVAL n DAY)"),
              ElementsAre("a", "odd name", "day", "n"));
}

}  // namespace starsink::test
