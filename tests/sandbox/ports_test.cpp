#include <curl/curl.h>

#include <future>

#include "sandbox/cluster_driver.h"
#include "support/process.h"
#include "support/test_server.h"

namespace starsink::sandbox {
namespace {

/// An HTTP client with a single libcurl handle, so that it reuses its connections.
class CurlClient {
 public:
  explicit CurlClient(std::string base_url) : base_url_(std::move(base_url)) {
    set(CURLOPT_USERPWD, "root:");
    set(CURLOPT_PROXY, "");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_UNRESTRICTED_AUTH, 1L);
    set(CURLOPT_TIMEOUT, static_cast<long>(test::kPatience.count()));
    set(CURLOPT_EXPECT_100_TIMEOUT_MS, 60'000L);
    set(
        CURLOPT_WRITEFUNCTION, +[](char* bytes, std::size_t, std::size_t size, std::string* reply) {
          reply->append(bytes, size);
          return size;
        });
  }

  template <typename T>
  void set(CURLoption option, T value) {
    curl_easy_setopt(curl_.get(), option, value);
  }

  /// Returns the reply's `Status`, or the HTTP code if that is not 200, or libcurl's error.
  std::string send(const char* method, const std::string& path, const std::vector<std::string>& headers,
                   const std::string& body = "") {
    curl_slist* list = nullptr;
    for (const auto& header : headers) list = curl_slist_append(list, header.c_str());
    std::string reply;
    set(CURLOPT_URL, (base_url_ + path).c_str());
    set(CURLOPT_CUSTOMREQUEST, method);
    set(CURLOPT_HTTPHEADER, list);
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(body.size()));
    set(CURLOPT_POSTFIELDS, body.data());
    set(CURLOPT_WRITEDATA, &reply);
    const CURLcode result = curl_easy_perform(curl_.get());
    curl_slist_free_all(list);
    if (result != CURLE_OK) return std::string("failed: ") + curl_easy_strerror(result);
    long status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    return status == 200 ? member(reply, "Status") + member(reply, "status") : std::to_string(status);
  }

  std::string transaction(const std::string& operation, const std::string& body = "",
                          const std::string& header = "Expect: 100-continue") {
    return send(operation == "load" ? "PUT" : "POST", "/api/transaction/" + operation,
                {"db: test", "label: L", "table: t", "transaction_type: multi", header}, body);
  }
  std::string health() { return send("GET", "/api/health", {}); }
  std::string redirect() const {
    const char* url = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &url);
    return url != nullptr ? url : "";
  }
  curl_off_t uploaded() const {
    curl_off_t bytes = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_SIZE_UPLOAD_T, &bytes);
    return bytes;
  }

 private:
  std::string base_url_;
  std::unique_ptr<CURL, void (*)(CURL*)> curl_{curl_easy_init(), curl_easy_cleanup};
};

std::string loopback(std::uint16_t port) { return "127.0.0.1:" + std::to_string(port); }

class SandboxPorts : public testing::Test {
 protected:
  SandboxPorts() { server.query("CREATE DATABASE test; USE test; CREATE TABLE t (id INT, v STRING) PRIMARY KEY (id)"); }

  std::string rows() { return ClusterDriver::flattened(server.query("SELECT * FROM t ORDER BY id")); }
  /// Finds the BE that receives the open transaction's table.
  std::string backend() {
    CurlClient asker(loopback(server.http_port()));
    asker.set(CURLOPT_FOLLOWLOCATION, 0L);
    EXPECT_EQ(asker.transaction("load"), "307");
    return asker.redirect().substr(0, asker.redirect().find("/api"));
  }

  Sandbox server{{.followers = 1}};
  CurlClient curl{loopback(server.http_port(1))};
};

TEST_F(SandboxPorts, ALoadFollowsTwoRedirectsAndEachHopChecksCredentials) {
  std::string seen;
  server.on_commit([&](const Commit&) { seen = rows(); });
  EXPECT_EQ(curl.transaction("begin"), "OK");
  EXPECT_EQ(curl.transaction("load", "1\ta\n"), "OK");
  curl.set(CURLOPT_UNRESTRICTED_AUTH, 0L);
  EXPECT_EQ(curl.transaction("commit"), "401");
  curl.set(CURLOPT_UNRESTRICTED_AUTH, 1L);
  EXPECT_EQ(curl.transaction("commit"), "OK");
  EXPECT_EQ(seen, "1|a");
  EXPECT_EQ(server.stats().labels_committed, 1);
  const auto loads = server.requests(RequestKind::kLoad);
  ASSERT_EQ(loads.size(), 1);
  EXPECT_EQ(loads[0].body_bytes, 4);
  EXPECT_FALSE(loads[0].headers.contains("authorization"));
}

