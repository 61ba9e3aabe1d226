#include "cli/monitor/monitor.h"

#include <fmt/format.h>

#include "base/resources.h"

namespace starsink::cli {
namespace {

namespace http = sources::http;

http::Reply plain_reply(int status, std::string text) { return {status, std::move(text), "text/plain"}; }

}  // namespace

Monitor::Monitor(const config::Settings& settings, const Hooks& hooks) {
  const auto& address = settings.pipeline.metrics_listen;
  if (!address) return;
  const auto screen = [this](const http::Request& request) {
    return page(request).value_or(plain_reply(404, "the paths here are /healthz, /readyz and /metrics"));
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
          .on_reply = [this](int status) { metrics.count_reply(status); }};
}

std::optional<http::Reply> Monitor::page(const http::Request& request) {
  const std::string& path = request.path;
  if (path != "/healthz" && path != "/readyz" && path != "/metrics") return std::nullopt;
  if (request.method != "GET" && request.method != "HEAD") return http::wrong_method("GET, HEAD");
  if (path == "/healthz") return plain_reply(200, "ok");

  const std::lock_guard lock(mutex_);
  if (path == "/metrics") return http::Reply{200, metrics.text(pipeline_), "text/plain; version=0.0.4; charset=utf-8"};
  if (pipeline_ == nullptr || !pipeline_->ready()) return plain_reply(503, "the source is starting or stopping");
  if (pipeline_->retrying()) return plain_reply(503, "StarRocks is out of reach or failing");
  return plain_reply(200, "ready");
}

}  // namespace starsink::cli
