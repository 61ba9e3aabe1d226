// Tables that are created from CSV and JSON, and folders with a file for each table.

#include <filesystem>
#include <utility>

#include "cli/fixture.h"

namespace starsink::test {
namespace {

class Inference : public CliTest {
 protected:
  explicit Inference(sandbox::Options options = {}) : CliTest(std::move(options)) {
    source = {{"type", "file"}, {"format", "csv"}, {"path", "in/*"}, {"table", "public.t"}};
    std::filesystem::create_directory(dir.path("in"));
    configure("primary-key: [id]");
  }

  void configure(const std::string& entry) {
    tables = "tables: [{name: '" + server.database() + ".t', " + entry + "}]\n";
  }
  /// Loads one more file, in a run of its own.
  Finished load(const std::string& text) {
    return starsink("run", {"--input", dir.write("in/" + std::to_string(++files_), text)});
  }
  std::string type_of(const std::string& column) {
    return server.value("SELECT DATA_TYPE FROM information_schema.columns WHERE TABLE_SCHEMA = '" + server.database() +
                        "' AND TABLE_NAME = 't' AND COLUMN_NAME = '" + column + "'");
  }
  Rows all() { return server.rows("SELECT * FROM t ORDER BY 1"); }

  /// Sends the first part through a pipe, and the second only once the first is stored.
  int stream(const std::string& first, const std::string& second, std::string* errors = nullptr) {
    const auto process = start({"--input", "-"});
    process->write_stdin(first);
    EXPECT_TRUE(wait_until([&] { return !server.rows("SHOW TABLES LIKE 't'").empty() && !all().empty(); }));
    process->write_stdin(second);
    process->close_stdin();
    const int code = process->wait();
    if (errors != nullptr) *errors = process->err();
    return code;
  }

