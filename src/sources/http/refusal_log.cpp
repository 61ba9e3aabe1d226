#include "sources/http/refusal_log.h"

#include <fmt/format.h>

#include "base/text.h"

namespace starsink::sources::http {

void RefusalLog::note(std::string_view client, const Reply& reply, Clock::time_point now) {
  close_period(now);
  const std::lock_guard lock(mutex_);
  if (count_ == 0) period_end_ = now + kPeriod;
  if (++count_ > kLinesPerPeriod) return;
  const std::string table = reply.table.empty() ? "" : " for table " + printable(reply.table);
  log_(LogLevel::kWarning,
       fmt::format("answered {} to a request from {}{}: {}", reply.status, client, table, reply.reason));
}

void RefusalLog::close_period(Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  if (now < period_end_) return;
  if (const uint64_t count = std::exchange(count_, 0); count > kLinesPerPeriod) {
    log_(LogLevel::kWarning, fmt::format("failed requests that were not logged: {}. The log takes {} in {} s, and "
                                         "starsink_http_refused_requests_total counts them by table",
                                         count - kLinesPerPeriod, kLinesPerPeriod, kPeriod.count()));
  }
}

}  // namespace starsink::sources::http
