// A message names the cause, and the remedy that it gives works.

#include "cli/file_fixture.h"

namespace starsink::test {
namespace {

class Remedies : public CliTest {
 protected:
  void set_table(const std::string& entry) {
    tables = fmt::format("tables: [{{name: {}.t, {}}}]\n", server.database(), entry);
  }
  void write_row(const std::string& fields, const std::string& members = "") {
    dir.write("input.ndjson", fmt::format("{{\"table\":\"public.t\",\"row\":{{{}}}{}}}\n", fields, members));
  }
};

TEST_F(Remedies, MongoDbsDocumentsNeedATransform) {
  source["format"] = "debezium-json";
  source["table"] = "public.t";
  set_table("primary-key: [_id]");
  pipeline["dead-letter"] = "dead.ndjson";
  dir.write("input.ndjson", R"({"before":null,"after":"{\"_id\": \"a\"}","op":"c",)"
                            R"("source":{"connector":"mongodb","db":"public","collection":"t"}})");
  EXPECT_THAT(starsink("run"), exits(78, AllOf(HasSubstr("MongoDB"), HasSubstr("ExtractNewDocumentState"))));
  dir.write("input.ndjson", R"({"_id":"a","n":12})");
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(server.rows("SELECT _id, n FROM t"), (Rows{{"a", "12"}}));
}

TEST_F(Remedies, AValueThatNoColumnHoldsGetsNoAdviceToWiden) {
  server.create_table("t", "id INT NOT NULL, s VARCHAR(1048576), d DOUBLE", "id");
  write_row(R"("id":1,"d":1e400)");
  EXPECT_THAT(starsink("run"), exits(65, Not(HasSubstr("widen"))));
  write_row(fmt::format(R"("id":1,"s":"{}")", std::string(1'048'577, 'x')));
  EXPECT_THAT(starsink("run"),
              exits(65, AllOf(HasSubstr("the most that"), HasSubstr("exclude-columns"), Not(HasSubstr("widen")))));
  set_table("exclude-columns: [s]");
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(server.value("SELECT COUNT(*) FROM t"), "1");
}

TEST_F(Remedies, ABitmapOrHllColumnNeedsALoadExpression) {
  server.create_table("t", "id INT NOT NULL, b BITMAP NULL, h HLL NULL", "id");
  write_row(R"("id":1,"b":5,"h":"ann")");
  sink["sink.properties.columns"] = "id,b=to_bitmap(b)";
  EXPECT_THAT(starsink("run"), exits(78, HasSubstr("load-expressions")));
  sink.erase("sink.properties.columns");
  for (const char* command : {"check", "run"}) EXPECT_THAT(starsink(command), exits(78, HasSubstr("'h: hll_hash(h)'")));
  set_table("load-expressions: {h: hll_hash(h)}");
  for (const char* command : {"check", "run"})
    EXPECT_THAT(starsink(command), exits(65, AllOf(HasSubstr("column b"), HasSubstr("to_bitmap(c)"))));
  set_table("load-expressions: {h: hll_hash(h), b: to_bitmap(b)}");
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(server.rows("SELECT bitmap_to_string(b), hll_cardinality(h) FROM t"), (Rows{{"5", "1"}}));
}

TEST_F(Remedies, AFileWithAnotherTablesHeaderIsNamedWhereverItStands) {
  server.create_table("t", "id INT NOT NULL, n INT", "id");
  source = {{"format", "csv"}, {"path", "p-*.csv"}, {"table", "public.t"}};
  dir.write("p-2.csv", "id,n\n1,1\n");
  for (const std::string name : {"p-1.csv", "p-3.csv"}) {
    dir.write(name, "sku,price\na,2\n");
    EXPECT_THAT(starsink("run"),
                exits(78, AllOf(HasSubstr(name + ":"), HasSubstr("(sku, price)"), HasSubstr("(id, n)"))));
    std::filesystem::remove(dir.path(name));
  }
  EXPECT_THAT(starsink("run"), exits(0));
}

TEST_F(Remedies, ASourceKeyThatIsTooLongHasTwoWaysOut) {
  source["format"] = "wal2json";
  const auto change = [](const char* action, char letter, int id) {
    const std::string url = fmt::format(R"({{"name":"url","type":"text","value":"{}"}})", std::string(200, letter));
    const std::string row = fmt::format(R"([{},{{"name":"id","type":"integer","value":{}}}])", url, id);
    return fmt::format(R"({{"action":"{}","schema":"public","table":"t","pk":[{{"name":"url","type":"text"}}],)"
                       R"("{}":{}}})"
                       "\n",
                       action, *action == 'D' ? "identity" : "columns", row);
  };
  const auto write = [&](const std::string& changes) {
    dir.write("input.ndjson", "{\"action\":\"B\"}\n" + changes + "{\"action\":\"C\"}\n");
  };
  write(change("I", 'a', 1) + change("I", 'b', 2) + change("U", 'b', 3));
  EXPECT_THAT(starsink("run"),
              exits(65, AllOf(HasSubstr("allows 128"), HasSubstr("primary-key"), HasSubstr("UNIQUE KEY"))));

  server.execute("DROP TABLE t");
  server.execute(
      "CREATE TABLE t (url VARCHAR(1000) NOT NULL, id INT) UNIQUE KEY (url) DISTRIBUTED BY HASH (url) "
      "PROPERTIES ('replication_num' = '1')");
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(server.rows("SELECT id FROM t ORDER BY id"), (Rows{{"1"}, {"3"}}));

  server.execute("DROP TABLE t");
  set_table("primary-key: [id]");
  write(change("I", 'a', 1) + change("I", 'b', 2) + change("D", 'a', 1));
  EXPECT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(server.rows("SELECT id FROM t"), Rows{{"2"}});
}

TEST_F(Remedies, ATableThatStarsinkMadeGetsNoWordAboutFlinksTimeZone) {
  source["format"] = "wal2json";
  for (const int id : {1, 2}) {
    dir.write("input.ndjson",
              fmt::format("{{\"action\":\"B\"}}\n"
                          R"({{"action":"I","schema":"public","table":"t","pk":[{{"name":"id","type":"integer"}}],)"
                          R"("columns":[{{"name":"id","type":"integer","value":{}}},)"
                          R"({{"name":"at","type":"timestamp with time zone","value":"2026-01-01 00:00:00+00"}}]}})"
                          "\n{{\"action\":\"C\"}}\n",
                          id));
    EXPECT_THAT(starsink("run"), exits(0, AllOf(Not(HasSubstr("Flink")), Not(HasSubstr("warning")))));
  }
  EXPECT_EQ(server.value("SELECT COUNT(*) FROM t"), "2");
}

}  // namespace
}  // namespace starsink::test