 private:
  int files_ = 0;
};

TEST_F(Inference, LooksAtAllTheFilesOfATable) {
  dir.write("in/1.csv", "id,sku,total,day,at,when\n1,12,,2026-01-31,2026-01-31,2026-01-31\n");
  dir.write("in/2.csv", "id,sku,total,day,at,when\n2,12E3,10.50,2026-02-01,2026-02-01T10:00:00,soon\n");
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(all(), (Rows{{"1", "12", "NULL", "2026-01-31", "2026-01-31 00:00:00", "2026-01-31"},
                         {"2", "12E3", "10.50", "2026-02-01", "2026-02-01 10:00:00", "soon"}}));
  EXPECT_THAT(type_of("total"), HasSubstr("decimal"));
  EXPECT_EQ(type_of("day"), "date");
}

TEST_F(Inference, LooksAheadInJsonThatComesThroughAPipe) {
  source["format"] = "json";
  ASSERT_THAT(starsink("run", {"--input", "-"},
                       R"({"id":1,"v":1.10,"total":20}
{"id":2,"v":"n/a","total":19.99,"day":null}
{"id":3,"day":"2026-01-31"}
)"),
              exits(0));
  EXPECT_EQ(all(),
            (Rows{{"1", "1.10", "20.00", "NULL"}, {"2", "n/a", "19.99", "NULL"}, {"3", "NULL", "NULL", "2026-01-31"}}));
}

TEST_F(Inference, DecimalCommasCountForAllColumnsOfAFile) {
  ASSERT_THAT(load("id;price;qty\n1;;1.200\n2;1.234,50;3\n"), exits(0));
  ASSERT_THAT(load("id\tprice\tqty\n3\t1.200\t\n4\t\t2,0\n"), exits(0));
  ASSERT_THAT(load("id,price,qty\n5,1.5,\"1,200\"\n"), exits(0));
  EXPECT_EQ(all(), (Rows{{"1", "NULL", "1200"},
                         {"2", "1234.50", "3"},
                         {"3", "1200.00", "NULL"},
                         {"4", "NULL", "2"},
                         {"5", "1.50", "1200"}}));

  EXPECT_THAT(load("id;price\n6;1.200\n"), exits(65, HasSubstr("source.decimal-separator")));
  source["decimal-separator"] = ".";
  ASSERT_THAT(load("id;price\n6;1.200\n"), exits(0));
  EXPECT_EQ(server.value("SELECT price FROM t WHERE id = 6"), "1.20");
}

TEST_F(Inference, ADecimalCommaAfterAnAssumedPointStopsAStream) {
  std::string errors;
  EXPECT_EQ(stream("id\tqty\tprice\n1\t1.200\t1\n", "2\t3\t19,99\n", &errors), 65);
  EXPECT_THAT(errors, AllOf(HasSubstr("'qty'"), HasSubstr("source.decimal-separator")));
}

TEST_F(Inference, AStreamWidensItsColumnsForLaterValues) {
  configure("append-only: true");
  std::string errors;
  ASSERT_EQ(stream("n,sku,version,total,day\n27,12,1.10,1.50,2026-01-31\n",
                   "48.5,12E3,1.2.3,2.125,2026-02-01 10:00:00\n", &errors),
            0)
      << errors;
  EXPECT_EQ(all(), (Rows{{"27.0", "12", "1.10", "1.500", "2026-01-31 00:00:00"},
                         {"48.5", "12E3", "1.2.3", "2.125", "2026-02-01 10:00:00"}}));
}

TEST_F(Inference, NumbersThatLostTheirSpellingNeverBecomeText) {
  source["format"] = "json";
  std::string errors;
  EXPECT_EQ(stream("{\"id\":1,\"v\":1.25}\n", "{\"id\":2,\"v\":1.5}\n{\"id\":3,\"v\":\"n/a\"}\n", &errors), 65);
  EXPECT_THAT(errors, AllOf(HasSubstr("stdin:3"), HasSubstr("column-types")));
  EXPECT_THAT(type_of("v"), HasSubstr("decimal"));
}

TEST_F(Inference, ALaterRunKnowsWhichTypesWereInferred) {
  ASSERT_THAT(load("id,n,sku,day\n1,9007199254740993,12,2026-01-31\n"), exits(0));
  ASSERT_THAT(load("id,n\n2,0.25\n"), exits(0));
  EXPECT_EQ(server.rows("SELECT n FROM t ORDER BY id"), (Rows{{"9007199254740993.00"}, {"0.25"}}));
  for (const char* text : {"id,n\n3,12E3\n", "id,n\n3,007\n", "id,day\n3,soon\n", "id,n\nA7,1\n"})
    EXPECT_THAT(load(text), exits(65, HasSubstr("column-types"))) << text;

  server.execute("DROP TABLE t");
  configure("primary-key: [id], column-types: {sku: 'VARCHAR(1048576)'}");
  ASSERT_THAT(load("id,sku\n1,12\n"), exits(0));
  ASSERT_THAT(load("id,sku\n3,12E3\n"), exits(0));
  EXPECT_EQ(all(), (Rows{{"1", "12"}, {"3", "12E3"}}));
}

TEST_F(Inference, ALaterRunMakesTextOfIntegersThatReadAsTheyWereWritten) {
  ASSERT_THAT(load("id,sku,qty,size\n1,12,3,4\n"), exits(0));
  ASSERT_THAT(load("id,qty,size\n2,1 200,5.0\n"), exits(0));
  ASSERT_THAT(load("id,sku\n3,12E3\n4,007\n"), exits(0));
  EXPECT_EQ(server.rows("SELECT sku FROM t ORDER BY id"), (Rows{{"12"}, {"NULL"}, {"12E3"}, {"007"}}));
  for (const char* text : {"id,qty\n5,2x6\n", "id,size\n5,3XL\n"})
    EXPECT_THAT(load(text), exits(65, HasSubstr("column-types"))) << text;
}

TEST_F(Inference, AWordAmongTheNumbersOfAnEarlierRunMayStandForNull) {
  ASSERT_THAT(load("id,n\n1,12\n"), exits(0));
  EXPECT_THAT(load("id,n\n2,n/a\n"), exits(65, HasSubstr("source.csv.null")));
  source["csv.null"] = "n/a";
  ASSERT_THAT(load("id,n\n2,n/a\n"), exits(0));
  EXPECT_EQ(all(), (Rows{{"1", "12"}, {"2", "NULL"}}));
}

TEST_F(Inference, AMistypedNameInColumnTypesIsPointedOut) {
  configure("primary-key: [id], column-types: {zipp: 'VARCHAR(5)'}");
  EXPECT_THAT(load("id,zip\n1,12345\n"), exits(0, HasSubstr("did you mean 'zip'")));
}

TEST_F(Inference, ASortColumnOfNumbersNeverBecomesText) {
  configure("append-only: true");
  ASSERT_THAT(load("n,v\n9,a\n10,b\n"), exits(0));
  EXPECT_THAT(load("n,v\nA7,c\n"), exits(65, AllOf(HasSubstr("sort"), HasSubstr("column-types"))));
  EXPECT_EQ(type_of("n"), "bigint");
}

TEST_F(Inference, AColumnRemembersItsDecimalCommas) {
  ASSERT_THAT(load("id\ttotal\tqty\n1\t1.200,50\t1.200\n"), exits(0));
  for (const char* text : {"id\ttotal\n2\t1.200\n", "id\tqty\n2\t1.200\n"})
    EXPECT_THAT(load(text), exits(65, HasSubstr("source.decimal-separator"))) << text;
  source["decimal-separator"] = ",";
  ASSERT_THAT(load("id\ttotal\tqty\n2\t1.200\t1.200\n"), exits(0));
  EXPECT_EQ(all(), (Rows{{"1", "1200.50", "1200"}, {"2", "1200.00", "1200"}}));
}

TEST_F(Inference, AColumnRemembersWhetherItsTimesHadAZone) {
  source["format"] = "json";
  ASSERT_THAT(load(R"({"id":1,"local":"2026-01-01 10:00:00","zoned":"2026-01-01T10:00:00+02:00","day":"2026-01-01"})"),
              exits(0));
  const std::string zoned_for_local = R"({"id":2,"local":"2026-01-01T10:00:00+02:00"})";
  const std::string local_for_zoned = R"({"id":3,"zoned":"2026-01-01 10:00:00"})";
  EXPECT_THAT(load(zoned_for_local), exits(65, AllOf(HasSubstr("has a time zone"), HasSubstr("column-types"))));
  EXPECT_THAT(load(local_for_zoned), exits(65, AllOf(HasSubstr("has no time zone"), HasSubstr("utc-datetime"))));
  EXPECT_THAT(load(R"({"id":4,"day":"2026-01-01T10:00:00Z"})"), exits(65, HasSubstr("has a time zone")));

  configure("primary-key: [id], column-types: {local: DATETIME}, source-types: {zoned: utc-datetime}");
  ASSERT_THAT(load(zoned_for_local + '\n' + local_for_zoned), exits(0));
  EXPECT_EQ(server.rows("SELECT `local`, zoned FROM t ORDER BY id"),
            (Rows{{"2026-01-01 10:00:00", "2026-01-01 08:00:00"},
                  {"2026-01-01 08:00:00", "NULL"},
                  {"NULL", "2026-01-01 10:00:00"}}));
}

TEST_F(Inference, ARowOfTotalsIsSkippedOnlyIfTheTableCannotHoldIt) {
  const std::string text = "id,total\n1,1.50\n2,2.25\nTotal,3.75\n";
  ASSERT_THAT(load(text), exits(0, HasSubstr("totals")));
  EXPECT_EQ(type_of("id"), "bigint");
  EXPECT_EQ(all(), (Rows{{"1", "1.50"}, {"2", "2.25"}}));

  server.execute("DROP TABLE t");
  configure("primary-key: [id], column-types: {id: 'VARCHAR(9)'}");
  ASSERT_THAT(load(text), exits(0));
  EXPECT_EQ(all(), (Rows{{"1", "1.50"}, {"2", "2.25"}, {"Total", "3.75"}}));
}

TEST_F(Inference, AnAmbiguousNumberIsReadByItsColumnHoweverLateThatShowsItsSeparator) {
  std::string text = "id\tprice\tqty\n0\t1.5\t1.200\n";
  for (int row = 0; row < 10'000; ++row) text += "1\t\t\n";
  configure("append-only: true");
  ASSERT_THAT(load(text + "2\t\t2,5\n"), exits(0));
  EXPECT_EQ(server.value("SELECT qty FROM t WHERE id = 0"), "1200.0");
}

TEST_F(Inference, AResumedFileIsReadByTheDecimalCommasOfItsLoadedRows) {
  server.create_table("t", "id INT NOT NULL, total DECIMAL(9,2)", "id");
  sink["sink.transaction.multi-table.enabled"] = "true";
  exactly_once();
  const std::string loaded = "id\ttotal\n1\t2,50\n";
  dir.write("in/a.csv", loaded);
  ASSERT_THAT(starsink("run"), exits(0));
  dir.write("in/a.csv", loaded + "2\t1.200\n");
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(all(), (Rows{{"1", "2.50"}, {"2", "1200.00"}}));
}

TEST_F(Inference, AKeylessTableKeepsTheOrderOfItsColumnsAndItsRowsOfNulls) {
  configure("append-only: true");
  ASSERT_THAT(load("lat,lon\n,\n1.5,2.5\n"), exits(0));
  EXPECT_EQ(all(), (Rows{{"NULL", "NULL"}, {"1.5", "2.5"}}));
}

class InferenceOnOldServer : public Inference {
 protected:
  InferenceOnOldServer() : Inference({.version = "4.0.9"}) {}
};

TEST_F(InferenceOnOldServer, AKeylessTableIsCreatedWhereAutomaticBucketsAreOff) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  configure("append-only: true");
  sink["sink.transaction.multi-table.enabled"] = "true";
  server.sandbox().inject("sql:fail,times=always,statement=bucket_size,text=Setting bucket size is not allowed");
  ASSERT_THAT(load("n\n1\n"), exits(0));
  EXPECT_EQ(all(), (Rows{{"1"}}));
}

TEST_F(Inference, AKeyedTableSkipsTheUnusedRowsOfASpreadsheet) {
  ASSERT_THAT(load("id,v\n,\n1,a\n,\n"), exits(0, HasSubstr("no values")));
  EXPECT_EQ(all(), (Rows{{"1", "a"}}));
}

TEST_F(Inference, ARowLikeTheHeaderIsSkippedOnlyIfTheTableCannotHoldIt) {
  const std::string text = "id,v\n1,a\nid,v\n";
  ASSERT_THAT(load(text), exits(0, HasSubstr("repeat")));
  EXPECT_EQ(all(), (Rows{{"1", "a"}}));

  server.execute("DROP TABLE t");
  server.create_table("t", "id VARCHAR(9) NOT NULL, v VARCHAR(9)", "id");
  EXPECT_THAT(load(text), exits(65, HasSubstr("source.csv.repeated-header")));
  source["csv.repeated-header"] = "keep";
  ASSERT_THAT(load(text), exits(0));
  EXPECT_EQ(all(), (Rows{{"1", "a"}, {"id", "v"}}));
}

TEST_F(Inference, AFolderHasAFileForEachTable) {
  source.erase("table");
  source["path"] = "in";
  tables = "tables: [{name: '" + server.database() + ".\\.*', append-only: true}]\n";
  sink["database"] = server.database();
  dir.write("in/t.csv", "id,v\n1,a\n");
  dir.write("in/public.u.csv", "name;total\nb;2,50\n");
  dir.write("in/.hidden", "not CSV \"");
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(all(), (Rows{{"1", "a"}}));
  EXPECT_EQ(server.rows("SELECT * FROM u"), (Rows{{"b", "2.50"}}));
}

TEST_F(Inference, DatedFilesAndSubfoldersAreNeitherMergedNorLost) {
  source.erase("table");
  source["path"] = "in";
  tables = "tables: [{name: '" + server.database() + ".\\.*', append-only: true}]\n";
  sink["database"] = server.database();
  dir.write("in/orders.2026.csv", "id,v\n1,a\n");
  dir.write("in/items.2026.csv", "id,v\n2,b\n");
  dir.write("in/notes/plan.txt", "no input");
  dir.write("in/late/users.csv", "id,v\n3,c\n");
  EXPECT_THAT(starsink("run"),
              exits(78, testing::AllOf(testing::HasSubstr("users.csv"), testing::HasSubstr("in/*/*.csv"))));
  source["path"] = "in/*.csv";
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(server.rows("SELECT * FROM orders_2026"), (Rows{{"1", "a"}}));
  EXPECT_EQ(server.rows("SELECT * FROM items_2026"), (Rows{{"2", "b"}}));
}

}  // namespace
}  // namespace starsink::test
