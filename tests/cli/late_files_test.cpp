// A wal2json transaction below the stored LSN is skipped only if it may be a repeat.

#include "cli/file_fixture.h"

namespace starsink::test {
namespace {

/// A transaction that inserts or updates row 1 of the keyed table `item`.
std::string item_at(int lsn, const char* action, int price) {
  return fmt::format(R"({{"action":"B","lsn":"0/{0:X}"}})"
                     "\n"
                     R"({{"action":"{1}","schema":"public","table":"item","pk":[{{"name":"id","type":"bigint"}}],)"
                     R"("columns":[{{"name":"id","type":"bigint","value":1}},)"
                     R"({{"name":"price","type":"bigint","value":{2}}}]}})"
                     "\n"
                     R"({{"action":"C","lsn":"0/{0:X}"}})"
                     "\n",
                     lsn, action, price);
}

/// A transaction that inserts a row into the keyless table `note`.
std::string note_at(int lsn, const std::string& more_columns) {
  return fmt::format(R"({{"action":"B","lsn":"0/{0:X}"}})"
                     "\n"
                     R"({{"action":"I","schema":"public","table":"note","pk":[],)"
                     R"("columns":[{{"name":"id","type":"bigint","value":{0}}}{1}]}})"
                     "\n"
                     R"({{"action":"C","lsn":"0/{0:X}"}})"
                     "\n",
                     lsn, more_columns);
}

class LateFiles : public FileTest {
 protected:
  LateFiles() {
    source["format"] = "wal2json";
    source["path"] = "part-*";
  }

  void expect_run(const std::string& ids, const Words& options = {}) {
    EXPECT_THAT(starsink("run", options), exits(0));
    EXPECT_EQ(logged(), ids);
  }
};

TEST_P(LateFiles, AKeylessTableGetsTheirRowsOnce) {
  dir.write("part-1", wal(0x10, {1}) + wal(0x20, {2}));
  dir.write("part-4", wal(0x60, {6}) + wal(0x70, {7}));
  expect_run("1-2 6-7");
  // pg_recvlogical repeats transactions at both of its ends.
  expect_run("1-2 4-7", {"--input", dir.write("part-3", wal(0x40, {4}) + wal(0x50, {5}) + wal(0x60, {6}))});
  dir.write("part-2", wal(0x20, {2}) + wal(0x30, {3}));
  expect_run("1-7");
  dir.write("part-0", wal(0x8, {0}));
  dir.append("part-4", wal(0x80, {8}));
  expect_run("0-8");
  expect_run("0-8");

  server.execute("TRUNCATE TABLE log");
  ASSERT_THAT(starsink("reset", {"--partition", "wal2json", "--yes"}), exits(0));
  EXPECT_THAT(starsink("status").out, HasSubstr("no stored positions"));
  expect_run("0-8");
}

TEST_P(LateFiles, AFollowerLoadsThemToo) {
  source["follow"] = "true";
  dir.write("part-1", wal(0x10, {1}));
  dir.write("part-3", wal(0x30, {3}));
  for (const int last : {4, 5}) {
    const auto process = start();
    if (last == 4) {
      ASSERT_TRUE(becomes_logged("1 3")) << process->err();
      dir.write("part-2", wal(0x20, {2}));
      ASSERT_TRUE(becomes_logged("1-3")) << process->err();
    }
    dir.append("part-3", wal(last * 0x10, {last}));
    ASSERT_TRUE(becomes_logged(fmt::format("1-{}", last))) << process->err();
    stop(*process);
  }
}

TEST_P(LateFiles, TheyNeverUndoALaterChange) {
  dir.write("part-1", wal(0x10, {1}) + item_at(0x20, "I", 100));
  dir.write("part-3", item_at(0x50, "U", 300) + wal(0x60, {3}));
  expect_run("1 3");
  const Words alone{"--input", dir.write("part-2", item_at(0x30, "U", 200) + wal(0x40, {2}))};
  EXPECT_THAT(starsink("run", alone), exits(65, HasSubstr("later changes to public.item")));
  EXPECT_EQ(server.value("SELECT price FROM item"), "300");
  if (is_exactly_once()) {
    EXPECT_THAT(starsink("run"), exits(65, HasSubstr("empty the target tables")));
    for (const char* table : {"log", "item"}) server.execute(fmt::format("TRUNCATE TABLE {}", table));
    ASSERT_THAT(starsink("reset", {"--yes"}), exits(0));
  }
  expect_run("1-3");
  EXPECT_EQ(server.value("SELECT price FROM item"), "300");
}

TEST_P(LateFiles, TheyDropNoColumnThatLaterOnesHaveFilled) {
  const std::string body = R"(,{"name":"body","type":"text","value":"kept"})";
  dir.write("part-1", note_at(10, body));
  dir.write("part-3", note_at(40, body));
  ASSERT_THAT(starsink("run"), exits(0));
  dir.write("part-2", note_at(20, body) + note_at(30, ""));
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(server.value("SELECT COUNT(*) FROM note"), "4");
  EXPECT_EQ(server.value("SELECT body FROM note WHERE id = 40"), "kept");

  dir.write("part-0", note_at(2, body) + note_at(3, ""));
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(server.value("SELECT COUNT(body) FROM note"), "4");
}

TEST_P(LateFiles, OneFromBeforeTheFirstMayShowARename) {
  dir.write("part-2", note_at(20, R"(,{"name":"body","type":"text","value":"new"})"));
  ASSERT_THAT(starsink("run"), exits(0));
  dir.write("part-1", note_at(10, R"(,{"name":"words","type":"text","value":"old"})"));
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("renamed-columns: {words: body}")));
}

TEST_P(LateFiles, TheirRowsDoNotOutliveALaterTruncate) {
  pipeline["schema.change.behavior"] = "evolve";
  dir.write("part-1", wal(0x10, {1}));
  dir.write("part-3", R"({"action":"B","lsn":"0/30"})"
                      "\n"
                      R"({"action":"T","schema":"public","table":"log"})"
                      "\n"
                      R"({"action":"C","lsn":"0/30"})"
                      "\n" +
                          wal(0x40, {4}));
  expect_run("4");
  dir.write("part-2", wal(0x20, {2}));
  EXPECT_THAT(starsink("run"), exits(65, HasSubstr("later changes to public.log")));
  EXPECT_EQ(logged(), "4");
}

TEST_P(LateFiles, AnotherDatabaseWithinTheLoadedLsnsIsNoRepeat) {
  std::string stream;
  for (int id = 1; id <= 3000; ++id) stream += wal(id * 0x10, {id});
  dir.write("part-1", stream);
  expect_run("1-3000");
  for (const int id : {20, 2990})
    expect_run("1-3000", {"--input", dir.write("repeat", wal(id * 0x10, {id}) + wal((id + 1) * 0x10, {id + 1}))});

  const auto refused = exits(65, HasSubstr("pipeline.name of its own"));
  EXPECT_THAT(starsink("run", {"--input", dir.write("other", wal(0x118, {0}) + wal(0x518, {0}))}), refused);
  const Words other{"--input", dir.write("other", wal(2990 * 0x10 + 8, {3001}))};
  for (int round = 0; round < 2; ++round) EXPECT_THAT(starsink("run", other), refused);
  pipeline["name"] = "other";
  expect_run("1-3001", other);
}

INSTANTIATE_TEST_SUITE_P(In, LateFiles, all_modes(), mode_name);

}  // namespace
}  // namespace starsink::test
