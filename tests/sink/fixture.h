#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "starsink/starsink.h"
#include "support/test_server.h"
#include "support/wait.h"

namespace starsink::test {

using sandbox::RequestKind;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Settings = std::map<std::string, std::string>;

inline constexpr const char* kMultiTable = "sink.transaction.multi-table.enabled";
inline constexpr const char* kBufferSize = "sink.transaction.multi-table.buffer-size";
inline constexpr const char* kInterval = "sink.buffer-flush.interval-ms";

/// "<exit code> <message>" of what the call throws.
inline std::string failure_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return fmt::format("{} {}", error.exit_code(), error.what());
  }
  return "no error";
}

template <typename... Words>
auto fails(int exit_code, const Words&... words) {
  return AllOf(testing::StartsWith(fmt::format("{} ", exit_code)), HasSubstr(""), HasSubstr(words)...);
}

/// A server with a keyed table `orders` and a keyless table `log`. Sinks flush only when told to, unless a test says
/// otherwise.
class SinkFixture : public testing::Test {
 protected:
  void start(sandbox::Options options = {}) {
    server_.emplace(std::move(options));
    server_->create_table("orders", "id BIGINT NOT NULL, total INT NULL", "id");
    server_->create_table("log", "n BIGINT NULL, note VARCHAR(2000) NULL");
  }
  TestServer& server() {
    if (!server_) start();
    return *server_;
  }
  sandbox::Sandbox& box() { return server().sandbox(); }

  Config config(const Settings& settings = {}) {
    Config made;
    made.set(kMultiTable, multi_table() ? "true" : "false").set(kInterval, "3600000");
    for (const auto& [name, value] : server().sink_options()) made.set(name, value);
    for (const auto& [name, value] : settings) made.set(name, value);
    return made;
  }
  Config exactly_once(const Settings& settings = {}) {
    Config made = config(settings);
    made.semantic = Semantic::kExactlyOnce;
    made.job_name = "job";
    made.database = server().database();
    return made;
  }
  Hooks hooks() {
    return {.log = [this](LogLevel /*level*/, std::string_view line) {
      const std::lock_guard lock(mutex_);
      logged_.append(line).append("\n");
    }};
  }
  Sink open(const Settings& settings = {}) { return Sink::open(config(settings), hooks()); }
  Table table(Writer& writer, std::string_view name) { return writer.table(server().database(), name); }

  /// Each row of a query as "a|b".
  std::vector<std::string> rows(const std::string& query) {
    std::vector<std::string> lines;
    for (const auto& row : server().rows(query)) {
      std::string& line = lines.emplace_back();
      for (const auto& value : row) line += (&value == row.data() ? "" : "|") + value;
    }
    return lines;
  }
  std::vector<std::string> orders() { return rows("SELECT id, total FROM orders ORDER BY id"); }
  std::vector<std::string> log_numbers() { return rows("SELECT n FROM log ORDER BY n"); }
  std::string logged() {
    const std::lock_guard lock(mutex_);
    return logged_;
  }

  /// One source transaction over both tables.
  void write_pair(Writer& writer, int n, Partition partition = 0, bool ends = true) {
    writer.upsert(table(writer, "orders"), fmt::format(R"({{"id":{},"total":1}})", n), {partition, false, 2U * n});
    writer.upsert(table(writer, "log"), fmt::format(R"({{"n":{}}})", n), {partition, ends, 2U * n + 1});
  }

  [[nodiscard]] virtual bool multi_table() const { return true; }

 private:
  std::optional<TestServer> server_;
  std::mutex mutex_;
  std::string logged_;
};

/// Runs each test in multi-table mode and in per-table mode.
class BothModes : public SinkFixture, public testing::WithParamInterface<bool> {
 protected:
  [[nodiscard]] bool multi_table() const override { return GetParam(); }
};

inline std::string mode_name(const testing::TestParamInfo<bool>& mode) {
  return mode.param ? "MultiTable" : "PerTable";
}

}  // namespace starsink::test
