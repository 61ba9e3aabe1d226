#include <arpa/inet.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>

#include <csignal>
#include <filesystem>

#include "base/descriptor.h"
#include "base/text.h"
#include "kafka/kafka_job.h"

namespace starsink::test {
namespace {

/// The mock cluster has no SASL. This broker takes a PLAIN login as Kafka 0.10 did, and then hangs up.
class LoginBroker {
 public:
  LoginBroker() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    EXPECT_EQ(bind(listener_.get(), generic, size), 0);
    EXPECT_EQ(listen(listener_.get(), 8), 0);
    EXPECT_EQ(getsockname(listener_.get(), generic, &size), 0);
    port = ntohs(address.sin_port);
  }

  /// Returns "\0user\0password" of the next client, or nothing if none is waiting.
  std::string next_login() {
    pollfd waiting{listener_.get(), POLLIN, 0};
    if (poll(&waiting, 1, 0) != 1) return "";
    const Descriptor client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    const timeval patience{kPatience.count(), 0};
    setsockopt(client.get(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    // ApiVersions v3: no error, and version 0 of SaslHandshake.
    if (!answer(client.get(), std::string("\0\0\2\0\x11\0\0\0\0\0\0\0\0\0\0", 15))) return "";
    // SaslHandshake: no error, and one mechanism.
    if (!answer(client.get(), std::string("\0\0\0\0\0\1\0\5PLAIN", 13))) return "";
    std::string login = read_frame(client.get());
    write_frame(client.get(), "");
    return login;
  }

  uint16_t port = 0;

 private:
  static std::string read_frame(int client) {
    uint32_t size = 0;
    if (recv(client, &size, sizeof(size), MSG_WAITALL) != sizeof(size) || ntohl(size) > 4096) return "";
    std::string frame(ntohl(size), '\0');
    return recv(client, frame.data(), frame.size(), MSG_WAITALL) == std::ssize(frame) ? frame : "";
  }

  /// Reads a request, and replies under its correlation id.
  static bool answer(int client, const std::string& body) {
    const std::string request = read_frame(client);
    if (request.size() >= 8) write_frame(client, request.substr(4, 4) + body);
    return request.size() >= 8;
  }

  static void write_frame(int client, const std::string& content) {
    const uint32_t size = htonl(static_cast<uint32_t>(content.size()));
    const std::string frame = std::string(reinterpret_cast<const char*>(&size), sizeof(size)) + content;
    send(client, frame.data(), frame.size(), MSG_NOSIGNAL);
  }

  const Descriptor listener_{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
};

using KafkaReloading = KafkaJob;

TEST_F(KafkaReloading, TakesANewLoginAndNamesWhatNeedsARestart) {
  LoginBroker broker;
  const auto logs_in_with = [&](const std::string& password) {
    return eventually([&] { return broker.next_login() == std::string("\0etl\0", 5) + password; });
  };
  source_["properties.bootstrap.servers"] = fmt::format("127.0.0.1:{}", broker.port);
  source_.insert({{"properties.security.protocol", "sasl_plaintext"},
                  {"properties.sasl.mechanism", "PLAIN"},
                  {"properties.sasl.username", "etl"},
                  {"properties.sasl.password", "old-secret"},
                  {"properties.ssl.ca.location", directory_.write("ca.pem", "one")}});
  const std::string file = pipeline_file();
  Process& process = start();
  ASSERT_TRUE(logs_in_with("old-secret"));

  source_["properties.sasl.password"] = "new-secret";
  source_["properties.ssl.key.password"] = "key-secret";
  directory_.write("ca.pem", "another");
  std::filesystem::rename(pipeline_file(), file);
  process.signal(SIGHUP);
  EXPECT_TRUE(logs_in_with("new-secret"));
  EXPECT_TRUE(logs(process, "reloaded source.properties.sasl.password"));
  EXPECT_TRUE(logs(
      process, "need a restart: source.properties.ssl.key.password, the file in source.properties.ssl.ca.location"));
  EXPECT_FALSE(contains(process.err(), "-secret"));
}

}  // namespace
}  // namespace starsink::test
