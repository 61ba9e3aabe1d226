#include "sources/http/http_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <utility>

#include "base/problems.h"
#include "base/text.h"
#include "sources/http/access.h"
#include "sources/http/lane_worker.h"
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

  void run(Host& host) override {
    host_ = &host;
    for (size_t i = 0; i < host.lane_count(); ++i) {
      workers_.push_back(std::make_shared<LaneWorker>(settings_, host.lane(i), exactly_once() ? &claims_ : nullptr));
    }
    // Listen first: a process that cannot have the port must not take the job from the one that has it.
    const Server server(settings_.source.http, "source.listen", handlers());
    // With no database named, the first request tells it, and claims the job.
    if (exactly_once() && !settings_.sink.database.empty()) claims_.claim_job(host.lane(0));
    std::vector<std::thread> threads;
    guarded([&] {
      for (const auto& worker : workers_) threads.push_back(start_thread(*worker));
      host.set_ready(true);
      host.log(LogLevel::kInfo, fmt::format("listening on {}{}", server.url(), kEventsPath));
      watch_until([this] { return stopping_; }, /*check_lanes=*/true);
    });
    host.set_ready(false);
    for (const auto& worker : workers_) worker->close();
    watch_until([&] { return finished_threads_ == threads.size(); }, /*check_lanes=*/false);
    for (auto& thread : threads) thread.join();
    if (failure_) std::rethrow_exception(failure_);
  }

  void stop() override {
    change([this] { stopping_ = true; });
  }

 private:
  [[nodiscard]] bool exactly_once() const { return settings_.sink.semantic == Semantic::kExactlyOnce; }

  void change(const std::function<void()>& edit) {
    const std::lock_guard lock(mutex_);
    edit();
    changed_.notify_all();
  }

  /// The first exception stops the source, and `run` throws it.
  void guarded(const std::function<void()>& work) {
    try {
      work();
    } catch (...) {
      change([this] {
        if (!failure_) failure_ = std::current_exception();
        stopping_ = true;
      });
    }
  }

  std::thread start_thread(LaneWorker& worker) {
    return std::thread([this, &worker] {
      guarded([&] { worker.run(); });
      change([this] { ++finished_threads_; });
    });
  }

  void watch_until(const std::function<bool()>& condition, bool check_lanes) {
    for (std::unique_lock lock(mutex_); !changed_.wait_for(lock, kTick, condition); lock.lock()) {
      lock.unlock();
      size_t waiting = 0;
      for (size_t i = 0; i < workers_.size(); ++i) {
        if (check_lanes) host_->lane(i).throw_if_failed();
        waiting += workers_[i]->expire();
      }
      host_->set_lag(PartitionClaims::kJobPartition, waiting);
      retrying_ticks_ = host_->retrying() ? retrying_ticks_ + 1 : 0;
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
            .log = [this](LogLevel level, std::string_view message) { host_->log(level, message); }};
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
    if (retrying_ticks_ >= kTicksUntilOutage && host_->retrying()) {
      return respond(refusal(503, "StarRocks is out of reach or failing; send the request again later"));
    }
    Submission submission{.position = position_of(request),
                          .body = std::move(request.body),
                          .gzip = encoding_of(request) == "gzip",
                          .respond = std::move(respond)};
    const auto name = request.header(kPartitionHeader);
    const std::string partition = name ? fmt::format("{}/{}", PartitionClaims::kJobPartition, *name) : "";
    if (exactly_once()) submission.partition = partition;
    workers_[name ? host_->lane_index(partition) : next_lane_++ % workers_.size()]->offer(std::move(submission));
  }

  const config::Settings settings_;
  const Monitoring monitoring_;
  const Access access_;
  PartitionClaims claims_;
  Host* host_ = nullptr;
  std::vector<std::shared_ptr<LaneWorker>> workers_;
  size_t next_lane_ = 0;
  std::atomic<int> retrying_ticks_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool stopping_ = false;
  size_t finished_threads_ = 0;
  std::exception_ptr failure_;
};

}  // namespace
}  // namespace http

std::vector<Error> check_http_source(const config::Settings& settings) {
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
  passes(problems, [&] { const http::Access access(settings.source.http); });
  passes(problems, [&] { http::check_tls_files(settings.source.http); });
  return problems;
}

std::unique_ptr<Source> make_http_source(const config::Settings& settings, http::Monitoring monitoring) {
  if (const auto problems = check_http_source(settings); !problems.empty()) throw Error(problems.front());
  return std::make_unique<http::HttpSource>(settings, std::move(monitoring));
}

}  // namespace starsink::sources
