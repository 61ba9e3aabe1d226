#include <fmt/format.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <fstream>

#include "base/text.h"
#include "http/sidecar.h"

namespace starsink::test {
namespace {

class Reloading : public SidecarTest {
 protected:
  /// Writes the pipeline file again, and reloads it.
  std::string reload(Process& process, std::string_view last_line = "SIGHUP: ") {
    command();
    return hang_up(process, last_line);
  }

  /// Sends SIGHUP, and returns what is logged until `last_line`.
  static std::string hang_up(Process& process, std::string_view last_line = "SIGHUP: ") {
    const size_t before = process.err().size();
    process.signal(SIGHUP);
    EXPECT_TRUE(wait_until([&] { return contains(process.err().substr(before), last_line) || !process.running(); }));
    return process.err().substr(before);
  }

  static int status_with(const Sidecar& sidecar, const std::string& token) {
    return sidecar.post(event("orders", 1), {{"Authorization", "Bearer " + token}}).status;
  }

  void set_password(const std::string& password) {
    box().configure([&](auto& options) { options.password = password; });
  }

  void copy(const std::string& from, const std::string& to) { files_.write(to, read_file(files_.path(from))); }

  bool is_trusted_by(const Sidecar& sidecar, const std::string& ca_file) {
    return run_process({"curl", "-sS", "--noproxy", "*", "--cacert", files_.path(ca_file),
                        fmt::format("https://127.0.0.1:{}/healthz", sidecar.port())})
               .exit_code == 0;
  }
};

TEST_F(Reloading, RotatesATokenInThePipelineFile) {
  source_["auth-token"] = "old-secret";
  Sidecar sidecar = start();
  EXPECT_EQ(status_with(sidecar, "new-secret"), 401);

  source_["second-auth-token"] = "new-secret";
  EXPECT_THAT(reload(sidecar), HasSubstr("reloaded source.second-auth-token"));
  EXPECT_EQ(status_with(sidecar, "old-secret"), 200);
  EXPECT_EQ(status_with(sidecar, "new-secret"), 200);
  EXPECT_EQ(status_with(sidecar, ""), 401);

  source_["auth-token"] = "new-secret";
  source_.erase("second-auth-token");
  reload(sidecar);
  EXPECT_EQ(status_with(sidecar, "old-secret"), 401);
  EXPECT_EQ(status_with(sidecar, "new-secret"), 200);
  EXPECT_EQ(sidecar.terminate(), 0);
  EXPECT_THAT(sidecar.err(), Not(HasSubstr("-secret")));
}

TEST_F(Reloading, RotatesTheTokensOfAFileAndKeepsThemIfItIsInvalid) {
  source_["auth-token-file"] = files_.write("token", "first\n");
  Sidecar sidecar = start();
  files_.write("token", "second\r\n\nthird\n");
  hang_up(sidecar);
  for (const char* content : {"", "a\nb\nc\n"}) {
    files_.write("token", content);
    EXPECT_THAT(hang_up(sidecar), AllOf(HasSubstr("nothing was reloaded"), HasSubstr("source.auth-token-file")));
  }
  std::filesystem::remove(files_.path("token"));
  ASSERT_EQ(mkfifo(files_.path("token").c_str(), 0600), 0);
  EXPECT_THAT(hang_up(sidecar), HasSubstr("can be read only once"));
  for (const char* token : {"first", "a"}) EXPECT_EQ(status_with(sidecar, token), 401);
  for (const char* token : {"second", "third"}) EXPECT_EQ(status_with(sidecar, token), 200);
}

TEST_F(Reloading, KeepsTheLastTokenUntilARestart) {
  source_["auth-token-file"] = files_.write("token", "first\n");
  Sidecar sidecar = start();
  source_.erase("auth-token-file");
  EXPECT_THAT(reload(sidecar, "a restart"), HasSubstr("need a restart: source.auth-token-file"));
  EXPECT_EQ(status_with(sidecar, "wrong"), 401);
  EXPECT_EQ(status_with(sidecar, "first"), 200);

  source_["auth-token"] = "second";
  EXPECT_THAT(reload(sidecar), HasSubstr("reloaded source.auth-token, source.auth-token-file"));
  source_.erase("auth-token");
  EXPECT_THAT(reload(sidecar, "a restart"), HasSubstr("need a restart: source.auth-token"));
  EXPECT_EQ(status_with(sidecar, "first"), 401);
  EXPECT_EQ(status_with(sidecar, "second"), 200);
}

TEST_F(Reloading, TakesANewPasswordOnceTheOldOneIsRefused) {
  set_password("old-secret");
  sink_["password"] = "old-secret";
  Sidecar sidecar = start();
  sink_["password"] = "new-secret";
  EXPECT_THAT(reload(sidecar), HasSubstr("reloaded sink.password"));
  EXPECT_THAT(sidecar.post(event("orders", 1)), Is(200));
  set_password("new-secret");
  EXPECT_THAT(sidecar.post(event("orders", 2)), Is(200));

  sink_["password-file"] = "password";
  EXPECT_THAT(reload(sidecar), AllOf(HasSubstr("nothing was reloaded"), HasSubstr("password-file")));
  files_.write("password", "filed-secret\n");
  EXPECT_THAT(hang_up(sidecar), HasSubstr("reloaded sink.password-file"));
  set_password("filed-secret");
  EXPECT_THAT(sidecar.post(event("orders", 3)), Is(200));
  EXPECT_EQ(ids("orders"), "1 2 3");
}

TEST_F(Reloading, MasksNewSecretsAndOldOnes) {
  source_["auth-token"] = "secret";
  Sidecar sidecar = start();
  source_.erase("auth-token");
  source_["auth-token-file"] = files_.write("token", "filed-token\n");
  sink_["password"] = "secret-and-more";
  reload(sidecar);
  pipeline_["log.level"] = "secret, filed-token, secret-and-more";
  EXPECT_THAT(reload(sidecar), HasSubstr("'****, ****, ****' is not"));
}

TEST_F(Reloading, NamesEveryOtherChangeWithoutItsValue) {
  const std::string lists = "route:\n  - source-table: a.b\n    sink-table: test.{}\ntables:\n  - name: test.log\n{}";
  const std::vector<std::string> words = command();
  files_.append("pipeline.yaml", fmt::format(fmt::runtime(lists), "log", ""));
  Sidecar sidecar(words);
  EXPECT_THAT(hang_up(sidecar), HasSubstr("no option that reloads has changed"));

  pipeline_["parallelism"] = "2";
  sink_["sink.properties.timezone"] = "Europe/Berlin";
  sink_["sink.proxy"] = "http://me:hunter2@127.0.0.1:1";
  source_["tls.cert-file"] = source_["tls.key-file"] = "none.pem";
  command();
  files_.append("pipeline.yaml", fmt::format(fmt::runtime(lists), "orders", "  - name: test.orders\n"));
  for (int time = 0; time < 2; ++time) {
    EXPECT_THAT(hang_up(sidecar, "need a restart"),
                HasSubstr("need a restart: source.tls.cert-file, source.tls.key-file, sink.proxy, "
                          "sink.properties.timezone, pipeline.parallelism, sink-table of route 1, tables\n"));
  }
  EXPECT_THAT(sidecar.post(event("orders", 1)), Is(200));
  EXPECT_THAT(sidecar.err(), Not(HasSubstr("hunter2")));
}

TEST_F(Reloading, ChangesTheLogLevelUnlessAnythingIsInvalid) {
  source_["auth-token"] = "old-secret";
  pipeline_["log.level"] = "info";
  Sidecar sidecar = start();
  pipeline_["log.level"] = "warning";
  pipeline_["max-tables"] = "7";
  EXPECT_THAT(reload(sidecar, "need a restart"), Not(HasSubstr("info: ")));

  pipeline_["log.level"] = "info";
  source_["auth-token"] = "new-secret";
  sink_["username"] = "with:colon";
  EXPECT_THAT(reload(sidecar), AllOf(HasSubstr("nothing was reloaded"), HasSubstr("without a colon")));
  files_.write("pipeline.yaml", "source: [");
  EXPECT_THAT(hang_up(sidecar), AllOf(HasSubstr("nothing was reloaded"), HasSubstr("pipeline.yaml")));
  EXPECT_EQ(status_with(sidecar, "old-secret"), 200);

  sink_.erase("username");
  EXPECT_THAT(reload(sidecar), HasSubstr("info: SIGHUP: reloaded source.auth-token, pipeline.log.level"));
}

TEST_F(Reloading, ServesANewCertificateUnlessItsKeyIsWrong) {
  make_certificate("source");
  make_certificate("next");
  copy("source.pem", "first.pem");
  source_["tls.cert-file"] = "source.pem";
  source_["tls.key-file"] = "source.key";
  Sidecar sidecar = start();
  copy("next.pem", "source.pem");
  EXPECT_THAT(hang_up(sidecar), AllOf(HasSubstr("nothing was reloaded"), HasSubstr("source.tls.key-file")));
  EXPECT_TRUE(is_trusted_by(sidecar, "first.pem"));

  source_["tls.key-file"] = "next.key";
  reload(sidecar);
  EXPECT_TRUE(is_trusted_by(sidecar, "next.pem"));
  EXPECT_FALSE(is_trusted_by(sidecar, "first.pem"));
  EXPECT_EQ(sidecar.terminate(), 0);
}

class ReloadingTheCa : public Reloading, public ::testing::WithParamInterface<bool> {};

TEST_P(ReloadingTheCa, AppliesToNewConnectionsUnlessItIsInvalid) {
  const bool sql = GetParam();
  make_certificate("server");
  make_certificate("stranger");
  open_server({.tls_certificate_file = files_.path("server.pem"), .tls_key_file = files_.path("server.key")});
  sink_["jdbc-url"] = box().jdbc_url() + (sql ? "?useSSL=true" : "?useSSL=false");
  sink_["load-url"] = fmt::format("https://127.0.0.1:{}", box().http_port());
  sink_["sink.tls.ca-file"] = "ca.pem";
  const auto drop_connections = [&] {
    box().stop_listening();
    box().resume_listening();
  };
  copy("server.pem", "ca.pem");
  Sidecar sidecar = start();

  files_.write("ca.pem", "half a certif");
  EXPECT_THAT(hang_up(sidecar), AllOf(HasSubstr("nothing was reloaded"), HasSubstr("sink.tls.ca-file")));
  drop_connections();
  EXPECT_THAT(sidecar.post(event("orders", 1)), Is(200));

  sink_["sink.tls.ca-file"] = "stranger.pem";
  EXPECT_THAT(reload(sidecar), HasSubstr("reloaded sink.tls.ca-file"));
  drop_connections();
  // On the SQL port a bad certificate looks like a handshake that was cut, so it is retried.
  const size_t logged = sidecar.err().size();
  Client client = sidecar.begin_post(event("log", 2));
  if (sql) {
    EXPECT_TRUE(wait_until([&] { return contains(sidecar.err().substr(logged), "certificate"); })) << sidecar.err();
  } else {
    EXPECT_THAT(client.read().body, HasSubstr("name the server's CA"));
  }
  EXPECT_EQ(ids("log"), "");
}

INSTANTIATE_TEST_SUITE_P(, ReloadingTheCa, ::testing::Bool(),
                         [](const auto& test) { return test.param ? "BothPorts" : "HttpPort"; });

TEST_F(Reloading, WaitsDuringStartupAndDoesNotReadAPipeAgain) {
  source_["auth-token-file"] = files_.write("token", "first\n");
  const std::string text = read_file(command().back());
  const std::string pipe = files_.path("pipe");
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  Process process({starsink_binary(), "run", pipe});
  {
    std::ofstream writer(pipe);  // It opens once the process is reading its pipeline.
    process.signal(SIGHUP);
    writer << text;
  }
  ASSERT_TRUE(wait_until([&] { return contains(process.err(), "SIGHUP: reloaded") || !process.running(); }));
  EXPECT_THAT(process.err(), AllOf(HasSubstr("cannot be read again"), HasSubstr("the file " + files_.path("token"))));
  process.signal(SIGTERM);
  EXPECT_EQ(process.wait(), 0);
}

TEST_F(Reloading, IsNoSecondSignal) {
  Sidecar sidecar = start();
  hold_commit();
  Client client = sidecar.begin_post(event("orders", 1));
  ASSERT_TRUE(await_held());
  hang_up(sidecar);
  sidecar.signal(SIGTERM);
  ASSERT_TRUE(wait_until([&] { return sidecar.get("/readyz").status == 503; }));
  hang_up(sidecar);
  box().release();
  EXPECT_THAT(client.read(), Is(200));
  EXPECT_EQ(sidecar.wait(), 0);
}

}  // namespace
}  // namespace starsink::test
