#include "cli/monitor/monitor.h"

#include <fmt/format.h>

#include "base/resources.h"
#include "base/text.h"
#include "cli/monitor/health.h"
#include "sources/connector.h"

namespace starsink::cli {
namespace {

namespace http = sources::http;

http::Reply plain_reply(int status, std::string text) { return {status, std::move(text), "text/plain"}; }

/// The pages need no token, so a message that may quote a value is shown only where other machines cannot ask.
bool may_quote_rows(const config::Settings& settings) {
  const auto& own = settings.pipeline.metrics_listen;
  try {
    if (own && !http::is_loopback(*own, "pipeline.metrics.listen")) return false;
    return !sources::connector_for(settings.source).listens ||
           http::is_loopback(settings.source.http.listen, "source.listen");
  } catch (const Error&) {
    return false;  // Listening on that address fails too, and reports it.
  }
}

}  // namespace

Monitor::Monitor(const config::Settings& settings, const Hooks& hooks)
    : job_name_(settings.sink.job_name),
      identity_(job_identity(settings)),
      may_quote_rows_(settings.sink.sanitize_error_log || may_quote_rows(settings)) {
  const auto& address = settings.pipeline.metrics_listen;
  if (!address) return;
  const auto screen = [this](const http::Request& request) {
    return page(request).value_or(plain_reply(404, "the paths here are /healthz, /readyz, /metrics and /status"));
  };
  try {
    server_.emplace(config::HttpSettings{.listen = *address, .max_connections = most_monitor_clients()},
                    "pipeline.metrics.listen", http::Handlers{.screen = screen, .log = hooks.log});
  } catch (const Error& error) {
    if (!settings.pipeline.metrics_optional) throw;
    hooks.log(LogLevel::kWarning, fmt::format("this run serves no metrics: {}", error.what()));
    return;
  }
  hooks.log(LogLevel::kInfo, fmt::format("monitoring on {}/metrics", server_->url()));
}

void Monitor::watch(const pipeline::Pipeline* pipeline) {
  const std::lock_guard lock(mutex_);
  pipeline_ = pipeline;
}

http::Monitoring Monitor::monitoring() {
  return {.page = [this](const http::Request& request) { return page(request); },
          .on_reply = [this](const http::Reply& reply) { metrics.count_reply(reply); }};
}

std::optional<http::Reply> Monitor::page(const http::Request& request) {
  const std::string& path = request.path;
  if (path != "/healthz" && path != "/readyz" && path != "/metrics" && path != "/status") return std::nullopt;
  if (request.method != "GET" && request.method != "HEAD") return http::wrong_method("GET, HEAD");
  if (path == "/healthz") return plain_reply(200, "ok");

  const std::lock_guard lock(mutex_);
  if (path == "/metrics") return http::Reply{200, metrics.text(pipeline_), "text/plain; version=0.0.4; charset=utf-8"};
  const Health health = Health::of(pipeline_, may_quote_rows_);
  if (path == "/readyz")
    return health.problems.empty() ? plain_reply(200, "ready") : plain_reply(503, join(health.problems, "\n"));
  return http::Reply{
      200, fmt::format(R"({{"job":{},"identity":"{}",{}}})", json_string(job_name_), identity_, health.json_members())};
}

}  // namespace starsink::cli
