#include "growth/cases.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <future>
#include <numeric>
#include <random>
#include <stdexcept>
#include <vector>

#include "base/text.h"
#include "http_client.h"

namespace starsink::bench {
namespace {

/// `fields` follow the id in the row, and `members` follow the row.
std::string event(uint64_t id, std::string_view fields = "", std::string_view members = "",
                  std::string_view table = "d.t") {
  return fmt::format(R"({{"table":"{}","row":{{"id":{}{}}}{}}})", table, id, fields, members);
}

std::string text_field(size_t bytes) { return fmt::format(R"(,"s":"{}")", std::string(bytes, 'x')); }

void transaction_rows(Trial& trial, uint64_t rows) {
  trial.source["transactions"] = "marked";
  trial.write(rows, [&](uint64_t i) { return event(i, "", i + 1 == rows ? R"(,"txn_end":true)" : ""); });
  trial.dry_run(rows);
}

void columns(Trial& trial, uint64_t width) {
  constexpr uint64_t kRows = 200;
  trial.buffer_bytes = size_t{16} << 20;
  trial.tables = "  - {name: d.wide, primary-key: [id]}\n";
  trial.write(kRows, [&](uint64_t i) {
    std::string fields;
    for (uint64_t column = 0; column < width; ++column) {
      if (i == 0 || column != i) fields += fmt::format(R"(,"column_{}":1)", column);
    }
    return event(i, fields, "", "d.wide");
  });
  trial.dry_run(kRows);
}

void column_sets(Trial& trial, uint64_t rows) {
  std::array<int, 60> all{};
  std::iota(all.begin(), all.end(), 0);
  std::string definitions;
  for (const int column : all) definitions += fmt::format(", c{} INT", column);
  trial.server.query(fmt::format("CREATE TABLE d.sparse (id INT NOT NULL{}) PRIMARY KEY (id)", definitions));
  std::mt19937 dice(1);
  trial.write(rows, [&](uint64_t i) {
    std::array<int, 12> chosen{};
    std::sample(all.begin(), all.end(), chosen.begin(), chosen.size(), dice);
    std::string fields;
    for (const int column : chosen) fields += fmt::format(R"(,"c{}":1)", column);
    return event(i % 100, fields, "", "d.sparse");
  });
  trial.run(rows);
}

void write_files(Trial& trial, uint64_t count) {
  trial.source["path"] = "part-*.ndjson";
  trial.buffer_bytes = size_t{16} << 20;
  for (uint64_t i = 0; i < count; ++i)
    trial.write(1, [&](uint64_t /*line*/) { return event(i, "", "", "d.log"); }, fmt::format("part-{}.ndjson", i));
}

void files(Trial& trial, uint64_t count) {
  trial.sink["sink.semantic"] = "exactly-once";
  trial.pipeline["name"] = "job";
  write_files(trial, count);
  trial.run(count);
  trial.run(0);
}

/// The appends grow with the files, so an append whose cost depends on their number shows as quadratic.
void followed_files(Trial& trial, uint64_t count) {
  constexpr size_t kBytesPerFollowedFile = size_t{20} << 10;
  trial.bytes_beyond_bound = count * kBytesPerFollowedFile;
  trial.source["follow"] = "true";
  trial.sink["sink.buffer-flush.interval-ms"] = "10";
  write_files(trial, count);
  trial.serve([&](test::Process& /*process*/) {
    trial.await_rows("d.log", count);
    for (uint64_t id = count; id < count + count / 10; ++id) {
      trial.append("part-0.ndjson", event(id, "", "", "d.log"));
      trial.await_rows("d.log", id + 1);
    }
  });
}

void table_patterns(Trial& trial, uint64_t count) {
  trial.buffer_bytes = size_t{16} << 20;
  for (uint64_t i = 0; i < count; ++i)
    trial.tables += fmt::format("  - {{name: 'd.n{}_[0-9]+', primary-key: [id]}}\n", i);
  trial.write(count, [](uint64_t i) { return event(1, "", "", fmt::format("d.n{}_1", i)); });
  trial.dry_run(count);
}

void routes(Trial& trial, uint64_t count) {
  trial.tables = "  - {name: 'd.db[0-9]+_t', primary-key: [id]}\n";
  trial.buffer_bytes = size_t{16} << 20;
  for (uint64_t i = 0; i < count; ++i) {
    trial.routes +=
        fmt::format("  - {{source-table: 'db{0}.\\.*', sink-table: 'd.db{0}_<>', replace-symbol: <>}}\n", i);
    trial.tables += fmt::format("  - {{name: d.other{}, exclude-columns: [n]}}\n", i);
  }
  trial.write(count, [](uint64_t i) { return event(1, R"(,"n":1)", "", fmt::format("db{}.t", i)); });
  trial.dry_run(count);
}

void ended_partitions(Trial& trial, uint64_t count) {
  trial.source["transactions"] = "marked";
  trial.write(count, [](uint64_t i) { return event(i % 9, "", fmt::format(R"(,"partition":{},"txn_end":true)", i)); });
  trial.run(count);
}

void open_transactions(Trial& trial, uint64_t count) {
  constexpr uint64_t kRowsEach = 400;
  trial.source["transactions"] = "marked";
  trial.buffer_bytes = size_t{8} << 20;
  trial.write(count * kRowsEach, [&](uint64_t i) {
    const bool ends = i / count == kRowsEach - 1;
    return event(i % count, "", fmt::format(R"(,"partition":{},"txn_end":{})", i % count, ends));
  });
  trial.run(count * kRowsEach);
}

void read_backs(Trial& trial, uint64_t rows) {
  trial.write(rows, [value = text_field(1'000'000)](uint64_t i) { return event(i, value); });
  trial.prepare();
  trial.write(rows, [](uint64_t i) { return event(i, R"(,"n":1)", R"(,"op":"update")"); });
  trial.run(rows);
}

void long_array(Trial& trial, uint64_t items) {
  trial.server.query("CREATE TABLE d.lists (id INT NOT NULL, a ARRAY<INT>) PRIMARY KEY (id)");
  std::string field = R"(,"a":[1)";
  for (uint64_t i = 1; i < items; ++i) field += ",1";
  trial.write(1, [&](uint64_t i) { return event(i, field + "]", "", "d.lists"); });
  trial.dry_run(1);
}

void post_until_stored(const std::string& url, const std::string& body) {
  constexpr int kMostTries = 600;
  HttpClient client;
  std::string reply;
  for (int tries = 0; tries < kMostTries; ++tries) {
    // A server that has no room says so before the body is sent.
    reply = client.send("POST", url, {"Expect: 100-continue"}, body).body;
    if (contains(reply, R"("outcome")")) return;
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
  }
  throw std::runtime_error("a request was not stored: " + printable(reply, 400));
}

void large_requests(Trial& trial, uint64_t rows) {
  constexpr size_t kClients = 4;
  constexpr size_t kMaxBodyBytes = size_t{64} << 20;
  trial.source = {{"type", "http"}, {"listen", "127.0.0.1:0"}};
  trial.buffer_bytes = size_t{8} << 20;
  trial.bytes_beyond_bound = 2 * kMaxBodyBytes;
  const std::string value = text_field(1000);
  std::string body;
  for (uint64_t i = 0; i < rows; ++i) body += event(i % 1000, value) + '\n';
  trial.note_line(event(rows, value));
  trial.serve([&](test::Process& process) {
    const std::string_view before_url = "listening on ";
    if (!test::wait_until([&] { return contains(process.err(), "/v1/events") || !process.running(); }) ||
        !process.running())
      throw std::runtime_error("it does not listen: " + process.err());
    const std::string log = process.err();
    const size_t start = log.find(before_url) + before_url.size();
    const std::string url = log.substr(start, log.find("/v1/events", start) - start) + "/v1/events";
    std::vector<std::future<void>> clients;
    while (clients.size() < kClients)
      clients.push_back(std::async(std::launch::async, post_until_stored, url, std::cref(body)));
    for (auto& client : clients) client.get();
  });
}

void missing_rows(Trial& trial, uint64_t rows) {
  trial.pipeline["dead-letter"] = "dead.ndjson";
  trial.buffer_bytes = size_t{128} << 20;
  trial.write(rows, [](uint64_t i) {
    return i % 100 == 99 ? event(i, R"(,"n":1)", R"(,"op":"update")") : event(i, R"(,"s":"fine")");
  });
  trial.run(rows - rows / 100);
}

void refused_rows(Trial& trial, uint64_t rows) {
  trial.server.inject("reject-rows,text=poison");
  trial.pipeline["dead-letter"] = "dead.ndjson";
  trial.buffer_bytes = size_t{1} << 20;
  trial.write(
      rows, [value = text_field(100)](uint64_t i) { return event(i, i % 2000 == 1999 ? R"(,"s":"poison")" : value); });
  trial.run(rows - rows / 2000);
}

constexpr std::array kGrowthCases = std::to_array<GrowthCase>({
    {"transaction-rows", 800'000, transaction_rows},
    {"columns", 200, columns},
    {"column-sets", 10'000, column_sets},
    {"files", 300, files},
    {"followed-files", 300, followed_files},
    {"table-patterns", 200, table_patterns},
    {"routes", 200, routes},
    {"ended-partitions", 50'000, ended_partitions},
    {"open-transactions", 250, open_transactions},
    {"read-backs", 20, read_backs},
    {"long-array", 2'500'000, long_array},
    {"large-requests", 6'000, large_requests},
    {"missing-rows", 16'000, missing_rows},
    {"refused-rows", 8'000, refused_rows},
});

}  // namespace

std::span<const GrowthCase> growth_cases() { return kGrowthCases; }

}  // namespace starsink::bench
