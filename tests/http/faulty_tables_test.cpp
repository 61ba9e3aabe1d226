// Trouble with one table refuses the requests that write to it, and no others.

#include <fmt/format.h>

#include <csignal>

#include "base/text.h"
#include "http/sidecar.h"

namespace starsink::test {
namespace {

auto not_stored_for_now(const char* reason) { return AllOf(Says(503, reason), Says(503, "not-stored")); }

class FaultyTables : public SidecarTest, public testing::WithParamInterface<const char*> {
 protected:
  void SetUp() override {
    STARSINK_SKIP_ON_REAL_CLUSTER();
    SidecarTest::SetUp();
    sink_["sink.semantic"] = GetParam();
  }
  static Headers numbered(const std::string& name, int position) {
    return {{"Starsink-Partition", name}, {"Starsink-Position", std::to_string(position)}};
  }
  static std::string row_of(std::string_view table, std::string_view row) {
    return fmt::format(R"({{"table":"test.{}","op":"upsert","row":{}}})"
                       "\n",
                       table, row);
  }
  /// The answers to requests that share one batch, apart from the first, which is for `orders` and holds the others up.
  std::vector<int> statuses_in_one_batch(Sidecar& sidecar, const std::vector<std::string>& bodies) {
    hold_commit();
    Client first = sidecar.begin_post(event("orders", 0));
    EXPECT_TRUE(await_held());
    std::vector<Client> clients;
    for (const std::string& body : bodies) clients.push_back(sidecar.begin_post(body));
    EXPECT_TRUE(sidecar.await_waiting(static_cast<int>(bodies.size()) + 1));
    box().release();
    EXPECT_THAT(first.read(), Is(200));
    std::vector<int> statuses;
    for (Client& client : clients) statuses.push_back(client.read().status);
    return statuses;
  }
};

INSTANTIATE_TEST_SUITE_P(Semantics, FaultyTables, testing::Values("at-least-once", "exactly-once"),
                         [](const auto& semantic) { return semantic.index == 0 ? "AtLeastOnce" : "ExactlyOnce"; });

TEST_P(FaultyTables, ADroppedOneRefusesOnlyItsRequestsAndServesAgainWhenItIsBack) {
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(event("orders", 1) + event("log", 1), numbered("a", 1)), Is(200));
  server_->execute("DROP TABLE log");
  EXPECT_EQ(statuses_in_one_batch(sidecar, {event("log", 2), event("orders", 3), event("orders", 4) + event("log", 4)}),
            (std::vector{400, 200, 400}));
  EXPECT_THAT(sidecar.post(event("log", 5), numbered("a", 2)),
              AllOf(Says(400, "does not exist"), Says(400, "not-stored")));

  server_->create_table("log", "id INT, note VARCHAR(9), more INT");
  EXPECT_THAT(sidecar.post(event("log", 6)), Is(200));
  EXPECT_THAT(sidecar.post(event("log", 5), numbered("a", 2)), Is(200));
  EXPECT_EQ(ids("orders"), "0 1 3");
  EXPECT_EQ(ids("log"), "5 6");
  EXPECT_EQ(sidecar.terminate(), 0);
}

TEST_P(FaultyTables, ADroppedOneIsMadeAnewWhereAMissingOneWouldBe) {
  source_["format"] = "canal-json";
  const auto insert = [](int id) {
    return fmt::format(R"({{"database":"test","table":"t","type":"INSERT","pkNames":["id"],"mysqlType":{{"id":"int"}},)"
                       R"("data":[{{"id":"{}"}}]}})",
                       id);
  };
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(insert(1)), Is(200));
  server_->execute("DROP TABLE t");
  EXPECT_THAT(sidecar.post(insert(2)), Says(400, "test.t is gone"));
  EXPECT_THAT(sidecar.post(insert(2)), Is(200));
  EXPECT_EQ(ids("t"), "2");
}

