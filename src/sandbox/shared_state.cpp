#include "sandbox/shared_state.h"

#include <fmt/format.h>

#include <utility>

namespace starsink::sandbox {

SharedState::SharedState(Options initial) : options(std::move(initial)) {
  for (int i = 0; i <= options.followers; ++i) http_ports[Node::frontend(i)] = 8030 + i;
  for (int i = 0; i < Node::kBackends; ++i) http_ports[Node::backend(i)] = 8040 + i;
}

std::string SharedState::url(Node node) const {
  return fmt::format("http://{}:{}", node.is_backend ? options.backend_host : "127.0.0.1", http_ports.at(node));
}

std::string SharedState::save_error_log(const TableLoad& load) {
  const std::int64_t id = error_logs.empty() ? 1 : error_logs.rbegin()->first + 1;
  error_logs[id] = load.error_log();
  if (error_logs.size() > kKeptErrorLogs) error_logs.erase(error_logs.begin());
  return fmt::format("{}/api/_load_error_log?file=error_log_{}", url(Node::backend(load.backend)), id);
}

}  // namespace starsink::sandbox
