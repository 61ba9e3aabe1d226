#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http/client.h"
#include "support/process.h"
#include "support/test_server.h"

namespace starsink::test {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

MATCHER_P(Is, status, "") { return arg.status == status; }

MATCHER_P2(Says, status, text, "") {
  const bool needs_retry_after = status == 429 || status == 503;
  return arg.status == status && arg.body.find(text) != std::string::npos &&
         arg.headers.contains("retry-after") == needs_retry_after;
}

/// A running `starsink run`, with the port that it logged.
class Sidecar : public Process {
 public:
  /// Returns once `announcement` and a URL are in the log. Throws if it exits first.
  explicit Sidecar(const std::vector<std::string>& command, std::string_view announcement = "listening on ");

  [[nodiscard]] uint16_t port() const { return port_; }
  [[nodiscard]] Answer ask(std::string_view bytes) const { return Client(port_).send(bytes).read(); }
  [[nodiscard]] Answer get(std::string_view path) const { return ask(request_head("GET", path, {})); }
  [[nodiscard]] Answer post(std::string_view body, const Headers& headers = {}) const {
    return ask(post_bytes(body, headers));
  }
  /// Sends a request, and leaves its answer to be read.
  [[nodiscard]] Client begin_post(std::string_view body, const Headers& headers = {}) const;
  /// A sample of /metrics, by its name and labels; -1 if there is none.
  [[nodiscard]] double metric(const std::string& sample) const;
  /// Whether that many requests come to wait for their answers.
  [[nodiscard]] bool await_waiting(int count) const;
  /// Sends SIGTERM, and returns the exit code.
  int terminate();

 private:
  uint16_t port_ = 0;
};

/// A server with the keyed table `orders` and the keyless `log`, and the pipeline file of an HTTP source for them.
class SidecarTest : public ::testing::Test {
 protected:
  using Options = std::map<std::string, std::string>;

  void SetUp() override;
  /// Replaces the server by one with these options.
  void open_server(const sandbox::Options& options);
  /// Makes a self-signed certificate for `names`, such as "IP:127.0.0.1", as `file`.pem and `file`.key.
  void make_certificate(const std::string& file, const std::string& names = "IP:127.0.0.1");

  /// Writes the pipeline file from the options as they are now.
  std::vector<std::string> command(const std::string& verb = "run");
  Sidecar start() { return Sidecar(command()); }
  /// Runs the pipeline to its end on stdin.
  Finished run_input(std::string_view input);

  sandbox::Sandbox& box() { return server_->sandbox(); }
  /// Makes the next commit wait for `box().release()`.
  void hold_commit() { box().inject("commit:hold"); }
  [[nodiscard]] bool await_held();
  /// The ids in a table, sorted and joined by spaces.
  std::string ids(std::string_view table);

  TempDir files_;
  std::optional<TestServer> server_;
  Options source_{{"type", "http"}, {"format", "events"}, {"listen", "127.0.0.1:0"}};
  Options sink_{{"sink.transaction.multi-table.enabled", "true"}, {"sink.buffer-flush.interval-ms", "20"}};
  Options pipeline_{{"name", "job"}};
};

/// One line of the events format.
std::string event(std::string_view table, int id, std::string_view note = "");
std::string gzipped(std::string_view text);

}  // namespace starsink::test
