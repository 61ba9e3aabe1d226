#include <fmt/format.h>

#include <csignal>

#include "base/text.h"
#include "http/sidecar.h"

namespace starsink::test {
namespace {

class Positions : public SidecarTest {
 protected:
  Positions() {
    sink_["sink.semantic"] = "exactly-once";
    sink_["sink.database"] = "test";
  }

  static Headers at(const std::string& partition, int position) {
    return {{"Starsink-Partition", partition}, {"Starsink-Position", std::to_string(position)}};
  }
};

TEST_F(Positions, CountFromOneWithoutGapsAndAreStoredOnce) {
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(event("log", 9), at("a", 2)), Says(409, R"("expected":1)"));
  EXPECT_THAT(sidecar.post(event("log", 1), at("a", 1)), Says(200, R"("outcome":"stored","position":1)"));
  EXPECT_THAT(sidecar.post(event("log", 9), at("a", 1)), Says(200, "already-stored"));
  EXPECT_EQ(sidecar.post(event("log", 9), at("a", 3)).headers["starsink-expected-position"], "2");
  EXPECT_THAT(sidecar.post("", at("a", 2)), Is(200));
  EXPECT_THAT(sidecar.post(event("log", 2), at("a", 3)), Is(200));
  EXPECT_THAT(sidecar.post(event("log", 3), at("A", 1)), Says(200, R"("outcome":"stored")"));
  EXPECT_THAT(sidecar.post(event("log", 4), at(R"(it's "a"\)", 1)), Is(200));
  EXPECT_THAT(sidecar.post(event("log", 5)), Is(200));
  EXPECT_EQ(ids("log"), "1 2 3 4 5");
}

TEST_F(Positions, MustBeWellFormed) {
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(event("log", 1), {{"Starsink-Partition", "a"}}), Says(400, "go together"));
  EXPECT_THAT(sidecar.post(event("log", 1), {{"Starsink-Position", "1"}}), Says(400, "go together"));
  for (const char* position : {"0", "-1", "1.0", "one", "", "9223372036854775808", "1\r\nStarsink-Position: 2"}) {
    EXPECT_THAT(sidecar.post(event("log", 1), {{"Starsink-Partition", "a"}, {"Starsink-Position", position}}),
                Says(400, "Starsink-Position"));
  }
  for (const std::string& name : {std::string(), std::string(129, 'n'), std::string("a,b"), std::string("\xff")}) {
    EXPECT_THAT(sidecar.post(event("log", 1), at(name, 1)), Says(400, "Starsink-Partition"));
  }
  EXPECT_EQ(ids("log"), "");
}

TEST_F(Positions, AreNotUsedUpByARefusedRequest) {
  source_["max-body-size"] = "1000";
  box().inject("reject-rows,text=poison");
  for (int position = 1; position <= 2; ++position) {
    Sidecar sidecar = start();
    EXPECT_THAT(sidecar.post("nonsense", at("a", position)), Is(400));
    EXPECT_THAT(sidecar.post(gzipped(std::string(1001, '\n')), at("a", position)), Is(413));
    EXPECT_THAT(sidecar.post(event("log", 9, "poison"), at("a", position)), Is(400));
    EXPECT_THAT(sidecar.post(event("log", 9), at("a", position + 1)), Is(409));
    EXPECT_THAT(sidecar.post(event("log", position), at("a", position)), Says(200, R"("outcome":"stored")"));
    EXPECT_THAT(sidecar.post(event("log", 9, "poison"), at("a", position + 1)), Is(400));
    EXPECT_EQ(sidecar.terminate(), 0) << sidecar.err();
  }
  EXPECT_EQ(ids("log"), "1 2");
}

