#include <fmt/format.h>

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "http/sidecar.h"

namespace starsink::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using ::testing::SizeIs;

constexpr const char* kStallAge = "starsink_stalled_request_age_seconds";
constexpr const char* kRowAge = "starsink_oldest_unstored_row_age_seconds";
constexpr const char* kLagSeconds = "starsink_source_lag_seconds";
constexpr const char* kLastCommit = "starsink_last_commit_timestamp_seconds";

std::vector<std::string> lines_with(const std::string& log, const std::vector<std::string>& parts) {
  std::vector<std::string> lines = split(log, '\n');
  std::erase_if(lines, [&](const std::string& line) {
    return !std::ranges::all_of(parts, [&](const std::string& part) { return contains(line, part); });
  });
  return lines;
}

/// On a loaded machine any request may pass a short threshold, so these tests look only at the one that they hold.
class Stalls : public SidecarTest {
 protected:
  Stalls() { sink_["sink.request.stall-threshold"] = "100ms"; }

  [[nodiscard]] static bool is_stalled_on(const Sidecar& sidecar, const std::string& request) {
    return wait_until([&] {
      const Answer answer = sidecar.get("/readyz");
      return answer.status == 503 && contains(answer.body, "has not answered") && contains(answer.body, request);
    });
  }
  /// The "host:port" in an option of the sink.
  std::string node_of(const std::string& option) {
    const std::string& address = server_->sink_options().at(option);
    return address.substr(address.find("127.0.0.1"));
  }
};

TEST_F(Stalls, AHungCommitFailsReadinessAndIsLoggedOnceWithItsLabelAndNode) {
  std::string label;
  box().on_commit([&](const sandbox::Commit& commit) { label = commit.label; });
  Sidecar sidecar = start();
  hold_commit();
  Client client = sidecar.begin_post(event("orders", 1));
  ASSERT_TRUE(is_stalled_on(sidecar, "/commit at " + node_of("load-url"))) << sidecar.err();
  ASSERT_TRUE(wait_until([&] { return sidecar.metric(kStallAge) > 0.3; }));
  EXPECT_EQ(sidecar.metric("starsink_ready"), 0);
  EXPECT_GT(sidecar.metric(kRowAge), 0.3);
  EXPECT_EQ(sidecar.metric(kLastCommit), 0);
  EXPECT_THAT(sidecar.get("/healthz"), Is(200));

  const double before = static_cast<double>(std::time(nullptr));
  box().release();
  EXPECT_THAT(client.read(), Is(200));
  EXPECT_THAT(sidecar.get("/readyz"), Is(200));
  EXPECT_EQ(sidecar.metric(kStallAge), 0);
  EXPECT_EQ(sidecar.metric(kRowAge), 0);
  EXPECT_GE(sidecar.metric(kLastCommit), before);
  EXPECT_LE(sidecar.metric(kLastCommit), static_cast<double>(std::time(nullptr) + 2));
  box().on_commit({});
  EXPECT_THAT(lines_with(sidecar.err(), {"/commit at " + node_of("load-url"), "label " + label}),
              ElementsAre(AllOf(HasSubstr("warning"), HasSubstr("not answered for 0.1 s")), HasSubstr("was answered")));
}

TEST_F(Stalls, AHungQueryShowsToo) {
  Sidecar sidecar = start();
  ASSERT_THAT(sidecar.post(event("orders", 1)), Is(200));
  box().inject("sql:hold,statement=information_schema.columns");
  Client client = sidecar.begin_post(event("orders", 2));
  ASSERT_TRUE(await_held());
  ASSERT_TRUE(is_stalled_on(sidecar, "information_schema.columns' at " + node_of("jdbc-url"))) << sidecar.err();
  box().release();
  EXPECT_THAT(client.read(), Is(200));
}

TEST_F(Stalls, ARequestThatTimesOutIsNoLongerStalled) {
  sink_["sink.request.timeout"] = "1s";
  Sidecar sidecar = start();
  box().inject("begin:hold");
  EXPECT_THAT(sidecar.post(event("orders", 1)), Is(200));
  EXPECT_THAT(sidecar.err(), ContainsRegex("ended without an answer after [0-9.]+ s: POST /api/transaction/begin"));
  EXPECT_TRUE(wait_until([&] { return sidecar.get("/readyz").status == 200; }));
}

