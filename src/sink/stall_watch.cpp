#include "sink/stall_watch.h"

#include <fmt/format.h>

#include <utility>

#include "base/text.h"
#include "sink/protocol/session.h"
#include "starrocks/addresses.h"
#include "transport/url.h"

namespace starsink::sink {
namespace {

/// A request that names its label in no header has it in the URL.
std::string describe_http(const transport::HttpRequest& request) {
  const transport::Url url = transport::Url::parse(request.url).value_or(transport::Url());
  std::string text = fmt::format("{} {} at {}", request.method, printable(url.target, 400), printable(url.authority()));
  for (const std::string_view name : {"label", "table"}) {
    const std::string prefix = fmt::format("{}: ", name);
    for (const std::string& header : request.headers) {
      if (header.starts_with(prefix)) text += fmt::format(", {} {}", name, printable(header.substr(prefix.size())));
    }
  }
  return text;
}

}  // namespace

StallWatch::StallWatch(transport::Io& io, Context& context)
    : io_(io), context_(context), sql_hosts_(join(starrocks::sql_options(context.config).hosts, " or ")) {}

std::vector<StalledRequest> StallWatch::stalled() const {
  const std::lock_guard lock(mutex_);
  std::vector<StalledRequest> found;
  for (const Waiting& request : waiting_) {
    if (!request.description.empty()) found.push_back({request.description, request.sent});
  }
  return found;
}

void StallWatch::forget_requests() {
  const std::lock_guard lock(mutex_);
  waiting_.clear();
}

void StallWatch::send(const transport::HttpRequest& request, std::function<void(transport::HttpReply)> done) {
  const auto ticket = start([&request] { return describe_http(request); });
  io_.send(request, [this, ticket, answer = std::move(done)](transport::HttpReply reply) {
    end(ticket, reply.reach);
    answer(std::move(reply));
  });
}

void StallWatch::send(const transport::SqlRequest& request, std::function<void(transport::SqlReply)> done) {
  const auto ticket = start([this, &request] { return describe(request); });
  io_.send(request, [this, ticket, answer = std::move(done)](transport::SqlReply reply) {
    sql_host_ = reply.ok() ? reply.route.host : "";
    end(ticket, reply.reach);
    answer(std::move(reply));
  });
}

std::string StallWatch::describe(const transport::SqlRequest& request) const {
  const std::string& known = request.route.host.empty() ? sql_host_ : request.route.host;
  return fmt::format("the query '{}' at {}", printable(without_condition(join(request.statements, "; "))),
                     printable(known.empty() ? sql_hosts_ : known));
}

StallWatch::Ticket StallWatch::start(std::function<std::string()> describe) {
  std::unique_lock lock(mutex_);
  const auto ticket = waiting_.insert(waiting_.end(), {now(), std::move(describe)});
  lock.unlock();
  // Timers cannot be cancelled, so one serves all requests.
  if (!std::exchange(timer_is_set_, true)) after(context_.config.stall_threshold, [this] { check(); });
  return ticket;
}

void StallWatch::end(Ticket ticket, transport::Reach reach) {
  std::unique_lock lock(mutex_);
  const Waiting ended = std::move(*ticket);
  waiting_.erase(ticket);
  lock.unlock();
  if (ended.description.empty()) return;
  log(LogLevel::kInfo, fmt::format("the stalled request {} after {:.1f} s: {}",
                                   reach == transport::Reach::kAnswered ? "was answered" : "ended without an answer",
                                   std::chrono::duration<double>(now() - ended.sent).count(), ended.description));
}

void StallWatch::check() {
  const Config& config = context_.config;
  for (Waiting& request : waiting_) {
    if (!request.description.empty()) continue;
    const auto left = std::chrono::ceil<Duration>(request.sent + config.stall_threshold - now());
    if (left > Duration::zero()) return after(left, [this] { check(); });
    std::string description = request.describe();
    std::unique_lock lock(mutex_);
    request.description = std::move(description);
    lock.unlock();
    log(LogLevel::kWarning,
        fmt::format("StarRocks has not answered for {:g} s: {}. starsink waits up to sink.request.timeout; check that "
                    "node, and the network to it",
                    std::chrono::duration<double>(config.stall_threshold).count(), request.description));
  }
  timer_is_set_ = false;
}

void StallWatch::log(LogLevel level, const std::string& message) const {
  context_.hooks.log_stall ? context_.hooks.log_stall(level, message) : context_.log(level, message);
}

}  // namespace starsink::sink
