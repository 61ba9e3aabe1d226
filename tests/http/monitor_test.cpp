#include <fmt/format.h>
#include <simdjson.h>

#include "base/text.h"
#include "http/sidecar.h"

namespace starsink::test {
namespace {

class Monitoring : public SidecarTest {
 protected:
  Sidecar start_following(std::string_view content) {
    source_ = {{"type", "file"}, {"follow", "true"}, {"path", files_.write("in.ndjson", content)}};
    pipeline_["metrics.listen"] = "127.0.0.1:0";
    return Sidecar(command(), "monitoring on ");
  }

  static void expect_promtool_passes(const Sidecar& sidecar) {
    const Finished lint = run_process({"promtool", "check", "metrics"}, sidecar.get("/metrics").body);
    EXPECT_EQ(lint.exit_code, 0) << lint.out << lint.err;
  }
};

bool is_json_object(const std::string& text) {
  simdjson::dom::parser parser;
  return parser.parse(text).is_object();
}

TEST_F(Monitoring, CountsWhatTheHttpSourceStored) {
  Sidecar sidecar = start();
  expect_promtool_passes(sidecar);
  box().inject("begin:http-error");
  ASSERT_THAT(sidecar.post(event("orders", 1) + event("orders", 1) + event("log", 1)), Is(200));
  ASSERT_THAT(sidecar.post("nonsense"), Is(400));
  ASSERT_TRUE(sidecar.await_waiting(0));

  EXPECT_EQ(sidecar.metric(R"(starsink_rows_total{table="test.orders"})"), 2);
  EXPECT_EQ(sidecar.metric(R"(starsink_sent_rows_total{table="test.orders"})"), 1);
  EXPECT_GT(sidecar.metric(R"(starsink_sent_bytes_total{table="test.log"})"), 0);
  EXPECT_EQ(sidecar.metric("starsink_commits_total"), 1);
  EXPECT_EQ(sidecar.metric("starsink_commit_duration_seconds_count"), 1);
  double retries = 0;
  for (const char* cause : {"network", "server", "busy", "timeout", "unconfirmed"}) {
    retries += sidecar.metric(fmt::format(R"(starsink_retries_total{{cause="{}"}})", cause));
  }
  EXPECT_EQ(retries, 1);
  EXPECT_EQ(sidecar.metric("starsink_buffer_capacity_bytes"), 128 << 20);
  EXPECT_EQ(sidecar.metric(R"(starsink_http_requests_total{code="200"})"), 1);
  EXPECT_EQ(sidecar.metric(R"(starsink_http_requests_total{code="400"})"), 1);
  EXPECT_THAT(sidecar.get("/metrics?x=1").headers["content-type"], HasSubstr("version=0.0.4"));
  expect_promtool_passes(sidecar);
}

TEST_F(Monitoring, ServesAFileSourceOnItsOwnPort) {
  pipeline_["dead-letter"] = "dead.ndjson";
  hold_commit();
  Sidecar sidecar = start_following(event("log", 1) + "{\"table\":\"test.log\",\"row\":{\"id\":\"x\"}}\n");
  ASSERT_TRUE(await_held());
  EXPECT_GT(sidecar.metric("starsink_buffer_used_bytes"), 0);
  box().release();
  ASSERT_TRUE(wait_until([&] { return sidecar.metric("starsink_dead_letters_total") == 1; })) << sidecar.err();
  ASSERT_TRUE(wait_until([&] { return sidecar.metric(R"(starsink_rows_total{table="test.log"})") == 1; }));

  EXPECT_THAT(sidecar.get("/healthz"), Is(200));
  EXPECT_THAT(sidecar.get("/readyz"), Is(200));
  EXPECT_THAT(sidecar.get("/metrics").body, HasSubstr("\nstarsink_source_lag_bytes{partition="));
  EXPECT_THAT(sidecar.post(event("log", 2)), Is(404));
  EXPECT_THAT(sidecar.ask(request_head("DELETE", "/metrics", {})), Is(405));
  expect_promtool_passes(sidecar);
  EXPECT_EQ(sidecar.terminate(), 0) << sidecar.err();
}

TEST_F(Monitoring, IsAliveButNotReadyWhileStarting) {
  box().inject("sql:hold");
  Sidecar sidecar = start_following("");
  ASSERT_TRUE(await_held());
  EXPECT_THAT(sidecar.get("/healthz"), Is(200));
  EXPECT_THAT(sidecar.get("/readyz"), Is(503));
  box().release();
  EXPECT_TRUE(wait_until([&] { return sidecar.get("/readyz").status == 200; }));
}

TEST_F(Monitoring, LogsNothingWhileAllIsWell) {
  Sidecar sidecar = start();
  const std::string at_start = sidecar.err();
  for (int id = 0; id < 5; ++id) ASSERT_THAT(sidecar.post(event("log", id)), Is(200));
  EXPECT_THAT(sidecar.get("/metrics"), Is(200));
  EXPECT_EQ(sidecar.err(), at_start);
}

TEST_F(Monitoring, KeepsJsonLogsAndRepliesValidWhateverTheInput) {
  pipeline_["log.format"] = "json";
  pipeline_["log.level"] = "debug";
  Sidecar sidecar = start();
  box().inject("begin:fail,text=a \"quoted\"\nfailure");
  EXPECT_THAT(sidecar.post(event("log", 1)), ::testing::AnyOf(Is(200), Is(503)));
  for (const char* body : {"\xff\"\\\x01", "{\"table\":\"test.\xc3\",\"row\":{}}", "{\"\xfe\":1}"}) {
    const Answer answer = sidecar.post(body);
    EXPECT_TRUE(is_json_object(answer.body)) << answer.body;
  }
  sidecar.terminate();
  EXPECT_THAT(sidecar.err(), HasSubstr("quoted"));
  for (const std::string& line : split(sidecar.err(), '\n')) EXPECT_TRUE(is_json_object(line)) << line;
}

}  // namespace
}  // namespace starsink::test
