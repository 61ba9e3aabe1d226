#include "http/sidecar.h"

#include <fmt/format.h>

#include <csignal>
#include <stdexcept>

#include "base/text.h"

namespace starsink::test {
namespace {

std::string yaml_block(std::string_view name, const std::map<std::string, std::string>& options) {
  std::string block = fmt::format("{}:\n", name);
  for (const auto& [key, value] : options) block += fmt::format("  {}: {}\n", key, json_string(value));
  return block;
}

}  // namespace

Sidecar::Sidecar(const std::vector<std::string>& command, std::string_view announcement) : Process(command) {
  if (!wait_until([&] { return contains(err(), announcement) || !running(); }) || !contains(err(), announcement)) {
    throw std::runtime_error("starsink did not start: " + err());
  }
  const std::string log = err();
  const size_t host = log.find("//", log.find(announcement));
  port_ = static_cast<uint16_t>(std::stoi(log.substr(log.find(':', host) + 1)));
}

Client Sidecar::begin_post(std::string_view body, const Headers& headers) const {
  Client client(port_);
  client.send(post_bytes(body, headers));
  return client;
}

double Sidecar::metric(const std::string& sample) const {
  const std::string page = get("/metrics").body;
  const size_t line = page.find('\n' + sample + ' ');
  return line == std::string::npos ? -1 : std::stod(page.substr(line + sample.size() + 2));
}

bool Sidecar::await_waiting(int count) const {
  return wait_until([&] { return metric(R"(starsink_source_lag_requests{partition="http"})") == count; });
}

int Sidecar::terminate() {
  signal(SIGTERM);
  return wait();
}

void SidecarTest::SetUp() {
  STARSINK_SKIP_ON_REAL_CLUSTER();
  open_server({});
}

void SidecarTest::open_server(const sandbox::Options& options) {
  server_.emplace(options);
  server_->create_table("orders", "id INT NOT NULL, note VARCHAR(1048576)", "id");
  server_->create_table("log", "id INT NOT NULL, note VARCHAR(1048576)");
}

void SidecarTest::make_certificate(const std::string& file, const std::string& names) {
  const Finished made =
      run_process({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes",
                   "-days", "2", "-subj", "/CN=" + file, "-addext", "subjectAltName=" + names, "-out",
                   files_.path(file + ".pem"), "-keyout", files_.path(file + ".key")});
  ASSERT_EQ(made.exit_code, 0) << made.err;
}

std::vector<std::string> SidecarTest::command(const std::string& verb) {
  const std::string text =
      yaml_block("source", source_) + server_->sink_yaml(sink_) + yaml_block("pipeline", pipeline_);
  return {starsink_binary(), verb, files_.write("pipeline.yaml", text)};
}

Finished SidecarTest::run_input(std::string_view input) {
  source_ = {{"type", "stdin"}};
  return run_process(command(), input);
}

bool SidecarTest::await_held() {
  return wait_until([&] { return box().stats().held_requests > 0; });
}

std::string SidecarTest::ids(std::string_view table) {
  std::vector<std::string> found;
  for (const auto& row : server_->rows(fmt::format("SELECT id FROM {} ORDER BY id", table))) found.push_back(row.at(0));
  return join(found, " ");
}

std::string event(std::string_view table, int id, std::string_view note) {
  return fmt::format("{{\"table\":\"test.{}\",\"row\":{{\"id\":{},\"note\":\"{}\"}}}}\n", table, id, note);
}

std::string gzipped(std::string_view text) { return run_process({"gzip", "-c"}, text).out; }

}  // namespace starsink::test
