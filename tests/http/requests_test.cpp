#include <fmt/format.h>

#include <csignal>

#include "http/sidecar.h"

namespace starsink::test {
namespace {

using Requests = SidecarTest;

TEST_F(Requests, AreAnsweredOnlyOnceVisibleInEveryTable) {
  Sidecar sidecar = start();
  hold_commit();
  Client client = sidecar.begin_post(event("orders", 1) + event("log", 2));
  ASSERT_TRUE(await_held());
  EXPECT_THAT(sidecar.get("/healthz"), Is(200));
  EXPECT_FALSE(client.readable());

  box().configure([](auto& options) { options.publish_delay = std::chrono::milliseconds{500}; });
  box().release();
  EXPECT_THAT(client.read(), Says(200, R"("outcome":"stored")"));
  EXPECT_EQ(ids("orders"), "1");
  EXPECT_EQ(ids("log"), "2");
  EXPECT_EQ(box().stats().labels_committed, 1);
}

TEST_F(Requests, Of256WaitingClientsShareLabels) {
  pipeline_["parallelism"] = "2";
  Sidecar sidecar = start();
  box().inject("commit:hold,times=2");
  std::vector<Client> clients;
  clients.reserve(256);
  for (int id = 0; id < 256; ++id) clients.push_back(sidecar.begin_post(event("orders", id) + event("log", id)));
  ASSERT_TRUE(sidecar.await_waiting(256));
  ASSERT_TRUE(wait_until([&] { return sidecar.metric("starsink_source_records_total") == 512; }));
  ASSERT_TRUE(wait_until([&] { return box().stats().held_requests == 2; }));
  box().release();

  for (Client& client : clients) EXPECT_THAT(client.read(), Is(200));
  EXPECT_EQ(server_->value("SELECT COUNT(*) FROM log"), "256");
  EXPECT_LE(box().stats().labels_committed, 6);
}

TEST_F(Requests, WithABadLineStoreNothingAndNameIt) {
  pipeline_["dead-letter"] = "dead.ndjson";
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(event("log", 1) + event("orders", 1) + "{\"table\":\n"), Says(400, "line 3"));
  const Answer answer = sidecar.post(event("log", 2) + R"({"table":"test.orders","row":{"id":"seven"}})");
  EXPECT_THAT(answer, AllOf(Says(400, "line 2"), Says(400, "seven"), Says(400, "not-stored")));
  EXPECT_THAT(sidecar.post(event("log", 3) + R"({"table":"elsewhere.t","row":{"id":1}})"), Says(400, "elsewhere"));

  EXPECT_THAT(sidecar.post(event("log", 4)), Is(200));
  EXPECT_EQ(ids("log"), "4");
  EXPECT_EQ(ids("orders"), "");
  EXPECT_EQ(sidecar.metric("starsink_dead_letters_total"), 0);
}

TEST_F(Requests, WithAMistypedNameHarmNoLaterOne) {
  pipeline_["max-tables"] = "2";
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(R"({"table":"tset.log","row":{"id":9}})"), Says(400, "tset"));
  for (const char* table : {"lgo", "olg", "later"}) EXPECT_THAT(sidecar.post(event(table, 9)), Says(400, table));
  EXPECT_THAT(sidecar.post(event("log", 1)), Is(200));

  server_->create_table("later", "id INT NOT NULL, note VARCHAR(9)");
  EXPECT_THAT(sidecar.post(event("later", 2)), Is(200));
  EXPECT_EQ(ids("later"), "2");
}

TEST_F(Requests, ThatOnlyTheServerRejectsHarmNoOther) {
  Sidecar sidecar = start();
  box().inject("reject-rows,text=poison");
  hold_commit();
  Client first = sidecar.begin_post(event("log", 100));
  ASSERT_TRUE(await_held());
  std::vector<Client> clients;
  clients.reserve(8);
  for (int id = 0; id < 8; ++id) {
    clients.push_back(sidecar.begin_post(event("log", id) + event("orders", id, id == 5 ? "poison" : "fine")));
  }
  ASSERT_TRUE(sidecar.await_waiting(9));
  box().release();

  for (int id = 0; id < 8; ++id)
    EXPECT_THAT(clients[id].read(), Says(id == 5 ? 400 : 200, id == 5 ? "line" : "stored"));
  EXPECT_EQ(ids("log"), "0 1 2 3 4 6 7 100");
  EXPECT_EQ(ids("orders"), "0 1 2 3 4 6 7");
}

TEST_F(Requests, AreOneTransactionWhateverMarkersTheyHold) {
  Sidecar sidecar = start();
  const std::string marked = R"({"table":"test.log","row":{"id":1},"partition":3,"txn_end":true})";
  EXPECT_THAT(sidecar.post(marked + "\nnonsense\n"), Says(400, "line 2"));
  EXPECT_THAT(sidecar.post(marked + "\n" + event("log", 2)), Is(200));
  EXPECT_THAT(sidecar.post(""), Is(200));
  EXPECT_EQ(ids("log"), "1 2");
}

