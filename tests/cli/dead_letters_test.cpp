#include <csignal>
#include <string>

#include "base/text.h"
#include "cli/fixture.h"

namespace starsink::test {
namespace {

using testing::HasSubstr;

class FeedingBack : public CliTest {
 protected:
  FeedingBack() {
    create_log();
    pipeline["name"] = "job";
    pipeline["dead-letter"] = "dead.ndjson";
  }

  /// Writes a copy of the dead-letter file in which `wrong` is replaced, and returns its path.
  std::string mended(const std::string& wrong, const std::string& right) {
    std::string letters = read_file(dir.path("dead.ndjson"));
    replace_all(letters, wrong, right);
    return dir.write("mended.ndjson", letters);
  }

  const std::string bad_row = "{\"table\":\"public.log\",\"row\":{\"id\":\"two\"}}\n";
};

TEST_F(FeedingBack, RecognisesACompressedFile) {
  dir.write("input.ndjson", bad_row);
  ASSERT_THAT(starsink("run"), exits(0));
  const std::string path = mended("\"two\"", "2");
  ASSERT_THAT(run_process({"/usr/bin/env", "gzip", path}), exits(0));
  source["format"] = "wal2json";
  EXPECT_THAT(starsink("run", {"--input", path + ".gz"}), exits(0));
  EXPECT_EQ(logged(), "2");
}

TEST_F(FeedingBack, ARowThatIsAlsoMendedInTheInputIsStoredOnce) {
  const auto input = [&](const std::string& last) { dir.write("input.ndjson", log_rows(1, 1) + last); };
  const std::string good_row = "{\"table\":\"public.log\",\"row\":{\"id\":2}}\n";
  for (const bool feeds_first : {true, false}) {
    input(bad_row);
    ASSERT_THAT(starsink("run"), exits(0));
    const Words feeding{"--input", mended("\"two\"", feeds_first ? "2" : "\"2\"")};
    input(good_row + good_row);
    EXPECT_THAT(starsink("run", feeds_first ? feeding : Words()), exits(0));
    EXPECT_THAT(starsink("run", feeds_first ? Words() : feeding), exits(0));
    EXPECT_THAT(starsink("run"), exits(0));
    EXPECT_EQ(logged(), "1-2 2");

    server.rows("TRUNCATE TABLE log");
    EXPECT_THAT(starsink("run"), exits(0));
    EXPECT_EQ(logged(), "1-2 2") << "an emptied table lacks the row that was fed back";
    server.rows("TRUNCATE TABLE log");
  }
}

TEST_F(FeedingBack, ARerunWritesNoSecondLetterForRowsThatItReadsOtherwise) {
  server.create_table("keyed", "id INT NOT NULL, n INT, note STRING", "id");
  dir.write("input.ndjson", R"({"table":"public.keyed","row":{"id":1,"n":"x","note":5}})");
  ASSERT_THAT(starsink("run"), exits(0));
  const std::string letters = read_file(dir.path("dead.ndjson"));
  server.rows("DROP TABLE keyed");
  server.create_table("keyed", "id INT NOT NULL, n INT, note INT", "id");
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(read_file(dir.path("dead.ndjson")), letters);
}

TEST_F(FeedingBack, GoesOnIfTheMetricsAddressIsTaken) {
  dir.write("input.ndjson", bad_row);
  ASSERT_THAT(starsink("run"), exits(0));
  const std::string url = server.sink_options().at("load-url");
  pipeline["metrics.listen"] = url.substr(url.rfind('/') + 1);
  EXPECT_THAT(starsink("run"), exits(78, HasSubstr("metrics.listen")));
  EXPECT_THAT(starsink("run", {"--input", mended("\"two\"", "2")}), exits(0, HasSubstr("serves no metrics")));
  EXPECT_EQ(logged(), "2");
}

TEST_F(FeedingBack, ALetterIsNotOvertakenByItsOwnRowsInARunThatWasKilled) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.create_table("keyed", "id INT NOT NULL, note STRING", "id");
  server.sandbox().inject("reject-rows,text=poison");
  sink.erase(kMultiTable);
  dir.write("input.ndjson", R"({"table":"public.keyed","row":{"id":1,"note":"poison"}})");
  ASSERT_THAT(starsink("run"), exits(0));

  server.sandbox().inject("begin:hold,table=keyed");
  const auto killed = start();
  ASSERT_TRUE(wait_until([&] { return server.sandbox().stats().held_requests == 1; }));
  killed->signal(SIGKILL);
  killed->wait();
  server.sandbox().release();
  ASSERT_THAT(starsink("run"), exits(0));

  EXPECT_THAT(starsink("run", {"--input", mended("poison", "fine")}), exits(0));
  EXPECT_EQ(server.rows("SELECT note FROM keyed"), Rows{{"fine"}});
}

TEST_F(FeedingBack, ARerunNeitherStoresHalfOfALetterNorLetsItBeFedTwice) {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  server.create_table("keyed", "id INT NOT NULL", "id");
  server.sandbox().inject("reject-rows,text=poison");
  source["transactions"] = "marked";
  dir.write("input.ndjson", R"({"table":"public.keyed","row":{"id":1}}
{"table":"public.log","row":{"id":1,"note":"poison"},"txn_end":true}
{"table":"public.log","row":{"id":2},"txn_end":true}
)");
  ASSERT_THAT(starsink("run"), exits(0));
  const std::string letters = read_file(dir.path("dead.ndjson"));
  ASSERT_THAT(starsink("run"), exits(0));
  EXPECT_EQ(read_file(dir.path("dead.ndjson")), letters);
  EXPECT_EQ(server.value("SELECT COUNT(*) FROM keyed"), "0");

  ASSERT_THAT(starsink("run", {"--input", mended("poison", "fine")}), exits(0));
  ASSERT_THAT(starsink("run"), exits(0));
  ASSERT_THAT(starsink("run", {"--input", mended("poison", "finer")}), exits(0));
  EXPECT_EQ(server.value("SELECT COUNT(*) FROM keyed"), "1");
  EXPECT_EQ(logged(), "1-2");
}

}  // namespace
}  // namespace starsink::test