TEST_F(Positions, BehindARequestInFlightWaitForItsFate) {
  Sidecar sidecar = start();
  box().inject("reject-rows,text=poison");
  ASSERT_THAT(sidecar.post(event("log", 1), at("a", 1)), Is(200));
  const auto overlap = [&](int position, const std::string& note) {
    hold_commit();
    std::vector<Client> clients;
    for (const int number : {position, position, position + 1}) {
      clients.push_back(sidecar.begin_post(event("log", number, note), at("a", number)));
      EXPECT_TRUE(await_held() && sidecar.await_waiting(static_cast<int>(clients.size())));
    }
    box().release();
    return std::vector{clients[0].read(), clients[1].read(), clients[2].read()};
  };
  EXPECT_THAT(overlap(2, "fine"), ::testing::ElementsAre(Is(200), Says(200, "already-stored"), Is(200)));
  EXPECT_THAT(overlap(4, "poison"), ::testing::ElementsAre(Is(400), Is(400), Says(409, R"("expected":4)")));
  EXPECT_EQ(ids("log"), "1 2 3");
}

TEST_F(Positions, MakeAResendAfterAnUnknownOutcomeSafe) {
  source_["reply-timeout"] = "3s";
  Sidecar sidecar = start();
  ASSERT_TRUE(wait_until([&] { return sidecar.post(event("log", 1), at("a", 1)).status == 200; }));
  hold_commit();
  Client first = sidecar.begin_post(event("log", 2), at("a", 2));
  ASSERT_TRUE(await_held());
  EXPECT_THAT(sidecar.post(event("log", 2), at("a", 2)), Is(503));
  EXPECT_THAT(first.read(), Says(503, "unknown"));
  box().release();
  EXPECT_THAT(sidecar.post(event("log", 2), at("a", 2)), Says(200, "already-stored"));
  EXPECT_EQ(ids("log"), "1 2");
}

TEST_F(Positions, SurviveSigkillAtEveryStepOfACommit) {
  int position = 0;
  for (const char* fault : {"begin:hold-reply", "load:hold-reply", "commit:hold", "commit:hold-reply"}) {
    SCOPED_TRACE(fault);
    Sidecar killed = start();
    ++position;
    ASSERT_THAT(killed.post(event("log", position), at("a", position)), Is(200));
    box().inject(fault);
    ++position;
    Client client = killed.begin_post(event("log", position), at("a", position));
    ASSERT_TRUE(await_held());
    killed.signal(SIGKILL);
    EXPECT_THAT(client.read(), Is(0));

    Sidecar next = start();
    EXPECT_THAT(next.post(event("log", position), at("a", position)), Is(200));
    box().release();
    EXPECT_THAT(next.post(event("log", 1), at("a", 1)), Says(200, "already-stored"));
  }
  EXPECT_EQ(ids("log"), "1 2 3 4 5 6 7 8");
}

TEST_F(Positions, OfManyClientsAreEachStoredOnceAmidFaults) {
  constexpr int kClients = 12;
  constexpr int kRequests = 6;
  pipeline_["parallelism"] = "3";
  Sidecar sidecar = start();
  box().configure([](auto& options) { options.fault_rate = 0.05; });
  std::vector<std::jthread> clients;
  clients.reserve(kClients);
  for (int client = 0; client < kClients; ++client) {
    clients.emplace_back([&sidecar, client] {
      for (int position = 1; position <= kRequests; ++position) {
        const std::string request =
            post_bytes(event("log", client * 100 + position), at(std::to_string(client), position));
        Client(sidecar.port()).send(request);
        ASSERT_TRUE(wait_until([&] { return sidecar.ask(request).status == 200; })) << sidecar.err();
      }
    });
  }
  clients.clear();
  const std::string total = std::to_string(kClients * kRequests);
  EXPECT_EQ(server_->rows("SELECT COUNT(*), COUNT(DISTINCT id) FROM log"), (Rows{{total, total}}));
}