TEST_F(Requests, UseThePipelinesFormat) {
  source_["format"] = "csv";
  source_["table"] = "test.orders";
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post("id,note\n1,one\n"), Is(200));
  EXPECT_THAT(sidecar.post("note,id\ntwo,2\n"), Is(200));
  EXPECT_EQ(server_->rows("SELECT id, note FROM orders ORDER BY id"), (Rows{{"1", "one"}, {"2", "two"}}));
}

TEST_F(Requests, MeetTheSizeLimitAfterUnpacking) {
  source_["max-body-size"] = "4096";
  Sidecar sidecar = start();
  const Headers gzip{{"Content-Encoding", "gzip"}};
  const std::string largest = event("log", 1, std::string(4096 - event("log", 1).size(), 'x'));
  const std::string too_large = largest + "\n";
  EXPECT_THAT(sidecar.post(largest), Is(200));
  EXPECT_THAT(sidecar.post(gzipped(largest), gzip), Is(200));
  EXPECT_THAT(sidecar.post(gzipped(event("log", 2)) + gzipped(event("log", 3)), gzip), Is(200));

  EXPECT_THAT(sidecar.post(too_large), Says(413, "source.max-body-size"));
  EXPECT_THAT(sidecar.post(std::string(16 << 20, '\n')), Is(413)) << "a client that is still sending gets the reply";
  EXPECT_THAT(sidecar.post(gzipped(too_large), gzip), Is(413));
  EXPECT_THAT(sidecar.post(gzipped(too_large)), Is(413));
  EXPECT_THAT(sidecar.post(gzipped(gzipped(too_large)), gzip), Is(415));
  EXPECT_THAT(sidecar.post("\x28\xb5\x2f\xfd"), Says(415, "zstd"));
  EXPECT_THAT(sidecar.post(event("log", 9), {{"Content-Encoding", "br"}}), Is(415));

  const std::string packed = gzipped(event("log", 9));
  EXPECT_THAT(sidecar.post(packed.substr(0, packed.size() - 1), gzip), Says(400, "cut short"));
  EXPECT_THAT(sidecar.post(packed + "trailing", gzip), Is(400));
  EXPECT_THAT(sidecar.post(event("log", 9), gzip), Is(400));
  EXPECT_EQ(ids("log"), "1 1 2 3");
}

