#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>

#include "base/exceptions.h"
#include "base/text.h"
#include "sources/connector.h"
#include "sources/http/access.h"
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
/// A shorter spell of retrying is a hiccup, which clients need not hear of.
constexpr int kTicksUntilOutage = 3;

bool is_valid_name(std::string_view name) {
  // A comma is what a repeated header leaves behind.
  return !name.empty() && name.size() <= kMaxNameBytes &&
         std::ranges::all_of(name, [](char c) { return c >= ' ' && c <= '~' && c != ','; });
}

/// 0 if it is missing or wrong. Positions are stored as BIGINT.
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
  if (!exactly_once && has_position) {
    return refusal(400, "Starsink-Position cannot make resending safe here; it needs sink.semantic: exactly-once");
  }
  if (exactly_once && name.has_value() != has_position) {
    return refusal(400, "Starsink-Partition and Starsink-Position go together; send both or neither");
  }
  if (has_position && position_of(request) == 0) {
    return refusal(400, "Starsink-Position must be a whole number from 1 to 2^63 - 1");
  }
  return std::nullopt;
}

class HttpSource final : public Source {
 public:
  HttpSource(const config::Settings& settings, Monitoring monitoring)
      : settings_(settings),
        monitoring_(std::move(monitoring)),
        access_(settings.source.http),
        claims_(settings.source.http.max_partitions) {}

  void run(SourceContext& context) override {
    context_ = &context;
    for (size_t i = 0; i < context.parallelism(); ++i) {
      queues_.push_back(std::make_shared<RequestQueue>(context, i, exactly_once() ? &claims_ : nullptr));
    }
    // Listen first: a process that cannot have the port must not take the job from the one that has it.
    const Server server(settings_.source.http, "source.listen", handlers());
    // With no database named, the first request tells it, and claims the job.
    if (exactly_once() && context.writer(0).knows_progress_database()) claims_.claim_job(context.writer(0));
    std::vector<std::thread> threads;
    guarded([&] {
      for (const auto& queue : queues_) threads.push_back(start_thread(*queue));
      context.set_ready(true);
      context.log(LogLevel::kInfo, fmt::format("listening on {}{}", server.url(), kEventsPath));
      watch_until([this] { return stopping_; }, /*check_subtasks=*/true);
    });
    context.set_ready(false);
    for (const auto& queue : queues_) queue->close();
    watch_until([&] { return finished_threads_ == threads.size(); }, /*check_subtasks=*/false);
    for (auto& thread : threads) thread.join();
    if (failure_) std::rethrow_exception(failure_);
  }

  void stop() override {
    change([this] { stopping_ = true; });
  }

 private:
  [[nodiscard]] bool exactly_once() const { return is_exactly_once(settings_); }

  void change(const std::function<void()>& edit) {
    const std::lock_guard lock(mutex_);
    edit();
    changed_.notify_all();
  }

  /// The first exception stops the source, and `run` throws it.
  void guarded(const std::function<void()>& work) {
    try {
      work();
    } catch (const Error&) {
      change([this] {
        if (!failure_) failure_ = std::current_exception();
        stopping_ = true;
      });
    }
  }

  std::thread start_thread(RequestQueue& queue) {
    return std::thread([this, &queue] {
      guarded([&] { queue.run(); });
      change([this] { ++finished_threads_; });
    });
  }

  void watch_until(const std::function<bool()>& condition, bool check_subtasks) {
    for (std::unique_lock lock(mutex_); !changed_.wait_for(lock, kTick, condition); lock.lock()) {
      lock.unlock();
      size_t waiting = 0;
      for (size_t i = 0; i < queues_.size(); ++i) {
        if (check_subtasks) context_->writer(i).throw_if_failed();
        waiting += queues_[i]->expire();
      }
      context_->set_lag(PartitionClaims::kJobPartition, waiting);
      retrying_ticks_ = context_->retrying() ? retrying_ticks_ + 1 : 0;
    }
  }

  // The rest runs on the network thread.

  Handlers handlers() {
    return {.screen = [this](const Request& request) { return screen(request); },
            .take = [this](Request request, Respond respond) { take(std::move(request), std::move(respond)); },
            .on_reply =
                [this](std::string_view path, int status) {
                  if (path == kEventsPath && monitoring_.on_reply) monitoring_.on_reply(status);
                },
            .log = [this](LogLevel level, std::string_view message) { context_->log(level, message); }};
  }

  std::optional<Reply> screen(const Request& request) const {
    if (request.path != kEventsPath) {
      auto page = monitoring_.page ? monitoring_.page(request) : std::nullopt;
      return page ? page : refusal(404, fmt::format("there is no such path; POST rows to {}", kEventsPath));
    }
    if (request.method != "POST") return wrong_method("POST");
    if (auto denial = access_.deny(request)) return denial;
    return header_problem(request, exactly_once());
  }

  void take(Request request, Respond respond) {
    if (retrying_ticks_ >= kTicksUntilOutage && context_->retrying()) {
      return respond(refusal(503, "StarRocks is out of reach or failing; send the request again later"));
    }
    Submission submission{.position = position_of(request),
                          .body = std::move(request.body),
                          .gzip = encoding_of(request) == "gzip",
                          .respond = std::move(respond)};
    const auto name = request.header(kPartitionHeader);
    const std::string partition = name ? fmt::format("{}/{}", PartitionClaims::kJobPartition, *name) : "";
    if (exactly_once()) submission.partition = partition;
    queues_[name ? context_->subtask_for(partition) : next_subtask_++ % queues_.size()]->offer(std::move(submission));
  }

  const config::Settings settings_;
  const Monitoring monitoring_;
  const Access access_;
  PartitionClaims claims_;
  SourceContext* context_ = nullptr;
  std::vector<std::shared_ptr<RequestQueue>> queues_;
  size_t next_subtask_ = 0;
  std::atomic<int> retrying_ticks_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool stopping_ = false;
  size_t finished_threads_ = 0;
  std::exception_ptr failure_;
};

std::vector<Error> check_http_source(const config::Settings& settings, bool /*offline*/) {
  std::vector<Error> problems;
  if (!settings.sink.multi_table) {
    problems.emplace_back(ErrorKind::kConfig,
                          "source.type: http stores each request whole, which needs multi-table mode; set "
                          "sink.transaction.multi-table.enabled: true");
  }
  if (settings.sink.dry_run) {
    problems.emplace_back(
        ErrorKind::kUsage,
        "--dry-run would answer 200 for rows that are not stored; try the HTTP source with --sandbox");
  }
  passes(problems, [&] { const Access access(settings.source.http); });
  passes(problems, [&] { check_tls_files(settings.source.http); });
  return problems;
}

std::unique_ptr<Source> make_http_source(const config::Settings& settings, const SourceOptions& options) {
  if (const auto problems = check_http_source(settings, false); !problems.empty()) throw Error(problems.front());
  return std::make_unique<HttpSource>(settings, options.monitoring != nullptr ? *options.monitoring : Monitoring{});
}

}  // namespace
}  // namespace http

extern constexpr Connector kHttpConnector{
    .name = "http",
    .lag_unit = "requests",
    .make = http::make_http_source,
    .check = http::check_http_source,
};

}  // namespace starsink::sources
