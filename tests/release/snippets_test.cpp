// Runs the C++ snippets of release 1.0.0's manual, each included as it was printed.

#include <gtest/gtest.h>
#include <starsink/sandbox.h>
#include <starsink/starsink.h>

#include <filesystem>
#include <iostream>
#include <optional>

#include "release/shop.h"

// The snippets stand outside namespace starsink, as they do in a user's program.
namespace {

using starsink::test::Rows;

class Release100Snippets : public starsink::test::ShopTest {
 protected:
  void TearDown() override { std::filesystem::current_path(original_directory_); }

  std::filesystem::path original_directory_ = std::filesystem::current_path();
};

TEST_F(Release100Snippets, TheReadmeCommitsTwoTablesTogether) {
  server_.execute("CREATE DATABASE bank");
  create_orders_and_items("bank");
  std::filesystem::current_path(std::filesystem::path(multi_table_pipeline()).parent_path());
#include "1.0.0/snippets/readme.inc"
  EXPECT_EQ(server_.rows("SELECT * FROM bank.orders"), (Rows{{"1", "9.5"}}));
  EXPECT_EQ(server_.rows("SELECT * FROM bank.items"), (Rows{{"7", "1"}}));
  EXPECT_EQ(server_.sandbox().stats().labels_committed, 1U);
}

TEST_F(Release100Snippets, OpeningLogsInWithTheCallbacksPassword) {
  create_orders_and_items("shop");
  server_.sandbox().configure([](starsink::sandbox::Options& options) {
    options.username = "etl";
    options.password = "from your secret store";
  });
#include "1.0.0/snippets/library-opening-1.inc"
  config.jdbc_url = server_.sandbox().jdbc_url();
  config.load_urls = {server_.sandbox().load_url()};
#include "1.0.0/snippets/library-opening-2.inc"
  sink.writer(0).upsert(sink.writer(0).table("shop", "orders"), R"({"id":1,"total":2})");
  sink.close();
  EXPECT_EQ(server_.rows("SELECT * FROM shop.orders"), (Rows{{"1", "2"}}));
}

TEST_F(Release100Snippets, WritingIsVisibleAfterFlush) {
  create_orders_and_items("shop");
  server_.execute("INSERT INTO shop.items VALUES (7, 1), (8, 1)");
  auto sink = starsink::Sink::open(starsink::Config::load(multi_table_pipeline()));
  auto& writer = sink.writer(0);
#include "1.0.0/snippets/library-writing.inc"
  EXPECT_EQ(server_.rows("SELECT * FROM shop.orders"), (Rows{{"1", "0"}}));
  EXPECT_EQ(server_.rows("SELECT * FROM shop.items"), (Rows{{"8", "1"}}));
  sink.close();
}

TEST_F(Release100Snippets, ResumingContinuesAfterTheStoredPosition) {
  create_orders_and_items("shop");
  const auto config = starsink::Config::load(exactly_once_pipeline());
  for (uint64_t run = 1; run <= 2; ++run) {
    auto sink = starsink::Sink::open(config);
    auto& writer = sink.writer(0);
    testing::internal::CaptureStderr();
#include "1.0.0/snippets/library-resuming.inc"
    sink.close();
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "committed\n");
    EXPECT_EQ(next, run);
    EXPECT_EQ(starsink::read_progress(config).at(0).position, (starsink::Position{run, "any note"}));
  }
  EXPECT_EQ(server_.rows("SELECT * FROM shop.orders"), (Rows{{"2", "NULL"}}));
}

TEST_F(Release100Snippets, ARowFillsTheColumnThatWasJustAdded) {
  create_orders_and_items("shop");
  auto sink = starsink::Sink::open(starsink::Config::load(multi_table_pipeline()));
  auto& writer = sink.writer(0);
#include "1.0.0/snippets/library-schema-changes.inc"
  sink.close();
  EXPECT_EQ(server_.rows("SELECT id, note FROM shop.orders"), (Rows{{"3", "gift"}}));
}

TEST_F(Release100Snippets, TheSandboxLosesOneReply) {
#include "1.0.0/snippets/sandbox.inc"
  EXPECT_EQ(total, std::nullopt);

  starsink::Config config;
  config.set("jdbc-url", server.jdbc_url()).set("load-url", server.load_url()).set("username", "root");
  auto sink = starsink::Sink::open(config);
  sink.writer(0).upsert(sink.writer(0).table("shop", "orders"), R"({"id":1,"total":9.5})");
  sink.close();
  EXPECT_EQ(server.query("SELECT SUM(total) FROM shop.orders").rows[0][0], "9.50");
  EXPECT_EQ(server.stats().faults_injected, 1U);
}

}  // namespace