TEST_P(FaultyTables, AnotherKeyIsFollowedAfterOneRefusal) {
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(event("log", 1)), Is(200));
  server_->execute("DROP TABLE log");
  server_->create_table("log", "id INT NOT NULL, note VARCHAR(9)", "id");
  EXPECT_THAT(sidecar.post(event("log", 2)), not_stored_for_now("altered from outside"));
  EXPECT_THAT(sidecar.post(event("log", 2) + event("log", 2)), Is(200));
  EXPECT_EQ(ids("log"), "2");
}

TEST_P(FaultyTables, ARevokedGrantRefusesAnyNumberOfRequests) {
  sink_["sink.buffer-flush.interval-ms"] = "1";
  Sidecar sidecar = start();
  box().inject("route:fail,table=log,times=always,text=Access denied; you need INSERT");
  for (int id = 0; id < 20; ++id)
    ASSERT_THAT(sidecar.post(event("log", id)), not_stored_for_now("grant the account INSERT"));
  box().clear_faults();
  box().inject("route:unauthorized,table=log");
  EXPECT_THAT(sidecar.post(event("log", 1)), not_stored_for_now("grants"));
  EXPECT_THAT(sidecar.post(event("log", 7) + event("orders", 7)), Is(200));
  EXPECT_EQ(ids("log"), "7");
  EXPECT_EQ(sidecar.terminate(), 0);
}

TEST_P(FaultyTables, AFaultThatOnlySomeRowsBringOutSparesTheTablesOtherRequests) {
  server_->create_table("t", "id INT NOT NULL, n INT", "id");
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(event("orders", 1) + row_of("t", R"({"id":1,"n":1})")), Is(200));
  box().inject("commit:fail,table=t,times=3,text=automatic create partition failed");
  EXPECT_THAT(sidecar.post(event("orders", 2) + row_of("t", R"({"id":2})")), not_stored_for_now("create them ahead"));
  // The batch fails, and then its first half.
  EXPECT_THAT(statuses_in_one_batch(sidecar, {row_of("t", R"({"id":3})"), row_of("t", R"({"id":4})")}),
              testing::UnorderedElementsAre(503, 200));
  EXPECT_THAT(ids("t"), testing::AnyOf("1 3", "1 4"));
  EXPECT_EQ(ids("orders"), "0 1");
}

TEST_P(FaultyTables, ATruncateOfADroppedOneEmptiesNoOther) {
  pipeline_["schema.change.behavior"] = "evolve";
  const auto truncate = [](std::string_view table) {
    return fmt::format(R"({{"table":"test.{}","op":"truncate"}})"
                       "\n",
                       table);
  };
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(event("orders", 1) + event("log", 1)), Is(200));
  server_->execute("DROP TABLE log");
  EXPECT_THAT(sidecar.post(truncate("orders") + truncate("log")), Says(400, "test.log"));
  box().configure([](sandbox::Options& options) { options.allow_ddl = false; });
  EXPECT_THAT(sidecar.post(truncate("orders") + event("orders", 2)), not_stored_for_now("denied"));
  EXPECT_THAT(sidecar.post(event("orders", 3)), Is(200));
  EXPECT_EQ(ids("orders"), "1 3");
}

TEST_P(FaultyTables, ARefusedAlterRefusesOnlyItsRequest) {
  pipeline_["schema.change.behavior"] = "evolve";
  Sidecar sidecar = start();
  const std::string wider = row_of("orders", R"({"id":2,"z":5})");
  EXPECT_THAT(sidecar.post(event("orders", 1)), Is(200));
  box().inject("sql:fail,statement=ADD COLUMN,times=always,text=Can not add it");
  EXPECT_THAT(sidecar.post(wider), Says(400, "Can not add it"));
  box().clear_faults();
  box().configure([](sandbox::Options& options) { options.allow_ddl = false; });
  EXPECT_THAT(sidecar.post(wider), Says(403, "denied"));
  EXPECT_THAT(sidecar.post(event("orders", 3)), Is(200));
  box().configure([](sandbox::Options& options) { options.allow_ddl = true; });
  EXPECT_THAT(sidecar.post(wider), Is(200));
  EXPECT_EQ(server_->rows("SELECT id, z FROM orders ORDER BY id"), (Rows{{"1", "NULL"}, {"2", "5"}, {"3", "NULL"}}));
}

