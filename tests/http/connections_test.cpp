#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <ctime>

#include "base/text.h"
#include "http/sidecar.h"

namespace starsink::test {
namespace {

using Connections = SidecarTest;

std::string chunk(std::string_view bytes) { return fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes); }

std::string post_head(const Headers& headers) { return request_head("POST", "/v1/events", headers); }

double cpu_seconds(const Process& process) {
  clockid_t clock{};
  timespec used{};
  EXPECT_TRUE(clock_getcpuclockid(process.pid(), &clock) == 0 && clock_gettime(clock, &used) == 0);
  return static_cast<double>(used.tv_sec) + static_cast<double>(used.tv_nsec) / 1e9;
}

TEST_F(Connections, CarryRequestsInOrderHoweverTheBytesAreCut) {
  Sidecar sidecar = start();
  Client client(sidecar.port());
  client.send(post_bytes(event("orders", 1, "a")) + post_bytes("oops") + post_bytes(event("orders", 1, "b")));
  for (const int status : {200, 400, 200}) EXPECT_THAT(client.read(), Is(status));
  EXPECT_EQ(server_->value("SELECT note FROM orders"), "b");

  const std::string line = event("log", 2);
  const std::string chunked = post_head({{"Transfer-Encoding", "chunked"}}) + chunk(line.substr(0, 9)) +
                              chunk(line.substr(9)) + "0\r\nContent-Encoding: gzip\r\n\r\n";
  for (const char& byte : chunked) client.send({&byte, 1});
  EXPECT_THAT(client.read(), Is(200));
  EXPECT_THAT(client.send(post_bytes(event("log", 3), {{"Connection", "close"}})).read(), Is(200));
  EXPECT_THAT(client.read(), Is(0));
  EXPECT_EQ(ids("log"), "2 3");
}

TEST_F(Connections, Get100ContinueOnlyForABodyThatIsWanted) {
  source_["max-body-size"] = "1000";
  Sidecar sidecar = start();
  const std::string body = event("log", 1);
  Client client(sidecar.port());
  client.send(post_head({{"Expect", "100-continue"}, {"Content-Length", std::to_string(body.size())}}));
  ASSERT_THAT(client.read(), Is(100));
  EXPECT_THAT(client.send(body).read(), Is(200));
  EXPECT_THAT(sidecar.ask(post_head({{"Expect", "100-continue"}, {"Content-Length", "1001"}})), Is(413));
}

TEST_F(Connections, WithBadFramingStoreNothing) {
  source_["max-body-size"] = "1000";
  Sidecar sidecar = start();
  const std::string line = event("log", 1);
  const std::string chunked = post_head({{"Transfer-Encoding", "chunked"}}) + chunk(line);
  EXPECT_THAT(sidecar.ask("hello\r\n\r\n"), Is(400));
  EXPECT_THAT(sidecar.ask(post_head({}) + line), Is(411));
  EXPECT_THAT(sidecar.ask(post_head({{"Transfer-Encoding", "gzip"}}) + line), Is(501));
  EXPECT_THAT(sidecar.ask(post_bytes(line, {{"Transfer-Encoding", "chunked"}})), Is(400));
  EXPECT_THAT(sidecar.ask(post_head({{"Content-Length", "-1"}}) + line), Is(400));
  EXPECT_THAT(sidecar.ask(chunked + "zz\r\n"), Is(400));
  EXPECT_THAT(sidecar.ask(chunked + chunk(std::string(1000, '\n')) + chunk("")), Is(413));
  EXPECT_THAT(sidecar.ask(chunked + "1;" + std::string(100'000, 'x')), Is(431));
  EXPECT_THAT(sidecar.post(line, {{"Long", std::string(100'000, 'x')}}), Is(431));
  EXPECT_THAT(sidecar.get("/v1/other"), Says(404, "/v1/events"));
  EXPECT_THAT(sidecar.get("/v1/%65vents?a=%2F"), Is(405));
  EXPECT_THAT(sidecar.get("http://localhost/v1/events"), Is(405));
  EXPECT_THAT(sidecar.get("/v1/events%00"), Is(404));
  EXPECT_THAT(sidecar.get("*"), Is(404));
  EXPECT_EQ(sidecar.get("/v1/events").headers["allow"], "POST");

  EXPECT_THAT(sidecar.post(event("log", 2)), Is(200));
  EXPECT_EQ(ids("log"), "2");
}

TEST_F(Connections, ThatAreSlowOrVanishHoldUpNobody) {
  source_["request-timeout"] = "10min";
  Sidecar sidecar = start();
  const std::string cut_short = post_head({{"Content-Length", "60000000"}}) + event("log", 1);
  std::vector<Client> slow;
  slow.reserve(50);
  for (int i = 0; i < 50; ++i) slow.emplace_back(sidecar.port()).send(i % 2 == 0 ? cut_short : "POST /v1/ev");
  Client(sidecar.port()).send(cut_short);
  Client(sidecar.port()).send(cut_short).vanish();
  hold_commit();
  Client gone = sidecar.begin_post(event("log", 2));
  ASSERT_TRUE(await_held());
  gone.vanish();
  box().release();

  EXPECT_THAT(sidecar.post(event("log", 3)), Is(200));
  EXPECT_EQ(ids("log"), "2 3");
  EXPECT_EQ(sidecar.terminate(), 0);
}

TEST_F(Connections, TimeOutButNotWhileTheyWaitForTheServer) {
  source_["request-timeout"] = "1s";
  source_["idle-timeout"] = "1s";
  Sidecar sidecar = start();
  hold_commit();
  Client waiting = sidecar.begin_post(event("log", 1));
  ASSERT_TRUE(await_held());
  Client idle(sidecar.port());
  EXPECT_THAT(sidecar.ask(post_head({{"Content-Length", "99"}}) + event("log", 2)), Says(408, "request-timeout"));
  EXPECT_THAT(idle.read(), Is(0));
  box().release();
  EXPECT_THAT(waiting.read(), Is(200));
  EXPECT_EQ(ids("log"), "1");
}

TEST_F(Connections, ShareBoundedMemoryForUnfinishedBodies) {
  source_["max-body-size"] = "4mb";
  source_["request-timeout"] = "10min";
  Sidecar sidecar = start();
  const std::string unfinished = post_head({{"Content-Length", "4000001"}}) + std::string(4'000'000, '\n');
  std::vector<Client> stalled;
  stalled.reserve(16);
  for (int i = 0; i < 16; ++i) stalled.emplace_back(sidecar.port()).send(unfinished);
  // 16 MiB holds four of them. The others are refused or dropped.
  ASSERT_TRUE(wait_until([&] { return std::ranges::count_if(stalled, &Client::readable) >= 12; }));

  EXPECT_THAT(sidecar.post(event("log", 1)), Is(200));
  const std::string large = event("log", 2) + std::string(4'000'000, '\n');
  EXPECT_TRUE(wait_until([&] { return sidecar.post(large).status == 200; })) << "a stalled upload gives way";
  EXPECT_EQ(ids("log"), "1 2");
}

TEST_F(Connections, ThatAreIdleMakeWayAtTheLimit) {
  source_["max-connections"] = "4";
  source_["idle-timeout"] = "10min";
  Sidecar sidecar = start();
  hold_commit();
  Client waiting = sidecar.begin_post(event("log", 1));
  ASSERT_TRUE(await_held());
  std::vector<Client> idle;
  idle.reserve(3);
  for (int i = 0; i < 3; ++i) idle.emplace_back(sidecar.port());
  EXPECT_THAT(sidecar.get("/healthz"), Is(200));
  EXPECT_TRUE(wait_until([&] { return std::ranges::count_if(idle, &Client::readable) == 1; }));
  box().release();
  EXPECT_THAT(waiting.read(), Is(200));
}

TEST_F(Connections, WaitWithoutSpinningWhileDescriptorsAreUsedUp) {
  Sidecar sidecar = start();
  rlimit usual{};
  ASSERT_EQ(prlimit(sidecar.pid(), RLIMIT_NOFILE, nullptr, &usual), 0);
  const rlimit none{3, usual.rlim_max};
  ASSERT_EQ(prlimit(sidecar.pid(), RLIMIT_NOFILE, &none, nullptr), 0);
  Client client = sidecar.begin_post(event("log", 1));
  ASSERT_TRUE(wait_until([&] { return contains(sidecar.err(), "limit on open files"); }));
  const double cpu_before = cpu_seconds(sidecar);
  EXPECT_FALSE(wait_until([&] { return client.readable(); }, std::chrono::seconds{2}));
  // Waiting takes milliseconds. Spinning would take the two seconds, or its share of them.
  EXPECT_LT(cpu_seconds(sidecar) - cpu_before, 0.4);

  ASSERT_EQ(prlimit(sidecar.pid(), RLIMIT_NOFILE, &usual, nullptr), 0);
  EXPECT_THAT(client.read(), Is(200));
  EXPECT_GE(sidecar.metric("process_cpu_seconds_total"), 0);
}

TEST_F(Connections, NeedTheTokenToWriteButNotToProbe) {
  source_["auth-token-file"] = files_.write("token", "open-sesame\n");
  Sidecar sidecar = start();
  EXPECT_EQ(sidecar.post(event("log", 1)).headers["www-authenticate"], "Bearer");
  for (const char* wrong : {"Bearer", "Bearer open-sesam", "Bearer open-sesame2", "Basic open-sesame", "open-sesame"}) {
    EXPECT_THAT(sidecar.post(event("log", 1), {{"Authorization", wrong}}), Is(401)) << wrong;
  }
  EXPECT_THAT(sidecar.post(event("log", 2), {{"Authorization", "bearer open-sesame"}}), Is(200));
  EXPECT_THAT(sidecar.get("/readyz"), Is(200));
  EXPECT_EQ(ids("log"), "2");
}

TEST_F(Connections, FromWebPagesNeedAToken) {
  EXPECT_THAT(start().post(event("log", 1), {{"Origin", "null"}}), Says(403, "source.auth-token"));
}

// `check` does not listen, so no port is ever opened beyond loopback.
TEST_F(Connections, FromBeyondLoopbackNeedATokenOrAnOptOut) {
  source_["listen"] = "0.0.0.0:0";
  const Finished refused = run_process(command("check"));
  EXPECT_EQ(refused.exit_code, 78);
  EXPECT_THAT(refused.out + refused.err, AllOf(HasSubstr("source.auth-token"), HasSubstr("allow-unauthenticated")));
  source_["auth-token-file"] = files_.write("token", "\n");
  EXPECT_EQ(run_process(command("check")).exit_code, 78);
  files_.write("token", "open-sesame");
  EXPECT_EQ(run_process(command("check")).exit_code, 0);
  source_.erase("auth-token-file");
  source_["allow-unauthenticated"] = "true";
  EXPECT_EQ(run_process(command("check")).exit_code, 0);
}

TEST_F(Connections, CanUseTls) {
  make_certificate("source");
  make_certificate("other");
  source_["tls.cert-file"] = "source.pem";
  source_["tls.key-file"] = "other.key";
  const Finished refused = run_process(command());
  EXPECT_EQ(refused.exit_code, 78);
  EXPECT_THAT(refused.err, HasSubstr("source.tls.key-file"));

  source_["tls.key-file"] = "source.key";
  Sidecar sidecar = start();
  const Client silent(sidecar.port());
  EXPECT_THAT(sidecar.post(event("log", 1)), Is(0));
  for (const char* connection : {"Connection: keep-alive", "Connection: close"}) {
    const Finished curl =
        run_process({"curl", "-sS", "--noproxy", "*", "--cacert", files_.path("source.pem"), "-H", connection,
                     "--data-binary", "@-", fmt::format("https://127.0.0.1:{}/v1/events", sidecar.port())},
                    event("log", 2, std::string(1'000'000, 'x')) + std::string(100'000, '\n'));
    EXPECT_EQ(curl.out, "{\"outcome\":\"stored\"}\n") << curl.err;
  }
  EXPECT_EQ(ids("log"), "2 2");
  EXPECT_EQ(sidecar.terminate(), 0);
}

}  // namespace
}  // namespace starsink::test
