#include <fmt/format.h>

#include "base/text.h"
#include "http/sidecar.h"

namespace starsink::test {
namespace {

/// How the binary reaches StarRocks: TLS, BE names, proxies and passwords.
class Reaching : public SidecarTest {
 protected:
  /// Its first label is too long for DNS, so it fails to resolve without a query being sent.
  static constexpr const char* kHiddenBackEnd =
      "be-0-with-a-label-that-is-longer-than-the-sixty-three-bytes-allowed.invalid";

  Reaching() { sink_["sink.retry.timeout"] = "1s"; }

  void ask_for_tls() {
    sink_["jdbc-url"] = box().jdbc_url() + "?useSSL=true";
    sink_["load-url"] = fmt::format("https://127.0.0.1:{}", box().http_port());
    sink_["sink.tls.ca-file"] = "server.pem";
  }

  void open_tls_server(const std::string& names = "IP:127.0.0.1") {
    make_certificate("server", names);
    open_server({.tls_certificate_file = files_.path("server.pem"), .tls_key_file = files_.path("server.key")});
    ask_for_tls();
  }

  void expect_stored() {
    const Finished run = run_input(event("orders", 1));
    EXPECT_EQ(run.exit_code, 0) << run.err;
    EXPECT_EQ(ids("orders"), "1");
  }

  /// Returns the log.
  std::string expect_refused() {
    const Finished run = run_input(event("orders", 1));
    EXPECT_THAT(run.exit_code, ::testing::AnyOf(69, 78)) << run.err;
    EXPECT_EQ(ids("orders"), "");
    return run.err;
  }

