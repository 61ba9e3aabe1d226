#include <fmt/format.h>

#include <deque>
#include <regex>
#include <stdexcept>

#include "base/text.h"
#include "http/sidecar.h"

namespace starsink::test {
namespace {

std::vector<std::string> jq_lines(const std::string& filter, std::string_view json) {
  return split(run_process({"jq", "-r", filter}, json).out, '\n');
}

/// The shipped rules, with each duration in them cut to a thirtieth.
std::string quickened_rules() {
  const std::string rules = read_file("config/prometheus/alerts.yml");
  const std::regex duration(R"((for: |offset |\[)([0-9]+)([sm])\b)");
  std::string quick;
  auto rest = rules.cbegin();
  for (std::smatch found; std::regex_search(rest, rules.cend(), found, duration); rest = found[0].second) {
    const int seconds = std::stoi(found[2]) * (found[3] == "m" ? 60 : 1);
    quick += fmt::format("{}{}{}ms", found.prefix().str(), found[1].str(), seconds * 1000 / 30);
  }
  return quick.append(rest, rules.cend());
}

/// A real Prometheus with those rules. It scrapes the named ports, and uses the names as `instance`.
class Prometheus {
 public:
  explicit Prometheus(const std::map<std::string, uint16_t>& ports)
      : process_({"prometheus", "--web.listen-address=127.0.0.1:0", "--config.file=" + write_config(ports),
                  "--storage.tsdb.path=" + files_.path("data"), "--scrape.discovery-reload-interval=100ms"}) {
    const auto is_up = [&] {
      return contains(process_.err(), "Server is ready") && contains(process_.err(), kListening);
    };
    if (!wait_until([&] { return is_up() || !process_.running(); }) || !is_up())
      throw std::runtime_error("Prometheus did not start: " + process_.err());
    const std::string log = process_.err();
    port_ = static_cast<uint16_t>(std::stoi(log.substr(log.find(kListening) + kListening.size())));
  }

  /// The reply to an instant query, as JSON.
  [[nodiscard]] std::string query(const std::string& expression) const {
    std::string form = "query=";
    for (const char c : expression) form += fmt::format("%{:02x}", c);
    return run_process({"curl", "--silent", "--noproxy", "*", "--max-time", "60", "--data", form,
                        fmt::format("http://127.0.0.1:{}/api/v1/query", port_)})
        .out;
  }

  /// Whether the query comes to give a series whose value is a number.
  [[nodiscard]] bool gives_data(const std::string& expression) const {
    const std::regex number(R"("value":\[[0-9.]+,"-?[0-9])");
    return wait_until([&] {
      if (std::regex_search(query(expression), number)) return true;
      std::this_thread::sleep_for(std::chrono::milliseconds(250));  // A scrape must come first.
      return false;
    });
  }

 private:
  static constexpr std::string_view kListening = R"(msg="Listening on" address=127.0.0.1:)";

  std::string write_config(const std::map<std::string, uint16_t>& ports) {
    files_.write("alerts.yml", quickened_rules());
    std::string config =
        "global: {scrape_interval: 500ms, scrape_timeout: 500ms, evaluation_interval: 250ms}\n"
        "rule_files: [alerts.yml]\nscrape_configs:\n  - job_name: starsink\n    static_configs:\n";
    for (const auto& [name, port] : ports)
      config += fmt::format("      - {{targets: ['127.0.0.1:{}'], labels: {{instance: {}}}}}\n", port, name);
    return files_.write("prometheus.yml", config);
  }

  TempDir files_;
  Process process_;
  uint16_t port_ = 0;
};

/// Several jobs at once, each with a server of its own.
class Alerts : public ::testing::Test {
 protected:
  struct Job {
    TestServer server;
    TempDir files;
    std::optional<Sidecar> process;
  };

  void SetUp() override { STARSINK_SKIP_ON_REAL_CLUSTER(); }

  /// Returns once the job is ready. `pipeline` has more lines for that block.
  Job& start(const std::string& name, const std::string& source, std::map<std::string, std::string> sink = {},
             const std::string& pipeline = "") {
    Job& job = jobs_.emplace_back();
    job.server.create_table("orders", "id INT NOT NULL, note VARCHAR(100)", "id");
    job.files.write("in.ndjson", "");
    sink["sink.buffer-flush.interval-ms"] = "50";
    const std::string file = job.files.write(
        "pipeline.yaml", fmt::format("source: {}\n{}pipeline:\n  name: {}\n  metrics.listen: 127.0.0.1:0\n{}", source,
                                     job.server.sink_yaml(sink), name, pipeline));
    job.process.emplace(std::vector<std::string>{starsink_binary(), "run", file}, "monitoring on ");
    EXPECT_TRUE(wait_until([&] { return job.process->get("/readyz").status == 200; })) << job.process->err();
    ports_[name] = job.process->port();
    return job;
  }

