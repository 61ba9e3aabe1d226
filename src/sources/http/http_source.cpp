#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

#include "base/exceptions.h"
#include "base/resources.h"
#include "base/text.h"
#include "sources/connector.h"
#include "sources/http/access.h"
#include "sources/http/refusal_log.h"
#include "sources/http/request_queue.h"
#include "sources/http/server.h"

namespace starsink::sources {
namespace http {
namespace {

constexpr std::string_view kEventsPath = "/v1/events";
constexpr std::string_view kPartitionHeader = "starsink-partition";
constexpr std::string_view kPositionHeader = "starsink-position";
constexpr size_t kMaxNameBytes = 128;
constexpr std::chrono::milliseconds kTick{500};
/// New requests get a 503 once the sink has been retrying for this many ticks. Shorter failures only delay them.
constexpr int kTicksUntilOutage = 3;

bool is_valid_name(std::string_view name) {
  // The values of a repeated header are joined by commas, so a comma means that the name is ambiguous.
  return !name.empty() && name.size() <= kMaxNameBytes &&
         std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~' && c != ','; });
}

/// Returns 0 if the header is missing or malformed, or does not fit the BIGINT in which positions are stored.
uint64_t position_of(const Request& request) {
  return std::max<int64_t>(0, parse_number<int64_t>(request.header(kPositionHeader).value_or("")).value_or(0));
}

std::string encoding_of(const Request& request) {
  const std::string encoding = to_lower(request.header("content-encoding").value_or(""));
  return encoding == "identity" ? "" : encoding == "x-gzip" ? "gzip" : encoding;
}

std::optional<Reply> header_problem(const Request& request, bool exactly_once) {
  if (const std::string encoding = encoding_of(request); !encoding.empty() && encoding != "gzip") {
    return refusal(415, "the only Content-Encoding is gzip");
  }
  const auto name = request.header(kPartitionHeader);
  const bool has_position = request.header(kPositionHeader).has_value();
  if (name && !is_valid_name(*name)) {
    return refusal(400, fmt::format("Starsink-Partition must be 1 to {} printable ASCII characters, without a comma",
                                    kMaxNameBytes));
  }
  if (name ? exactly_once && !has_position : has_position) {
    return refusal(400, "Starsink-Partition and Starsink-Position go together; send both or neither");
  }
  if (has_position && position_of(request) == 0) {
    return refusal(400, "Starsink-Position must be a whole number from 1 to 2^63 - 1");
  }
  return std::nullopt;
}

class HttpSource final : public Source {
 public:
  HttpSource(const config::Settings& settings, const SourceOptions& options)
      : exactly_once_(is_exactly_once(settings)),
        monitoring_(options.monitoring != nullptr ? *options.monitoring : Monitoring{}),
        on_secret_(options.on_secret),
        claims_(settings) {
    prepare_reload(settings).apply();
  }

  void run(SourceContext& context) override {
    if (context.inspection != nullptr) {
      if (context.writer(0).knows_progress_database()) claims_.claim_job(context.writer(0));
      return;
    }
    context_ = &context;
    for (size_t i = 0; i < context.parallelism(); ++i) queues_.emplace_back(context, i, claims_);
    // Listening comes before claiming, so that a process that cannot bind the port does not fence the one that has it.
    const std::shared_ptr<const Server> server = listen();
    // If the progress database is still unknown, the first request names it, and the job is claimed then.
    if (context.writer(0).knows_progress_database()) claims_.claim_job(context.writer(0));

    context.set_ready(true);
    context.log(LogLevel::kInfo, fmt::format("listening on {}{}", server->url(), kEventsPath));
    std::vector<std::thread> threads;
    try {
      for (RequestQueue& queue : queues_) threads.emplace_back([this, &queue] { on_thread_end(queue.run()); });
    } catch (const std::system_error&) {
      const std::lock_guard lock(mutex_);
      failures_.push_back(current_error());
    }
    tick_until([this] { return stopping_ || !failures_.empty(); });

    context.set_ready(false);
    for (RequestQueue& queue : queues_) queue.close();
    tick_until([&] { return ended_threads_ == threads.size(); });
    for (std::thread& thread : threads) thread.join();
    refusals_.close_period(RefusalLog::Clock::time_point::max());
    if (!failures_.empty()) throw Error(failures_.front());
  }

  void stop() override {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    changed_.notify_one();
  }

  Reload prepare_reload(const config::Settings& settings) override {
    const config::HttpSettings& http = settings.source.http;
    return {.apply = [this, access = Access(http, on_secret_), certificate = load_certificate(http)] {
      const std::lock_guard lock(access_mutex_);
      access_ = access;
      certificate_ = certificate;
      if (server_ != nullptr) server_->use_certificate(certificate);
    }};
  }

 private:
  /// Starts the server, which gets each reloaded certificate until it is destroyed.
  std::shared_ptr<const Server> listen() {
    const Config& sink = context_->settings().sink;
    config::HttpSettings http = context_->settings().source.http;
    http.max_connections =
        std::min(http.max_connections, descriptor_budget(sink.parallelism, sink.max_requests_in_flight).source);
    std::unique_lock lock(access_mutex_);
    Server* started = server_ = new Server(http, "source.listen", handlers(), certificate_);
    lock.unlock();
    return {started, [this](const Server* server) {
              const std::unique_ptr<const Server> stopped_after_unlocking(server);
              const std::lock_guard detaching(access_mutex_);
              server_ = nullptr;
            }};
  }