TEST_F(Requests, Get429WhileTheBufferIsFullAndThoseAreNotStored) {
  sink_["sink.transaction.multi-table.buffer-size"] = "1mb";
  Sidecar sidecar = start();
  hold_commit();
  std::vector<Client> clients;
  clients.push_back(sidecar.begin_post(event("log", 0)));
  ASSERT_TRUE(await_held());
  for (int id = 1; id < 40; ++id) clients.push_back(sidecar.begin_post(event("log", id, std::string(100'000, 'x'))));
  ASSERT_TRUE(wait_until([&] { return sidecar.metric(R"(starsink_http_requests_total{code="429"})") > 0; }));
  box().release();

  std::string stored = "0";
  EXPECT_THAT(clients[0].read(), Is(200));
  for (int id = 1; id < 40; ++id) {
    const Answer answer = clients[id].read();
    EXPECT_THAT(answer, ::testing::AnyOf(Is(200), Says(429, "not-stored")));
    if (answer.status == 200) stored += fmt::format(" {}", id);
  }
  EXPECT_THAT(sidecar.post(event("log", 40)), Is(200));
  EXPECT_EQ(ids("log"), stored + " 40");
}

TEST_F(Requests, Get503DuringAnOutageAnd200AfterIt) {
  source_["reply-timeout"] = "3s";
  Sidecar sidecar = start();
  ASSERT_THAT(sidecar.post(event("orders", 1)), Is(200));
  box().stop_listening();
  EXPECT_THAT(sidecar.post(event("orders", 2)), Says(503, R"("outcome":"unknown")"));
  EXPECT_THAT(sidecar.get("/readyz"), Is(503));
  EXPECT_THAT(sidecar.get("/healthz"), Is(200));
  ASSERT_TRUE(wait_until([&] { return sidecar.post("").body.find("out of reach") != std::string::npos; }));
  EXPECT_THAT(sidecar.post(event("orders", 3)), Says(503, "not-stored"));
  EXPECT_GT(sidecar.metric(R"(starsink_retries_total{cause="network"})"), 0);

  box().resume_listening();
  ASSERT_TRUE(wait_until([&] { return sidecar.get("/readyz").status == 200; }));
  EXPECT_THAT(sidecar.post(event("orders", 4)), Is(200));
  EXPECT_EQ(ids("orders"), "1 2 4");
}

TEST_F(Requests, Get503WhenTheSinkGivesUp) {
  sink_["sink.retry.timeout"] = "1s";
  Sidecar sidecar = start();
  ASSERT_THAT(sidecar.post(event("orders", 1)), Is(200));
  box().stop_listening();
  EXPECT_THAT(sidecar.post(event("orders", 2)), Says(503, "unknown"));
  EXPECT_EQ(sidecar.wait(), 69) << sidecar.err();
}

TEST_F(Requests, ThatWaitAtSigtermAreCommittedAndNewOnesRefused) {
  sink_["sink.buffer-flush.interval-ms"] = "600000";
  Sidecar sidecar = start();
  Client waiting = sidecar.begin_post(event("log", 1));
  Client idle(sidecar.port());
  Client halfway(sidecar.port());
  halfway.send(request_head("POST", "/v1/events", {{"Content-Length", "1000"}}) + event("log", 2));
  ASSERT_TRUE(sidecar.await_waiting(1));
  hold_commit();
  sidecar.signal(SIGTERM);
  ASSERT_TRUE(await_held());
  EXPECT_THAT(sidecar.get("/readyz"), Is(503));
  EXPECT_THAT(sidecar.post(event("log", 3)), Says(503, "shutting down"));

  box().release();
  EXPECT_THAT(waiting.read(), Is(200));
  EXPECT_EQ(sidecar.wait(), 0) << sidecar.err();
  EXPECT_EQ(ids("log"), "1");
}

TEST_F(Requests, ThatOutlastTheShutdownDeadlineGet503) {
  pipeline_["shutdown.timeout"] = "500ms";
  Sidecar sidecar = start();
  hold_commit();
  Client waiting = sidecar.begin_post(event("log", 1));
  ASSERT_TRUE(await_held());
  EXPECT_EQ(sidecar.terminate(), 69) << sidecar.err();
  EXPECT_THAT(waiting.read(), Says(503, "unknown"));
}

TEST_F(Requests, NeedMultiTableMode) {
  sink_.erase("sink.transaction.multi-table.enabled");
  for (const char* verb : {"run", "check"}) {
    const Finished run = run_process(command(verb));
    EXPECT_EQ(run.exit_code, 78);
    EXPECT_THAT(run.out + run.err, HasSubstr("sink.transaction.multi-table.enabled"));
  }
}

TEST_F(Requests, AreNotTakenInADryRun) {
  auto dry_run = command();
  dry_run.emplace_back("--dry-run");
  const Finished run = run_process(dry_run);
  EXPECT_EQ(run.exit_code, 64);
  EXPECT_THAT(run.err, HasSubstr("--sandbox"));
}

TEST_F(Requests, WithAPositionAreStoredOnceUnderAtLeastOnceToo) {
  const auto at = [](int position) {
    return Headers{{"Starsink-Partition", "a"}, {"Starsink-Position", std::to_string(position)}};
  };
  {
    Sidecar sidecar = start();
    EXPECT_THAT(sidecar.post(event("log", 9), {{"Starsink-Position", "1"}}), Says(400, "go together"));
    EXPECT_THAT(sidecar.post(event("log", 1), {{"Starsink-Partition", "a"}}), Is(200));
    EXPECT_THAT(sidecar.post(event("orders", 1), at(1)), Says(200, R"("outcome":"stored")"));
    // The process dies after the rows have committed, and before it has stored the request's number.
    box().inject("commit:hold-reply");
    const Client unanswered = sidecar.begin_post(event("log", 2), at(2));
    ASSERT_TRUE(await_held());
    sidecar.signal(SIGKILL);
  }
  box().release();
  {
    Sidecar sidecar = start();
    EXPECT_THAT(sidecar.post(event("log", 2), at(2)), Says(200, "already-stored"));
    EXPECT_THAT(sidecar.post(event("orders", 2), at(3)), Says(200, R"("outcome":"stored")"));
    sidecar.signal(SIGKILL);
  }
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(event("log", 9), at(5)), Says(409, R"("expected":4)"));
  EXPECT_EQ(ids("log"), "1 2");
  EXPECT_EQ(ids("orders"), "1 2");
}

TEST_F(Requests, OneWithTooManyTablesIsRefusedAlone) {
  sink_["sink.transaction.multi-table.max-open-tables"] = "1";
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(event("orders", 1) + event("log", 1)), Says(400, "max-open-tables"));
  EXPECT_THAT(sidecar.post(event("orders", 2)), Is(200));
  EXPECT_EQ(ids("orders"), "2");
  EXPECT_EQ(ids("log"), "");
}

TEST_F(Requests, OneWhoseRowSharesAChosenKeyIsRefusedAgainWhenResent) {
  source_["format"] = "canal-json";
  server_->create_table("seats", "seat INT NOT NULL, id INT", "seat");
  const auto insert = [](int id, int seat) {
    return fmt::format(R"({{"database":"test","table":"seats","type":"INSERT","pkNames":["id"],)"
                       R"("data":[{{"id":"{}","seat":"{}"}}]}})",
                       id, seat);
  };
  Sidecar sidecar = start();
  ASSERT_THAT(sidecar.post(insert(1, 7)), Is(200));
  for (int attempt = 0; attempt < 3; ++attempt)
    EXPECT_THAT(sidecar.post(insert(2, 7)), Says(400, "two rows of the source")) << attempt;
  EXPECT_EQ(ids("seats"), "1");
  EXPECT_THAT(sidecar.post(insert(2, 8)), Is(200));
  EXPECT_EQ(ids("seats"), "1 2");
}

}  // namespace
}  // namespace starsink::test