  std::deque<Job> jobs_;
  std::map<std::string, uint16_t> ports_;
};

TEST(AlertRules, PassTheirUnitTests) {
  const Finished tested = run_process({"promtool", "test", "rules", "config/prometheus/alerts_test.yml"});
  EXPECT_EQ(tested.exit_code, 0) << tested.out << tested.err;
}

TEST_F(Alerts, FireForEachTroubleOnARealPrometheusWhichAlsoAnswersTheDashboard) {
  const std::string events = "{type: file, follow: true, path: in.ndjson, format: events}";
  const std::string bad_row = "{\"table\":\"test.orders\",\"row\":{\"id\":\"one\"}}\n";
  const std::string timed_row = R"({"database":"test","table":"orders","type":"insert","ts":1700000000,"xid":1,)"
                                R"("commit":true,"data":{"id":1,"note":"a"}})"
                                "\n";

  Job& healthy = start("healthy", "{type: file, follow: true, path: in.ndjson, format: maxwell-json}");
  healthy.files.append("in.ndjson", timed_row);

  Job& hung = start("hung", events,
                    {{"sink.request.stall-threshold", "100ms"}, {"sink.transaction.multi-table.enabled", "true"}});
  hung.server.sandbox().inject("commit:hold,table=orders");
  hung.files.append("in.ndjson", event("orders", 1));

  Job& outage = start("outage", events);
  outage.server.sandbox().stop_listening();
  outage.files.append("in.ndjson", event("orders", 1));

  start("parked", events).files.append("in.ndjson", bad_row);
  start("letters", events, {}, "  dead-letter: dead.ndjson\n").files.append("in.ndjson", bad_row);

  Job& refusing =
      start("refusing", "{type: http, listen: '127.0.0.1:0'}", {{"sink.transaction.multi-table.enabled", "true"}});
  ASSERT_TRUE(wait_until([&] { return contains(refusing.process->err(), "/v1/events"); }));
  const std::string log = refusing.process->err();
  const auto port = static_cast<uint16_t>(std::stoi(log.substr(log.rfind(':', log.find("/v1/events")) + 1)));
  EXPECT_THAT(Client(port).send(post_bytes(bad_row)).read(), Is(400));

  const Prometheus prometheus(ports_);
  // An alert that has fired counts even if it has ended since.
  const auto fired = [](std::string_view labels) {
    return fmt::format(R"(count by (instance, alertname) (max_over_time(ALERTS{{alertstate="firing",{}}}[1h])))",
                       labels);
  };
  const std::map<std::string, std::string> expected = {
      {"hung", "StarsinkRequestStalled"}, {"letters", "StarsinkDeadLetters"},      {"outage", "StarsinkServerFailing"},
      {"parked", "StarsinkTableParked"},  {"refusing", "StarsinkRequestsRefused"},
  };
  std::vector<std::string> expected_pairs;
  for (const auto& [job, alert] : expected) {
    ASSERT_TRUE(prometheus.gives_data(fired(fmt::format(R"(instance="{}",alertname="{}")", job, alert)))) << alert;
    expected_pairs.push_back(job + " " + alert);
  }

  // A commit between two scrapes gives the histogram of durations a rate.
  ASSERT_TRUE(prometheus.gives_data(R"(starsink_commits_total{instance="healthy"})"));
  healthy.files.append("in.ndjson", timed_row);
  const auto queries = jq_lines(
      R"((.panels[].targets[].expr), (.templating.list[] | select(.type == "query").query | )"
      R"re(capture("^label_values[(](?<series>.*), (?<label>[a-z]+)[)]$") | "count by (\(.label)) (\(.series))"))re",
      read_file("config/grafana/dashboard.json"));
  EXPECT_GT(queries.size(), 20U);
  for (std::string query : queries) {
    replace_all(query, "$job", "starsink");
    replace_all(query, "$instance", ".+");
    replace_all(query, "$__rate_interval", "5m");
    ASSERT_TRUE(prometheus.gives_data(query)) << query << '\n' << prometheus.query(query);
  }

  // A loaded machine may miss scrapes, and may be slow enough for the general alerts to follow the particular ones.
  const std::string names = R"jq(.data.result[].metric | "\(.instance) \(.alertname)")jq";
  const std::string particular = R"(alertname!~"StarsinkDown|StarsinkNotReady|StarsinkRowsNotStored")";
  EXPECT_THAT(jq_lines(names, prometheus.query(fired(particular))), testing::UnorderedElementsAreArray(expected_pairs));
  EXPECT_TRUE(prometheus.gives_data(R"(up{instance="healthy"} == 1 unless on (instance) ALERTS)"));
  EXPECT_THAT(jq_lines(names, prometheus.query(fired(R"(instance="healthy",alertname!="StarsinkDown")"))),
              testing::IsEmpty());
}

}  // namespace
}  // namespace starsink::test
