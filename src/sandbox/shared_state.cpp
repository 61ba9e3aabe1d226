#include "sandbox/shared_state.h"

#include <fmt/format.h>

#include <array>
#include <utility>

#include "sandbox/text.h"

namespace starsink::sandbox {

Release release_of(std::string_view version) {
  using Numbers = std::array<std::int64_t, 3>;
  version = trim(version);
  const auto parts = split(version.substr(0, version.find_first_not_of("0123456789.")), ".");
  Numbers numbers{};
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    const auto number = i < parts.size() ? to_integer(parts[i]) : std::nullopt;
    if (!number) return Release::k4_1_7;
    numbers[i] = *number;
  }
  if (numbers < Numbers{4, 0, 0}) return Release::k3;
  if (numbers < Numbers{4, 0, 7}) return Release::k4_0_0;
  if (numbers < Numbers{4, 1, 0}) return Release::k4_0_7;
  if (numbers < Numbers{4, 1, 4}) return Release::k4_1_0;
  if (numbers < Numbers{4, 1, 6}) return Release::k4_1_4;
  return numbers < Numbers{4, 1, 7} ? Release::k4_1_6 : Release::k4_1_7;
}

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