  void on_thread_end(const std::optional<Error>& failure) {
    const std::lock_guard lock(mutex_);
    if (failure) failures_.push_back(*failure);
    ++ended_threads_;
    changed_.notify_one();
  }

  /// Checks the subtasks and the requests' deadlines on every tick. `condition` is called with `mutex_` held.
  void tick_until(const std::function<bool()>& condition) {
    std::unique_lock lock(mutex_);
    while (!changed_.wait_for(lock, kTick, condition)) {
      if (failures_.empty()) passes(failures_, [this] { context_->throw_if_failed(); });
      size_t waiting = 0;
      for (RequestQueue& queue : queues_) waiting += queue.expire();
      context_->set_lag(PartitionClaims::kJobPartition, waiting);
      retrying_ticks_ = context_->retrying() ? retrying_ticks_ + 1 : 0;
      refusals_.close_period(RefusalLog::Clock::now());
    }
  }

  // The following methods run on the network thread.

  Handlers handlers() {
    return {.screen = [this](const Request& request) { return screen(request); },
            .take = [this](Request request, Respond respond) { take(std::move(request), std::move(respond)); },
            .on_reply =
                [this](std::string_view client, std::string_view path, const Reply& reply) {
                  if (!reply.reason.empty()) refusals_.note(client, reply, RefusalLog::Clock::now());
                  if (path == kEventsPath && monitoring_.on_reply) monitoring_.on_reply(reply);
                },
            .log = [this](LogLevel level, std::string_view message) { context_->log(level, message); }};
  }

  std::optional<Reply> screen(const Request& request) const {
    if (request.path != kEventsPath) {
      auto page = monitoring_.page ? monitoring_.page(request) : std::nullopt;
      return page ? page : refusal(404, fmt::format("there is no such path; POST rows to {}", kEventsPath));
    }
    if (request.method != "POST") return wrong_method("POST");
    if (auto denial = access_problem(request)) return denial;
    return header_problem(request, exactly_once_);
  }

  std::optional<Reply> access_problem(const Request& request) const {
    const std::lock_guard lock(access_mutex_);
    return access_->problem(request);
  }

  void take(Request request, Respond respond) {
    if (retrying_ticks_ >= kTicksUntilOutage && context_->retrying()) {
      return respond(refusal(503, "StarRocks is out of reach or failing; send the request again later"));
    }
    QueuedRequest queued{.position = position_of(request),
                         .body = std::move(request.body),
                         .charge = std::move(request.charge),
                         .gzip = encoding_of(request) == "gzip",
                         .respond = std::move(respond)};
    const auto name = request.header(kPartitionHeader);
    const std::string partition = name ? fmt::format("{}/{}", PartitionClaims::kJobPartition, *name) : "";
    if (queued.position != 0) queued.partition = partition;
    queues_[name ? context_->subtask_for(partition) : next_subtask_++ % queues_.size()].offer(std::move(queued));
  }

  const bool exactly_once_;
  const Monitoring monitoring_;
  const std::function<void(const std::string&)> on_secret_;
  PartitionClaims claims_;
  SourceContext* context_ = nullptr;
  std::deque<RequestQueue> queues_;
  size_t next_subtask_ = 0;
  std::atomic<int> retrying_ticks_ = 0;
  RefusalLog refusals_{[this](LogLevel level, std::string_view message) { context_->log(level, message); }};

  mutable std::mutex access_mutex_;
  std::optional<Access> access_;
  std::shared_ptr<Certificate> certificate_;
  Server* server_ = nullptr;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool stopping_ = false;
  size_t ended_threads_ = 0;
  std::vector<Error> failures_;
};

std::vector<Error> check_http_source(const config::Settings& settings, bool /*offline*/) {
  std::vector<Error> problems;
  if (!settings.sink.multi_table) {
    problems.emplace_back(ErrorKind::kConfig,
                          "source.type: http stores each request whole, which needs multi-table mode; set "
                          "sink.transaction.multi-table.enabled: true");
  }
  passes(problems, [&] { const Access access(settings.source.http, [](const std::string& /*token*/) {}); });
  passes(problems, [&] { load_certificate(settings.source.http); });
  return problems;
}

std::unique_ptr<Source> make_http_source(const config::Settings& settings, const SourceOptions& options) {
  if (const auto problems = check_http_source(settings, false); !problems.empty()) throw Error(problems.front());
  if (settings.sink.dry_run && !options.is_inspected) {
    throw Error(ErrorKind::kUsage,
                "--dry-run would answer 200 for rows that are not stored; try the HTTP source with --sandbox");
  }
  return std::make_unique<HttpSource>(settings, options);
}

}  // namespace
}  // namespace http

extern constexpr Connector kHttpConnector{
    .name = "http",
    .lag_unit = "requests",
    .make = http::make_http_source,
    .check = http::check_http_source,
    .listens = true,
    .may_store =
        [](std::string_view partition, const config::Settings& /*settings*/) {
          return partition.starts_with(std::string(http::PartitionClaims::kJobPartition) + '/');
        },
};

}  // namespace starsink::sources
