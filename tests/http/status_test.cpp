#include <fmt/format.h>

#include <csignal>

#include "base/text.h"
#include "http/sidecar.h"

namespace starsink::test {
namespace {

class Status : public SidecarTest {
 protected:
  Status() {
    sink_["sink.semantic"] = "exactly-once";
    sink_["sink.database"] = "test";
  }

  /// The system has chosen the job's port, so the pipeline file learns it only now.
  void name_port(const Sidecar& sidecar) { source_["listen"] = fmt::format("127.0.0.1:{}", sidecar.port()); }
  std::string text() { return run_process(command("status")).out; }
  Finished run_json() {
    std::vector<std::string> arguments = command("status");
    arguments.emplace_back("--json");
    return run_process(arguments);
  }
  static std::string select(const Finished& status, const std::string& filter) {
    return std::string(trim(run_process({"jq", "-c", filter}, status.out).out));
  }
  std::string json(const std::string& filter) { return select(run_json(), filter); }
};

TEST_F(Status, AsksTheRunningJobAndNeverCallsADeadOneActive) {
  sink_["sink.request.stall-threshold"] = "100ms";
  Sidecar sidecar = start();
  EXPECT_THAT(text(), AllOf(HasSubstr("unknown"), HasSubstr("Set pipeline.metrics.listen"), Not(HasSubstr("active"))));
  name_port(sidecar);
  EXPECT_EQ(json(".process | [.state, .last_commit, .oldest_unstored_row_age_seconds, .lag_seconds, .parked]"),
            R"(["running",null,0,null,[]])");

  ASSERT_THAT(sidecar.post(event("log", 1), {{"Starsink-Partition", "a"}, {"Starsink-Position", "1"}}), Is(200));
  hold_commit();
  const Client waiting = sidecar.begin_post(event("log", 2));
  ASSERT_TRUE(
      wait_until([&] { return contains(sidecar.get("/readyz").body, "/commit") && box().stats().held_requests > 0; }));
  EXPECT_EQ(json(".process | [.ready, now - (.last_commit | fromdate) < 300, .oldest_unstored_row_age_seconds > 0]"),
            "[false,true,true]");
  EXPECT_THAT(text(), testing::ContainsRegex("Process: +running.*Ready: +no.*Problem: +StarRocks has not answered.*"
                                             "Last commit: +20.*Oldest unstored row: +[0-9.]+ s old.*http/a +1 "));

  sidecar.signal(SIGKILL);
  sidecar.wait();
  EXPECT_THAT(text(), AllOf(HasSubstr("not-listening"), HasSubstr("has stopped"), Not(HasSubstr("active"))));
  EXPECT_EQ(json(R"([.process.state, (.partitions[] | select(.partition == "http/a") | .position)])"),
            R"(["not-listening",1])");
}

TEST_F(Status, NamesAParkedTableWhileTheJobRunsAndAfterIt) {
  sink_ = {{"sink.buffer-flush.interval-ms", "20"}};
  source_ = {
      {"type", "file"},
      {"follow", "true"},
      {"path", files_.write("in.ndjson", event("log", 1) + "{\"table\":\"test.orders\",\"row\":{\"id\":\"one\"}}\n")}};
  pipeline_["metrics.listen"] = "127.0.0.1:0";
  Sidecar sidecar(command(), "monitoring on ");
  pipeline_["metrics.listen"] = fmt::format("127.0.0.1:{}", sidecar.port());
  ASSERT_TRUE(wait_until([&] { return contains(sidecar.get("/readyz").body, "table test.orders is parked"); }))
      << sidecar.err();
  EXPECT_THAT(sidecar.get("/readyz"), Is(503));
  EXPECT_THAT(sidecar.get("/readyz").body, Not(HasSubstr("not a number")));
  EXPECT_EQ(sidecar.metric(R"(starsink_table_parked{table="test.orders"})"), 1);
  EXPECT_THAT(text(), testing::ContainsRegex("Parked: +test.orders since 20.*not a number"));
  // No buffer has the withheld changes, and yet they are not stored.
  EXPECT_TRUE(wait_until([&] { return sidecar.metric("starsink_oldest_unstored_row_age_seconds") > 2; }));
  EXPECT_EQ(json(".process | .parked[0].since as $since | [.oldest_unstored_row_age_seconds | (. > 2, . <= now + 1 - "
                 "($since | fromdate))]"),
            "[true,true]");
  EXPECT_EQ(sidecar.terminate(), 65);
  EXPECT_THAT(text(), testing::ContainsRegex("not-listening.*PARKED TABLE.*test.orders +20.*not a number"));
  EXPECT_EQ(json("[.parked[].table]"), R"(["test.orders"])");
}

TEST_F(Status, TakesNoOtherJobOrProgramForThisOne) {
  Sidecar sidecar = start();
  name_port(sidecar);
  pipeline_["name"] = "another";
  EXPECT_THAT(json(".process | [.state, .detail]"), AllOf(HasSubstr(R"(["unknown")"), HasSubstr("runs job 'job'")));
  pipeline_["metrics.listen"] =
      server_->sink_options().at("load-url").substr(server_->sink_options().at("load-url").find("127"));
  EXPECT_THAT(json(".process | [.state, .detail]"), AllOf(HasSubstr(R"(["unknown")"), HasSubstr("another program")));
}

TEST_F(Status, GivesUpOnAFrozenProcess) {
  Sidecar sidecar = start();
  name_port(sidecar);
  sidecar.signal(SIGSTOP);
  EXPECT_THAT(json(".process | [.state, .detail]"), AllOf(HasSubstr(R"(["unknown")"), HasSubstr("gave no answer")));
}

TEST_F(Status, AsksOverTlsAndReportsTheProcessEvenIfStarRocksFails) {
  make_certificate("server", "DNS:rows.example");
  source_["tls.cert-file"] = "server.pem";
  source_["tls.key-file"] = "server.key";
  Sidecar sidecar = start();
  name_port(sidecar);
  sink_["password"] = "wrong";
  const Finished status = run_json();
  EXPECT_EQ(status.exit_code, 77) << status.err;
  EXPECT_EQ(select(status, "[.process.state, .partitions]"), R"(["running",null])");
}

}  // namespace
}  // namespace starsink::test
