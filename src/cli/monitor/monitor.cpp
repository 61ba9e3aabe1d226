#include "cli/monitor/monitor.h"

#include <fmt/format.h>

#include <mutex>
#include <optional>

#include "cli/monitor/metrics.h"
#include "sources/http/server.h"

namespace starsink::cli {

namespace http = sources::http;

class Monitor::State {
 public:
  void serve(const config::Address& address, const std::function<void(LogLevel, std::string_view)>& log) {
    const auto screen = [this](const http::Request& request) {
      return page(request).value_or(plain(404, "the paths here are /healthz, /readyz and /metrics"));
    };
    server_.emplace(config::HttpSettings{.listen = address, .max_connections = kMaxScrapers}, "pipeline.metrics.listen",
                    http::Handlers{.screen = screen, .log = log});
    log(LogLevel::kInfo, fmt::format("monitoring on {}/metrics", server_->url()));
  }

  std::optional<http::Reply> page(const http::Request& request) {
    const std::string& path = request.path;
    if (path != "/healthz" && path != "/readyz" && path != "/metrics") return std::nullopt;
    if (request.method != "GET" && request.method != "HEAD") return http::wrong_method("GET, HEAD");
    if (path == "/healthz") return plain(200, "ok");
    const std::lock_guard lock(mutex_);
    if (path == "/readyz") return readiness();
    return http::Reply{200, metrics.text(pipeline_), "text/plain; version=0.0.4; charset=utf-8"};
  }

  void set_pipeline(const pipeline::Pipeline* pipeline) {
    const std::lock_guard lock(mutex_);
    pipeline_ = pipeline;
  }

  Metrics metrics;

 private:
  static constexpr size_t kMaxScrapers = 64;

  static http::Reply plain(int status, std::string text) { return {status, std::move(text), "text/plain"}; }

  [[nodiscard]] http::Reply readiness() const {
    if (pipeline_ == nullptr || !pipeline_->ready()) return plain(503, "the source is starting or stopping");
    if (pipeline_->retrying()) return plain(503, "StarRocks is out of reach or failing");
    return plain(200, "ready");
  }

  std::mutex mutex_;
  const pipeline::Pipeline* pipeline_ = nullptr;
  std::optional<http::Server> server_;  ///< Last, so that its thread ends first.
};

Monitor::Monitor(const config::Settings& settings, const std::function<void(LogLevel, std::string_view)>& log)
    : state_(std::make_unique<State>()) {
  if (settings.pipeline.metrics_listen) state_->serve(*settings.pipeline.metrics_listen, log);
}

Monitor::~Monitor() = default;

Monitor::Watch Monitor::watch(const pipeline::Pipeline& pipeline) {
  state_->set_pipeline(&pipeline);
  return {this, [](Monitor* self) { self->state_->set_pipeline(nullptr); }};
}

void Monitor::on_commit(const CommitReport& report) { state_->metrics.count_commit(report); }

http::Monitoring Monitor::monitoring() {
  return {.page = [this](const http::Request& request) { return state_->page(request); },
          .on_reply = [this](int status) { state_->metrics.count_reply(status); }};
}

}  // namespace starsink::cli