  void hide_back_ends() {
    box().configure([](auto& options) { options.backend_host = kHiddenBackEnd; });
  }
};

// The sandbox's HTTP ports speak only TLS here, and its redirects say http.
TEST_F(Reaching, StaysOnTlsThroughRedirects) {
  open_tls_server();
  sink_["sink.semantic"] = "exactly-once";
  source_ = {{"type", "file"}, {"path", files_.write("in.ndjson", event("orders", 1))}};
  const Finished run = run_process(command());
  EXPECT_EQ(run.exit_code, 0) << run.err;
  EXPECT_EQ(ids("orders"), "1");
}

TEST_F(Reaching, RefusesHttpsUpFrontIfTheBackEndsHaveNoTls) {
  make_certificate("server");
  open_server({.tls_certificate_file = files_.path("server.pem"),
               .tls_key_file = files_.path("server.key"),
               .tls_on_back_ends = false});
  ask_for_tls();
  sink_.erase("sink.retry.timeout");
  source_ = {{"type", "file"}, {"path", files_.write("in.ndjson", event("orders", 1))}};
  for (const char* verb : {"check", "run"}) {
    const Finished finished = run_process(command(verb));
    EXPECT_EQ(finished.exit_code, 78) << verb;
    EXPECT_THAT(finished.err, AllOf(HasSubstr("only plain HTTP"), HasSubstr("sink.host-rewrite"))) << verb;
  }
  EXPECT_TRUE(box().requests(sandbox::RequestKind::kBegin).empty());
}

TEST_F(Reaching, VerifiesTheCertificateOfEachPort) {
  open_tls_server();
  make_certificate("stranger");
  sink_["sink.tls.ca-file"] = "stranger.pem";
  EXPECT_THAT(expect_refused(), AllOf(HasSubstr("jdbc-url"), HasSubstr("sink.tls.ca-file")));
  sink_.erase("sink.tls.ca-file");
  EXPECT_THAT(expect_refused(), HasSubstr("jdbc-url"));
  EXPECT_TRUE(box().requests().empty());

  sink_["jdbc-url"] = box().jdbc_url() + "?useSSL=false";
  EXPECT_THAT(expect_refused(), AllOf(HasSubstr("certificate"), HasSubstr("sink.tls.ca-file")));
  sink_["sink.tls.verify"] = "false";
  expect_stored();
}

TEST_F(Reaching, VerifiesTheNameOnEachPort) {
  open_tls_server("DNS:another.example");
  EXPECT_THAT(expect_refused(), HasSubstr("jdbc-url"));
  sink_["jdbc-url"] = box().jdbc_url() + "?useSSL=false";
  EXPECT_THAT(expect_refused(), HasSubstr("certificate"));
}

TEST_F(Reaching, RefusesAServerWithoutTls) {
  make_certificate("server");
  ask_for_tls();
  EXPECT_THAT(expect_refused(), HasSubstr("TLS"));
  sink_["sink.tls.verify"] = "false";
  EXPECT_THAT(expect_refused(), HasSubstr("TLS"));
  EXPECT_TRUE(box().requests().empty());

  sink_["jdbc-url"] = box().jdbc_url() + "?useSSL=false";
  EXPECT_THAT(expect_refused(), HasSubstr(std::to_string(box().http_port())));
  EXPECT_TRUE(box().requests(sandbox::RequestKind::kBegin).empty());
}

TEST_F(Reaching, NamesAnUnresolvableBackEndAndTheOptionThatFixesIt) {
  hide_back_ends();
  for (const char* multi_table : {"true", "false"}) {
    sink_["sink.transaction.multi-table.enabled"] = multi_table;
    EXPECT_THAT(expect_refused(), AllOf(HasSubstr(kHiddenBackEnd), HasSubstr("sink.host-rewrite")));
  }
  sink_[fmt::format("sink.host-rewrite.{}", kHiddenBackEnd)] = "127.0.0.1";
  expect_stored();
}

TEST_F(Reaching, GoesThroughAProxy) {
  const Proxy proxy;
  hide_back_ends();
  sink_["sink.proxy"] = fmt::format("http://127.0.0.1:{}", proxy.port());
  expect_stored();
  EXPECT_GE(proxy.requests(), 4);
}

TEST_F(Reaching, TunnelsTlsThroughAProxy) {
  const Proxy proxy;
  open_tls_server(fmt::format("IP:127.0.0.1,DNS:{}", kHiddenBackEnd));
  hide_back_ends();
  sink_["sink.proxy"] = fmt::format("http://127.0.0.1:{}", proxy.port());
  expect_stored();
  EXPECT_GE(proxy.requests(), 2);
}

TEST_F(Reaching, ReadsThePasswordFileAgainAfterARefusal) {
  const auto set_password = [&](const std::string& password) {
    box().configure([&](auto& options) { options.password = password; });
  };
  set_password("first-secret");
  sink_["password-file"] = files_.write("password", "first-secret\n");
  Sidecar sidecar = start();
  ASSERT_THAT(sidecar.post(event("orders", 1)), Is(200));
  files_.write("password", "second-secret\n");
  set_password("second-secret");
  EXPECT_THAT(sidecar.post(event("orders", 2) + event("log", 2)), Is(200));

  set_password("third-secret");
  EXPECT_THAT(sidecar.post(event("orders", 3)), Is(503));
  EXPECT_EQ(sidecar.wait(), 77);
  EXPECT_THAT(sidecar.err(), Not(HasSubstr("-secret")));
  EXPECT_EQ(ids("orders"), "1 2");
}

TEST_F(Reaching, ShowsNoSecretAnywhere) {
  const Proxy proxy;
  open_server({.password = "hunter2-password"});
  sink_["sink.proxy"] = fmt::format("http://someone:hunter2-proxy@127.0.0.1:{}", proxy.port());
  sink_["jdbc-url"] = box().jdbc_url() + "?password=hunter2-url";
  sink_["sink.semantic"] = "exactly-once";
  sink_["sink.database"] = "test";
  sink_["sink.retry.timeout"] = "5s";
  source_["auth-token"] = "hunter2-token";
  pipeline_["log.level"] = "debug";
  const Headers token{{"Authorization", "Bearer hunter2-token"}};
  std::string shown;
  const auto show = [&](const std::string& verb, bool succeeds) {
    const Finished run = run_process(command(verb));
    EXPECT_EQ(run.exit_code == 0, succeeds) << verb << ": " << run.out << run.err;
    shown += run.out + run.err;
  };

  Sidecar sidecar = start();
  EXPECT_THAT(sidecar.post(event("log", 1), token), Is(200));
  shown += sidecar.post(event("log", 2), {{"Authorization", "Bearer hunter2-wrong"}}).body;
  shown += sidecar.get("/metrics").body;
  for (const char* verb : {"status", "check"}) show(verb, true);
  sink_["password"] = "hunter2-wrong";
  for (const char* verb : {"run", "status", "check"}) show(verb, false);
  box().stop_listening();
  shown += sidecar.post(event("log", 3), token).body;
  EXPECT_EQ(sidecar.wait(), 69);
  show("check", false);

  EXPECT_TRUE(proxy.saw_login());
  const std::string basic_login = "cm9vdDpodW50ZXIy";  // root:hunter2
  EXPECT_THAT(shown + sidecar.out() + sidecar.err(), AllOf(Not(HasSubstr("hunter2")), Not(HasSubstr(basic_login))));
}

}  // namespace
}  // namespace starsink::test
