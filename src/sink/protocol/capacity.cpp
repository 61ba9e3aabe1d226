#include "sink/protocol/capacity.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/text.h"
#include "starrocks/addresses.h"

namespace starsink::sink {
namespace {

constexpr Duration kQuestionTimeout{5000};
constexpr double kDefaultThreadsPerCore = 8;
/// The scan threads of a BE with four cores.
constexpr size_t kAssumedThreads = 32;

/// Returns how many tables may be open on the cluster. The server assigns each table to a random node, so the smallest
/// node must cope with five standard deviations more than its mean share. A quarter of the threads is left for queries.
size_t usable_threads(size_t nodes, size_t threads_each) {
  const size_t room = std::max<size_t>(1, threads_each * 3 / 4);
  const double share = 1.0 / static_cast<double>(nodes);
  const auto overfills = [&](size_t tables) {
    const double mean = static_cast<double>(tables) * share;
    return mean + 5 * std::sqrt(mean * (1 - share)) >= static_cast<double>(threads_each);
  };
  size_t tables = room * nodes;
  while (tables > room && overfills(tables)) --tables;
  return tables;
}

/// Returns the cores of each live node in the sink's warehouse, by node id. `nodes` is the result of a SHOW statement.
std::map<std::string, size_t> cores_by_node(const transport::SqlReply& nodes, const Config& config) {
  const auto named = config.load_properties.find("warehouse");
  const std::string warehouse = named == config.load_properties.end() ? "default_warehouse" : named->second;
  std::map<std::string, size_t> cores;
  for (const auto& row : nodes.rows) {
    const size_t count = parse_number<size_t>(nodes.field(row, "CpuCores")).value_or(0);
    const std::string its_warehouse = nodes.field(row, "WarehouseName");
    if (nodes.field(row, "Alive") == "true" && count > 0 && (its_warehouse.empty() || its_warehouse == warehouse))
      cores[row.front().value_or("")] = count;
  }
  return cores;
}

struct ScanThreads {
  std::vector<size_t> by_node;  ///< One entry for each node that takes loads; empty if the server does not say.
  bool certain = false;         ///< False if the default number of threads per core had to be assumed.
};

Task<ScanThreads> read_scan_threads(Session& session) {
  transport::SqlReply nodes = co_await session.read_once("SHOW BACKENDS", kQuestionTimeout);
  if (nodes.ok() && cores_by_node(nodes, session.context.config).empty())
    nodes = co_await session.read_once("SHOW COMPUTE NODES", kQuestionTimeout);
  const auto cores = cores_by_node(nodes, session.context.config);
  ScanThreads threads;
  if (cores.empty()) co_return threads;

  const std::string query =
      fmt::format("SELECT BE_ID, VALUE FROM information_schema.be_configs WHERE NAME = '{}'", kScanThreadsSetting);
  const transport::SqlReply settings = co_await session.read_once(query, kQuestionTimeout);
  threads.certain = settings.ok();
  for (const auto& [node, count] : cores) {
    double per_core = kDefaultThreadsPerCore;
    for (const auto& row : settings.rows) {
      if (row.at(0) == node) per_core = parse_number<double>(row.at(1).value_or("")).value_or(per_core);
    }
    threads.by_node.push_back(static_cast<size_t>(std::clamp(per_core * static_cast<double>(count), 1.0, 1e6)));
  }
  co_return threads;
}

Task<size_t> count_back_ends(Session& session) {
  for (const std::string& front_end : starrocks::front_ends(session.context.config)) {
    const starrocks::LoadReply health = co_await session.client.health(front_end);
    if (health.ok()) co_return std::clamp<size_t>(health.live_back_ends, 1, 10'000);
  }
  co_return 1;
}

}  // namespace

Task<TableCapacity> read_capacity(Session& session) {
  if (const size_t given = session.context.config.max_open_tables; given > 0)
    co_return TableCapacity{given, given, fmt::format("{} is {}", kOpenTablesOption, given)};

  const ScanThreads found = co_await read_scan_threads(session);
  const std::vector<size_t>& threads = found.by_node;
  if (threads.empty()) {
    const size_t nodes = co_await count_back_ends(session);
    co_return TableCapacity{
        usable_threads(nodes, kAssumedThreads), SIZE_MAX,
        fmt::format("starsink assumes {} scan threads on each of {} BEs, as it could not read them, which "
                    "takes OPERATE ON SYSTEM",
                    kAssumedThreads, nodes)};
  }
  const size_t total = std::accumulate(threads.begin(), threads.end(), size_t{0});
  // One thread must stay free for the query that checks the tables' columns.
  co_return TableCapacity{usable_threads(threads.size(), std::ranges::min(threads)),
                          found.certain ? total - 1 : SIZE_MAX,
                          fmt::format("the cluster's BEs have {} scan threads in all{}", total,
                                      found.certain ? "" : ", if their settings are the default")};
}

}  // namespace starsink::sink
