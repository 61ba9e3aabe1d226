#include "starrocks/addresses.h"

#include "sink/fixture.h"
#include "transport/url.h"

namespace starsink::test {

TEST(Addresses, ALoadUrlBecomesAnOrigin) {
  const Config config{.load_urls = {"fe1:8030", "HTTPS://fe_2/path?x", "http://[::1]:8030", "ftp.example.com"}};
  EXPECT_THAT(starrocks::front_ends(config),
              ElementsAre("http://fe1:8030", "https://fe_2:443", "http://[::1]:8030", "http://ftp.example.com:80"));
}

TEST(Addresses, AMalformedLoadUrlIsRefusedWithoutItsPassword) {
  for (const char* url : {"fe 1:8030", "fe1:0", "fe1:99999", "fe1:port", "http://", "root:hush@fe1:8030",
                          "http://root:hush/x@fe1:8030", "jdbc:mysql://fe1:9030", "ftp://fe1:8030", "file:///tmp/x"}) {
    EXPECT_THAT(failure_of([&] { starrocks::front_ends({.load_urls = {url}}); }),
                AllOf(fails(78, "load-url", "fe1:8030"), Not(HasSubstr("hush"))))
        << url;
  }
}

TEST(Addresses, CredentialsInAJdbcUrlAreRefusedAndNotShown) {
  for (const char* url : {"jdbc:mysql://root:hush@fe1:9030", "jdbc:mysql://root:hush?x@fe1:9030?useSSL=false"}) {
    EXPECT_THAT(failure_of([&] { starrocks::sql_options({.jdbc_url = url, .load_urls = {"fe1:8030"}}); }),
                AllOf(fails(78, "jdbc-url", "credentials"), Not(HasSubstr("hush"))))
        << url;
  }
}

TEST(Addresses, ARedirectIsRewrittenAndKeepsTls) {
  const std::map<std::string, std::string> rewrites = {{"be1", "near"}, {"be2:8040", "https://proxy:9000"}};
  const auto follow = [&](const char* from, const char* to) { return starrocks::follow(from, to, rewrites); };
  EXPECT_EQ(follow("http://fe:8030", "http://root:@be1:8040/api/a%20b?x=1"), "http://near:8040/api/a%20b?x=1");
  EXPECT_EQ(follow("http://fe:8030", "http://be2:8040/api"), "https://proxy:9000/api");
  EXPECT_EQ(follow("https://fe:8443", "http://[::1]:8040/api"), "https://[::1]:8040/api");
  EXPECT_EQ(follow("http://fe:8030", "file:///tmp/x"), "");
}

TEST(Addresses, TlsThatIsHalfSetIsRefused) {
  const auto refusal = [](const std::string& parameters, const char* load_url, const char* ca_file = "") {
    Config config{.jdbc_url = "jdbc:mysql://fe:9030" + parameters, .load_urls = {load_url}};
    config.tls_ca_file = ca_file;
    return failure_of([&] { starrocks::sql_options(config); });
  };
  EXPECT_THAT(refusal("", "fe:8030", "ca.pem"), fails(78, "sink.tls.ca-file", "https://"));
  EXPECT_THAT(refusal("?useSSL=false", "http://fe:8030", "ca.pem"), fails(78, "no connection uses TLS"));
  EXPECT_THAT(refusal("?useSSL=true", "fe:8030"), fails(78, "load-url", "http://"));
  EXPECT_THAT(refusal("", "https://fe:8443"), fails(78, "jdbc-url", "useSSL=false"));
  EXPECT_THAT(refusal("?requireSSL=false", "HTTPS://fe:8443"), fails(78, "jdbc-url", "useSSL=false"));
  for (const char* doubtful : {"?ssl=true", "?useSSL=ture", "?useSSL", "?sslMode=trust", "?ssl-mode=REQUIRED",
                               "?tls=true", "/db?a=b&trustCertificateKeyStoreUrl=file:x"}) {
    EXPECT_THAT(refusal(doubtful, "fe:8030"), fails(78, "whether to use TLS")) << doubtful;
  }
}

TEST(Addresses, APortThatIsWrittenOutAsPlainNeedsNoTls) {
  const auto uses_tls = [](const std::string& parameters, const char* load_url) {
    return starrocks::sql_options({.jdbc_url = "jdbc:mysql://fe:9030" + parameters, .load_urls = {load_url}}).tls;
  };
  EXPECT_FALSE(uses_tls("?connectTimeout=5&verifyServerCertificate=false", "fe:8030"));
  EXPECT_FALSE(uses_tls("?useSSL=false&enabledTLSProtocols=TLSv1.2", "https://fe:8443"));
  EXPECT_FALSE(uses_tls("?sslMode=DISABLED", "https://fe:8443"));
  EXPECT_TRUE(uses_tls("?useSSL=yes&verifyServerCertificate=false", "http://fe:8030"));
  EXPECT_TRUE(uses_tls("?a=b;sslMode=VERIFY_CA", "https://fe:8443"));
}

TEST(Addresses, NamesAreEscapedForAUrl) { EXPECT_EQ(transport::percent_encoded("a-b_c/é &"), "a-b_c%2F%C3%A9%20%26"); }

}  // namespace starsink::test
