// A unit test of your own code against the sandbox, with no cluster and no pipeline file.

#include <gtest/gtest.h>
#include <starsink/sandbox.h>
#include <starsink/starsink.h>

#include <vector>

namespace {

/// The code under test.
void record_visit(starsink::Writer& writer, int page) {
  const starsink::Table visits = writer.table("web", "visits");
  const std::vector<starsink::Cell> row = {{visits.schema().find("page").value(), starsink::Value::integer(page)}};
  writer.upsert(visits, row);
}

TEST(RecordVisit, StoresOneRowThoughTheCommitsReplyIsLost) {
  starsink::sandbox::Sandbox server;
  server.query(
      "CREATE DATABASE web; CREATE TABLE web.visits (page INT) DUPLICATE KEY (page) DISTRIBUTED BY HASH (page)");
  server.inject("commit:lose-reply");

  starsink::Config config;
  config.set("jdbc-url", server.jdbc_url()).set("load-url", server.load_url()).set("username", "root");
  auto sink = starsink::Sink::open(config);
  record_visit(sink.writer(0), 7);
  sink.close();

  EXPECT_EQ(server.query("SELECT COUNT(*) FROM web.visits WHERE page = 7").rows.at(0).at(0), "1");
}

}  // namespace