TEST_F(Positions, OutlastEachChangeOfTheSemantic) {
  int position = 0;
  for (const char* semantic : {"exactly-once", "at-least-once", "exactly-once", "at-least-once"}) {
    SCOPED_TRACE(++position);
    sink_["sink.semantic"] = semantic;
    Sidecar sidecar = start();
    for (const char* table : {"log", "orders"}) {
      if (position > 1) {
        EXPECT_THAT(sidecar.post(event(table, 9), at(table, position - 1)), Says(200, "already-stored"));
      }
      EXPECT_THAT(sidecar.post(event(table, position), at(table, position)), Says(200, R"("outcome":"stored")"));
    }
    EXPECT_EQ(sidecar.terminate(), 0) << sidecar.err();
  }
  EXPECT_EQ(ids("log"), "1 2 3 4");
  EXPECT_EQ(ids("orders"), "1 2 3 4");
  std::vector<std::string> status = command("status");
  status.emplace_back("--json");
  EXPECT_THAT(run_process(status).out, HasSubstr(R"("partition":"http/orders","position":4)"));
}

TEST_F(Positions, HaveABoundedNumberOfNames) {
  source_["max-partitions"] = "2";
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(event("log", 1), at("a", 1)), Is(200));
  EXPECT_THAT(sidecar.post(event("log", 2), at("b", 1)), Is(200));
  EXPECT_THAT(sidecar.post(event("log", 9), at("c", 1)), Says(429, "source.max-partitions"));
  EXPECT_THAT(sidecar.post(event("log", 3), at("a", 2)), Is(200));
  EXPECT_EQ(ids("log"), "1 2 3");
}

TEST_F(Positions, PassToASecondProcessAndTheFirstExits75) {
  Sidecar first = start();
  ASSERT_THAT(first.post(event("log", 1), at("a", 1)), Is(200));
  Sidecar second = start();
  EXPECT_EQ(first.wait(), 75) << first.err();
  EXPECT_THAT(second.post(event("log", 1), at("a", 1)), Says(200, "already-stored"));
  EXPECT_THAT(second.post(event("log", 2), at("a", 2)), Is(200));
  EXPECT_EQ(ids("log"), "1 2");
}

TEST_F(Positions, StayWithTheProcessThatHasThePort) {
  Sidecar first = start();
  source_["listen"] = fmt::format("127.0.0.1:{}", first.port());
  const Finished second = run_process(command());
  EXPECT_EQ(second.exit_code, 78);
  EXPECT_THAT(second.err, HasSubstr("source.listen: cannot listen on " + source_["listen"]));
  EXPECT_EQ(server_->value("SELECT COUNT(*) FROM starsink_claims"), "1");
}

TEST_F(Positions, NeedNoDatabaseOptionSinceTheFirstBodyNamesOne) {
  sink_.erase("sink.database");
  pipeline_["parallelism"] = "4";
  Sidecar first = start();
  EXPECT_THAT(first.post("nonsense", at("a", 1)), Says(400, "line 1"));
  EXPECT_THAT(first.post(R"({"table":"tset.log","row":{"id":9}})", at("a", 1)), Says(400, "tset"));
  EXPECT_THAT(first.post(""), Is(200));
  EXPECT_THAT(first.post("", at("a", 1)), Says(400, "sink.database"));
  EXPECT_THAT(first.post(event("log", 1), at("a", 1)), Is(200));
  for (const char* name : {"b", "c", "d", "e"}) EXPECT_THAT(first.post("", at(name, 1)), Is(200));
  Sidecar second = start();
  EXPECT_THAT(second.post(event("log", 1), at("a", 1)), Says(200, "already-stored"));
  EXPECT_EQ(first.wait(), 75) << first.err();
  EXPECT_EQ(ids("log"), "1");
}

TEST_F(Positions, NeedNoDatabaseOptionForATableThatIsYetToBeCreated) {
  sink_.erase("sink.database");
  source_["format"] = "maxwell-json";
  const std::string insert =
      R"({"database":"test","table":"fresh","type":"insert","primary_key_columns":["id"],"data":{"id":1}})";
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(insert, at("a", 1)), Says(200, R"("outcome":"stored")"));
  EXPECT_EQ(ids("fresh"), "1");
}

}  // namespace
}  // namespace starsink::test