TEST_F(Stalls, AHungTrialLoadBeforeAnAlterShowsToo) {
  pipeline_["schema.change.behavior"] = "evolve";
  Sidecar sidecar = start();
  box().inject("prepare:hold");
  Client client = sidecar.begin_post(event("orders", 1) + R"({"table":"test.log","row":{"id":1,"more":2}})");
  ASSERT_TRUE(is_stalled_on(sidecar, "/prepare")) << sidecar.err();
  box().release();
  EXPECT_THAT(client.read(), Is(200));
  EXPECT_THAT(lines_with(sidecar.err(), {"warning", "/prepare"}), Not(IsEmpty()));
}

TEST_F(Stalls, ALongAlterThatIsBeingPolledIsNone) {
  // The sandbox's clock, not the real one, ends the ALTER.
  open_server({.schema_change_delay = std::chrono::minutes(10)});
  sink_["sink.request.stall-threshold"] = "1s";
  pipeline_["schema.change.behavior"] = "evolve";
  Sidecar sidecar = start();
  Client client = sidecar.begin_post(R"({"table":"test.log","row":{"id":1,"more":2}})");
  ASSERT_TRUE(wait_until([&] { return contains(sidecar.err(), "ADD COLUMN"); })) << sidecar.err();
  const auto began = std::chrono::steady_clock::now();
  EXPECT_TRUE(wait_until([&] {
    return std::chrono::steady_clock::now() - began > std::chrono::milliseconds(1200) &&
           sidecar.get("/readyz").status == 200;
  }));
  EXPECT_FALSE(client.readable());
  box().advance_clock(std::chrono::minutes(10));
  EXPECT_THAT(client.read(), Is(200));
}

class Ages : public SidecarTest {
 protected:
  Sidecar follow(const std::string& format, std::string_view content) {
    source_.erase("listen");
    source_["type"] = "file";
    source_["follow"] = "true";
    source_["format"] = format;
    source_["path"] = files_.write("in.ndjson", content);
    pipeline_["metrics.listen"] = "127.0.0.1:0";
    return Sidecar(command(), "monitoring on ");
  }

  static std::string canal_row(int id, int seconds_ago) {
    return fmt::format(R"({{"database":"test","table":"orders","type":"INSERT","isDdl":false,"pkNames":["id"],)"
                       R"("es":{}000,"data":[{{"id":"{}"}}]}})"
                       "\n",
                       std::time(nullptr) - seconds_ago, id);
  }
};

TEST_F(Ages, ARowCountsBeforeALongFlushIntervalHasPassed) {
  sink_["sink.buffer-flush.interval-ms"] = "3600000";
  Sidecar sidecar = follow("events", event("orders", 1));
  EXPECT_TRUE(wait_until([&] { return sidecar.metric(kRowAge) > 0; }));
  EXPECT_EQ(ids("orders"), "");
  EXPECT_EQ(sidecar.metric(kLagSeconds), -1) << "this format has no times";
}

TEST_F(Ages, ARowOfAnOpenTransactionCountsUntilItIsStored) {
  source_["transactions"] = "marked";
  Sidecar sidecar = follow("events", R"({"partition":"a","table":"test.orders","row":{"id":1}})"
                                     "\n");
  ASSERT_TRUE(wait_until([&] { return sidecar.metric(kRowAge) > 0.3; })) << sidecar.err();
  files_.append("in.ndjson", R"({"partition":"b","table":"test.orders","row":{"id":2},"txn_end":true})"
                             "\n");
  ASSERT_TRUE(wait_until([&] { return sidecar.metric(kLastCommit) > 0; })) << sidecar.err();
  EXPECT_GT(sidecar.metric(kRowAge), 0.3) << "another partition's commit does not store it";
  files_.append("in.ndjson", R"({"partition":"a","table":"test.orders","row":{"id":3},"txn_end":true})"
                             "\n");
  EXPECT_TRUE(wait_until([&] { return sidecar.metric(kRowAge) == 0; }));
  EXPECT_EQ(ids("orders"), "1 2 3");
}