TEST_F(SandboxPorts, NoBodyIsAskedForByAFrontendOrForARefusedLoad) {
  curl.transaction("begin");
  server.configure([](Options& options) { options.backend_host = "be-0.invalid"; });
  CurlClient leader(loopback(server.http_port()));
  leader.set(CURLOPT_FOLLOWLOCATION, 0L);
  EXPECT_EQ(leader.transaction("load", "1\ta\n"), "307");
  EXPECT_THAT(leader.redirect(), StartsWith("http://be-0.invalid:"));
  EXPECT_EQ(leader.uploaded(), 0);
  curl.transaction("rollback");
  CurlClient direct(loopback(server.backend_port(0)));
  EXPECT_EQ(direct.transaction("load", "1\ta\n"), "TXN_NOT_EXISTS");
  EXPECT_EQ(direct.uploaded(), 0);
  EXPECT_EQ(direct.transaction("begin"), "INVALID_ARGUMENT");
}

TEST_F(SandboxPorts, APlainLoadNeedsExpectAndAHeadOfLimitedSize) {
  const std::string path = "/api/test/t/_stream_load";
  EXPECT_EQ(curl.send("PUT", path, {"Expect:"}, "1\ta\n"), "FAILED");
  EXPECT_EQ(curl.send("PUT", path, {"Expect: 100-continue", "columns: " + std::string(33'000, 'c')}), "400");
  EXPECT_EQ(curl.send("PUT", path, {"Expect: 100-continue", "Transfer-Encoding: chunked"}, "1\ta\n"), "Success");
  EXPECT_EQ(rows(), "1|a");
}

TEST_F(SandboxPorts, AHeldLoadKeepsItsTableBusy) {
  curl.transaction("begin");
  server.inject("load:hold");
  auto held =
      std::async(std::launch::async, [url = backend()] { return CurlClient(url).transaction("load", "1\ta\n"); });
  ASSERT_TRUE(test::wait_until([&] { return server.stats().held_requests == 1; }));
  EXPECT_EQ(curl.transaction("load", "2\tb\n"), "TXN_IN_PROCESSING");
  server.release();
  EXPECT_EQ(held.get(), "OK");
  EXPECT_EQ(curl.transaction("load", "2\tb\n"), "OK");
}

TEST_F(SandboxPorts, WhatArrivedOfAnAbandonedBodyIsCommitted) {
  curl.transaction("begin");
  const std::string url = backend();
  {
    CurlClient quitter(url);
    quitter.set(CURLOPT_TIMEOUT, 1L);
    EXPECT_THAT(quitter.transaction("load", "1\thal", "Content-Length: 100"), StartsWith("failed"));
  }
  ASSERT_TRUE(test::wait_until([&] { return CurlClient(url).transaction("load") == "OK"; }));
  curl.transaction("commit");
  EXPECT_EQ(rows(), "1|hal");
}

TEST_F(SandboxPorts, DelaysPassWithRealTimeOrWhenTheClockIsAdvanced) {
  server.configure([](Options& options) { options.reply_delay = std::chrono::milliseconds(20); });
  EXPECT_EQ(curl.transaction("begin"), "OK");
  server.advance_clock(20s);
  EXPECT_EQ(curl.transaction("load", "1\ta\n"), "FAILED");
}

TEST_F(SandboxPorts, AnOutageClosesThePortsAndTheSameOnesComeBack) {
  test::SqlClient sql(loopback(server.mysql_port()), "root", "");
  server.stop_listening(1);
  EXPECT_THAT(curl.health(), HasSubstr("connect"));
  EXPECT_NO_THROW(sql.rows("SYNC"));
  server.stop_listening();
  EXPECT_THROW(sql.rows("SYNC"), Error);
  server.resume_listening();
  EXPECT_EQ(curl.health(), "OK");
  EXPECT_THROW(Sandbox({.http_port = server.http_port()}), Error);
}

TEST_F(SandboxPorts, ServesManyConnectionsAtOnce) {
  constexpr int kConnections = 256;
  std::vector<CurlClient> clients;
  for (int i = 0; i < kConnections; ++i) clients.emplace_back(loopback(server.http_port()));
  for (int round = 0; round < 2; ++round) {
    for (auto& client : clients) ASSERT_EQ(client.health(), "OK");
  }
  EXPECT_EQ(server.stats().http_connections, kConnections);
}

TEST_F(SandboxPorts, ConnectorCppMeetsPasswordsPrivilegesAndFaults) {
  const std::string address = loopback(server.mysql_port());
  const auto with_code = [](int code) { return testing::Throws<Error>(testing::Property(&Error::code, code)); };
  server.configure([](Options& options) {
    options.password = "s3cret";
    options.allow_ddl = false;
  });
  EXPECT_THAT([&] { test::SqlClient(address, "root", "wrong"); }, with_code(1045));
  EXPECT_EQ(curl.transaction("begin"), "401");
  test::SqlClient sql(address, "root", "s3cret");
  EXPECT_THAT([&] { sql.rows("DROP TABLE test.t"); }, with_code(5203));
  const std::string text(60'000, 'x');
  sql.rows("INSERT INTO test.t VALUES (1, NULL), (2, '" + text + "')");
  EXPECT_EQ(sql.rows("SELECT * FROM test.t ORDER BY id"), (test::Rows{{"1", "NULL"}, {"2", text}}));
  server.inject("sql:lose-reply,text=DELETE");
  EXPECT_THAT([&] { sql.rows("DELETE FROM test.t WHERE id = 2"); }, with_code(2013));
  EXPECT_EQ(rows(), "1|NULL");
  EXPECT_THAT(server.requests(RequestKind::kSql).back().statement, StartsWith("DELETE"));
}

TEST_F(SandboxPorts, TheMariadbClientQueriesIt) {
  const auto run = test::run_process(
      {"mariadb", "--no-defaults", "-h127.0.0.1", "-P" + std::to_string(server.mysql_port()), "-uroot", "test"},
      "INSERT INTO t VALUES (1, 'é');\nSELECT COUNT(*) AS n FROM t;\nSELECT * FROM missing;\n");
  EXPECT_EQ(run.out, "n\n1\n");
  EXPECT_THAT(run.err, HasSubstr("ERROR 5502 (42602)"));
}

TEST_F(SandboxPorts, APasswordIsEnforcedForTheMariadbClientAndAtEveryNode) {
  server.configure([](Options& options) { options.password = "s3cret"; });
  const auto login = [&](const std::string& password) {
    return test::run_process({"mariadb", "--no-defaults", "-h127.0.0.1", "-P" + std::to_string(server.mysql_port()),
                              "-uroot", "--password=" + password},
                             "SELECT 7 AS n;");
  };
  EXPECT_EQ(login("s3cret").out, "n\n7\n");
  for (const char* wrong : {"", "S3cret"}) EXPECT_THAT(login(wrong).err, HasSubstr("ERROR 1045"));
  EXPECT_EQ(CurlClient(loopback(server.backend_port(0))).transaction("load", "1\ta\n"), "401");
  EXPECT_EQ(curl.transaction("begin"), "401");
  curl.set(CURLOPT_USERPWD, "root:s3cret");
  EXPECT_EQ(curl.transaction("begin"), "OK");
}

TEST(SandboxTls, CoversBothPortsWhileRedirectsSayHttp) {
  const test::TempDir directory;
  const std::string certificate = directory.path("certificate.pem");
  const std::string key = directory.path("key.pem");
  ASSERT_EQ(test::run_process({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                               "-nodes", "-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout",
                               key, "-out", certificate})
                .exit_code,
            0);
  Sandbox server({.followers = 1, .tls_certificate_file = certificate, .tls_key_file = key});
  CurlClient curl("https://" + loopback(server.http_port(1)));
  curl.set(CURLOPT_CAINFO, certificate.c_str());
  curl.set(CURLOPT_FOLLOWLOCATION, 0L);
  EXPECT_EQ(curl.transaction("begin"), "307");
  EXPECT_THAT(curl.redirect(), StartsWith("http://"));
  EXPECT_THAT(CurlClient(loopback(server.http_port())).health(), StartsWith("failed"));
  EXPECT_EQ(test::SqlClient(loopback(server.mysql_port()), "root", "", certificate).rows("SELECT 1"),
            test::Rows{{"1"}});
  EXPECT_THROW(Sandbox({.tls_certificate_file = certificate}), Error);

  Sandbox real({.tls_certificate_file = certificate, .tls_key_file = key, .tls_on_back_ends = false});
  EXPECT_EQ(CurlClient(loopback(real.backend_port(0))).health(), "OK");
  EXPECT_THAT(CurlClient(loopback(real.http_port())).health(), StartsWith("failed"));
}

// Runs a second copy of this program, with a sandbox in the place of a real cluster.
TEST(TestServerFixture, UsesTheClusterThatTheEnvironmentNames) {
  Sandbox cluster({.username = "etl", .password = "pw"});
  const auto run = test::run_process({"/proc/self/exe", "--gtest_filter=TestServerFixture.HasADatabaseOfItsOwn"}, "",
                                     {{{"STARSINK_TEST_JDBC_URL", cluster.jdbc_url()},
                                       {"STARSINK_TEST_LOAD_URL", cluster.load_url()},
                                       {"STARSINK_TEST_USERNAME", "etl"},
                                       {"STARSINK_TEST_PASSWORD", "pw"}}});
  EXPECT_EQ(run.exit_code, 0) << run.out;
  EXPECT_EQ(cluster.stats().mysql_connections, 1);
  EXPECT_EQ(ClusterDriver::flattened(cluster.query("SHOW DATABASES")), "information_schema");
}

TEST(TestServerFixture, HasADatabaseOfItsOwn) {
  test::TestServer server;
  server.create_table("t", "id INT, v INT", "id");
  server.execute("INSERT INTO t VALUES (1, NULL)");
  EXPECT_EQ(server.rows("SELECT * FROM " + server.database() + ".t"), (test::Rows{{"1", "NULL"}}));
}

}  // namespace
}  // namespace starsink::sandbox