/// A client may drop a request that gets a 4xx, so a good one gets none for the server's or the job's faults.
class JobFaults : public FaultyTables {
 protected:
  void SetUp() override {
    STARSINK_SKIP_ON_REAL_CLUSTER();
    SidecarTest::SetUp();  // NOLINT(bugprone-parent-virtual-call): these tests have no parameter to read.
    pipeline_["schema.change.behavior"] = "evolve";
  }
  const std::string wider_ = row_of("orders", R"({"id":2,"z":5})");
};

TEST_F(JobFaults, ARefusedLookUp) {
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(event("orders", 1)), Is(200));
  for (const char* words : {"Getting analyzing error", "Access denied"}) {
    box().inject(fmt::format("sql:fail,times=always,statement=SELECT,text={}", words));
    EXPECT_THAT(sidecar.post(event("log", 2)), not_stored_for_now(words));
    box().clear_faults();
  }
  EXPECT_THAT(sidecar.post(event("log", 2)), Is(200));
  EXPECT_EQ(ids("orders"), "1");
  EXPECT_EQ(ids("log"), "2");
}

TEST_F(JobFaults, ATlsFailureOrARefusedLoginOfTheConnectionThatChecksAChange) {
  make_certificate("server");
  make_certificate("stranger");
  open_server({.tls_certificate_file = files_.path("server.pem"), .tls_key_file = files_.path("server.key")});
  sink_["jdbc-url"] = box().jdbc_url() + "?useSSL=true";
  sink_["load-url"] = fmt::format("https://127.0.0.1:{}", box().http_port());
  sink_["sink.tls.ca-file"] = "server.pem";
  Sidecar sidecar = start();
  const auto trust = [&](const char* file) {
    sink_["sink.tls.ca-file"] = file;
    command();
    const size_t before = sidecar.err().size();
    sidecar.signal(SIGHUP);
    return wait_until([&] { return contains(sidecar.err().substr(before), "SIGHUP: reloaded"); });
  };
  EXPECT_THAT(sidecar.post(event("orders", 1)), Is(200));
  ASSERT_TRUE(trust("stranger.pem"));
  EXPECT_THAT(sidecar.post(wider_), not_stored_for_now("TLS"));
  ASSERT_TRUE(trust("server.pem"));
  box().configure([](sandbox::Options& options) { options.password = "another"; });
  EXPECT_THAT(sidecar.post(wider_), not_stored_for_now("refused user"));
  box().configure([](sandbox::Options& options) { options.password = ""; });
  EXPECT_THAT(sidecar.post(wider_), Is(200));
  EXPECT_EQ(ids("orders"), "1 2");
}

TEST_F(JobFaults, AChangeThatTheSettingsForbid) {
  sink_["sink.ddl.enabled"] = "false";
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(wider_), not_stored_for_now("sink.ddl.enabled"));
  server_->execute("ALTER TABLE orders ADD COLUMN z INT");
  EXPECT_THAT(sidecar.post(wider_), Is(200));
}

TEST_F(JobFaults, ATableThatTheClusterIsTooSmallFor) {
  source_["format"] = "canal-json";
  const std::string insert = R"({"database":"test","table":"t","type":"INSERT","pkNames":["id"],)"
                             R"("mysqlType":{"id":"int"},"data":[{"id":"1"}]})";
  Sidecar sidecar = start();
  box().inject("sql:fail,statement=CREATE TABLE,text=Table replication num should be less than the number of BEs");
  EXPECT_THAT(sidecar.post(insert), not_stored_for_now("replication_num"));
  EXPECT_THAT(sidecar.post(insert), Is(200));
}

}  // namespace
}  // namespace starsink::test
