#include "sink/protocol/backoff.h"

#include <fmt/format.h>

#include <algorithm>

namespace starsink::sink {
namespace {

const char* cause_name(Cause cause) {
  switch (cause) {
    case Cause::kNetwork:
    case Cause::kUnresolved:
      return "network";
    case Cause::kBusy:
      return "busy";
    case Cause::kTimeout:
      return "timeout";
    case Cause::kUnconfirmed:
      return "unconfirmed";
    default:
      return "server";
  }
}

Duration doubled(Duration first, int times, Duration most) {
  return std::min(first * (1 << std::min(times, 16)), most);
}

}  // namespace

void Backoff::reset() {
  if (failures_ > 0) session_.context.count_retrying(-1);
  failing_since_ = polling_since_ = std::nullopt;
  failures_ = polls_ = 0;
}

void Backoff::throw_if_exhausted(std::optional<transport::Instant>& since, const std::string& reason) {
  if (!since) since = session_.io.now();
  const Duration limit = session_.context.config.retry_timeout;
  if (session_.io.now() - *since >= limit) {
    throw Error(ErrorKind::kUnavailable, fmt::format("gave up after {:g} s (sink.retry.timeout): {}",
                                                     std::chrono::duration<double>(limit).count(), reason));
  }
}

Task<> Backoff::after(Failure failure) {
  if (failure.cause == Cause::kPermanent) throw Error(failure.kind, failure.message);
  throw_if_exhausted(failing_since_, failure.message);
  polling_since_.reset();
  const Duration longest = failure.cause == Cause::kBusy ? doubled(Duration(250), failures_, Duration(15'000))
                                                         : doubled(Duration(20), failures_, Duration(3000));
  const auto left =
      std::chrono::ceil<Duration>(failing_since_.value() + session_.context.config.retry_timeout - session_.io.now());
  const Duration pause =
      std::min(left, longest / 2 + Duration(session_.io.random() % static_cast<uint64_t>(longest.count() / 2)));

  if (failures_++ == 0) session_.context.count_retrying(1);
  session_.context.count([&](Stats& stats) { ++stats.retries[cause_name(failure.cause)]; });
  session_.context.log(LogLevel::kWarning, fmt::format("{}; trying again in {} ms", failure.message, pause.count()));
  co_await transport::sleep(session_.io, pause);
}

Task<> Backoff::poll(std::string awaited) {
  throw_if_exhausted(polling_since_, "still waiting for " + awaited);
  co_await transport::sleep(session_.io, doubled(Duration(2), polls_++, Duration(500)));
}

}  // namespace starsink::sink