TEST_F(Ages, TheLagOfAFileIsThatOfItsOldestUnstoredChangeAndZeroWhenIdle) {
  sink_.erase("sink.transaction.multi-table.enabled");
  Sidecar sidecar = follow("canal-json", canal_row(1, 7200));
  ASSERT_TRUE(wait_until([&] { return ids("orders") == "1" && sidecar.metric(kLagSeconds) == 0; })) << sidecar.err();

  box().inject("hold,table=orders");
  files_.append("in.ndjson", canal_row(2, 3600));
  ASSERT_TRUE(await_held());
  files_.append("in.ndjson", canal_row(3, 60));
  ASSERT_TRUE(wait_until([&] { return sidecar.metric(kRowAge) > 0.5; }));
  EXPECT_NEAR(sidecar.metric(kLagSeconds), 3700, 100);
  box().release();
  EXPECT_TRUE(wait_until([&] { return sidecar.metric(kLagSeconds) == 0; }));
  EXPECT_EQ(ids("orders"), "1 2 3");
}

class Refusals : public SidecarTest {
 protected:
  static double refused(const Sidecar& sidecar, std::string_view table, int code = 400) {
    return sidecar.metric(fmt::format(R"(starsink_http_refused_requests_total{{code="{}",table="{}"}})", code, table));
  }
};

TEST_F(Refusals, AreLoggedWithClientTableAndReasonAndCountedByTable) {
  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(event("log", 1) + R"({"table":"test.orders","row":{"id":"one"}})"), Is(400));
  box().inject("reject-rows,times=always,text=poison");
  EXPECT_THAT(sidecar.post(event("orders", 1) + event("log", 2, "poison")), Is(400));
  EXPECT_THAT(sidecar.post("nonsense"), Is(400));
  EXPECT_THAT(sidecar.post(event("log", 3), {{"Origin", "http://page.example"}}), Is(403));
  EXPECT_THAT(sidecar.post(event("log", 4)), Is(200));

  EXPECT_THAT(lines_with(sidecar.err(), {"warning", "to a request from 127.0.0.1:"}),
              ElementsAre(ContainsRegex("answered 400 .* for table test.orders: line 2: .*is not a number"),
                          ContainsRegex("answered 400 .* for table test.log: .*the server rejected"),
                          ContainsRegex("answered 400 .*:[0-9]+: line 1"), ContainsRegex("answered 403 .*Origin")));
  EXPECT_EQ(refused(sidecar, "test.orders"), 1);
  EXPECT_EQ(refused(sidecar, "test.log"), 1);
  EXPECT_EQ(refused(sidecar, "(none)"), 1);
  EXPECT_EQ(refused(sidecar, "(none)", 403), 1);
}

TEST_F(Refusals, FillNeitherTheLogNorTheMetrics) {
  constexpr int kRequests = 205;
  Sidecar sidecar = start();
  // Such a name is refused without a question to the server.
  for (int i = 0; i < kRequests; ++i) ASSERT_THAT(sidecar.post(event(fmt::format("é{}", i), 1)), Is(400));
  EXPECT_THAT(lines_with(sidecar.get("/metrics").body, {"starsink_http_refused_requests_total{"}), SizeIs(201));
  EXPECT_EQ(refused(sidecar, "(other)"), 5);
  ASSERT_EQ(sidecar.terminate(), 0);

  const size_t logged = lines_with(sidecar.err(), {"answered 400"}).size();
  const auto summaries = lines_with(sidecar.err(), {"not logged: "});
  size_t left_out = 0;
  for (const std::string& line : summaries) left_out += std::stoul(line.substr(line.find("not logged: ") + 12));
  EXPECT_LE(logged, 10 * (summaries.size() + 1));
  EXPECT_EQ(logged + left_out, size_t{kRequests});
}

}  // namespace
}  // namespace starsink::test
