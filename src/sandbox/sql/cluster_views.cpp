// What SQL tells about the nodes and the loads.

#include <fmt/format.h>

#include "sandbox/deviations.h"
#include "sandbox/sql/engine.h"
#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

constexpr std::int64_t kFirstBackendId = 10001;

/// A count that makes the threads for each core 8, or else a fraction that a double holds exactly.
int cpu_cores(const Options& options) { return options.scan_threads % 8 == 0 ? options.scan_threads / 8 : 8; }

std::vector<Values> backend_settings(const Options& options) {
  const std::string per_core = fmt::format("{}", static_cast<double>(options.scan_threads) / cpu_cores(options));
  std::vector<Values> rows;
  for (int i = 0; i < options.backends; ++i) {
    rows.push_back(
        {kFirstBackendId + i, "pipeline_connector_scan_thread_num_per_cpu", per_core, "double", "8", std::int64_t{1}});
  }
  return rows;
}

}  // namespace

void SqlEngine::require_operate(const SqlSession& session) const {
  if (session.privileged || world_.options.allow_operate) return;
  throw Error("Access denied; you need (at least one of) the OPERATE privilege(s) on SYSTEM for this operation", 5203);
}

TablePtr SqlEngine::readable(const SqlSession& session, Store& store, const TableName& name) const {
  const std::string view = equal_ignoring_case(name.database, Store::kInformationSchema) ? to_lower(name.table) : "";
  if (view == "be_configs") {
    require_operate(session);
    return store.live_view(view, backend_settings(world_.options));
  }
  if (view != "loads") return store.readable(name);
  if (deviates(world_.options, Deviation::kLoadsViewEmpty)) return store.live_view(view, {});
  std::vector<Values> rows;
  for (const auto& records : {world_.transactions.load_records(), multi_table_.load_records()}) {
    for (const LoadRecord& load : records) {
      rows.push_back({load.transaction, load.label, load.database, load.table, world_.options.username, load.state,
                      load.type, load.error.empty() ? Value() : load.error, load.transaction});
    }
  }
  return store.live_view(view, rows);
}

ResultSet SqlEngine::show_nodes(const SqlSession& session, bool backends) const {
  require_operate(session);
  const Options& options = world_.options;
  ResultSet result;
  result.columns = {backends ? "BackendId" : "ComputeNodeId",
                    "IP",
                    "HttpPort",
                    "Alive",
                    "SystemDecommissioned",
                    "Version",
                    "CpuCores"};
  for (int i = 0; backends && i < Node::kBackends; ++i) {
    result.rows.push_back({std::to_string(kFirstBackendId + i), options.backend_host,
                           std::to_string(world_.http_ports.at(Node::backend(i))),
                           i < options.backends ? "true" : "false", "false", options.version,
                           std::to_string(cpu_cores(options))});
  }
  return result;
}

}  // namespace starsink::sandbox
