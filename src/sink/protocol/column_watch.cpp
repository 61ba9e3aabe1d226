#include "sink/protocol/column_watch.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text.h"
#include "starrocks/catalog.h"

namespace starsink::sink {

Task<MaybeFailure> ColumnWatch::check(std::string database, std::span<Load* const> loads) {
  if (std::ranges::none_of(loads, [](const Load* load) { return load->fingerprint.has_value(); }))
    co_return MaybeFailure();
  // A query that is already running may have read a table before its load was planned, so wait for the next one.
  const auto shared = unsent_.try_emplace(database, std::make_shared<SharedQuery>()).first->second;
  for (const Load* load : loads) {
    if (load->fingerprint) shared->tables.push_back(load->table);
  }
  while (busy_ && !shared->done) co_await idle_;
  if (!shared->done) {
    unsent_.erase(database);
    busy_ = true;
    co_await read(database, *shared);
    shared->done = true;
    busy_ = false;
    idle_.notify();
  }

  MaybeFailure failure = shared->failure;
  if (failure) co_return failure;
  for (Load* load : loads) {
    if (!load->fingerprint || shared->fingerprints[load->table] == *load->fingerprint) continue;
    load->altered = true;
    failure = {Cause::kAltered, fmt::format("the columns of table {}.{} have changed since they were last read",
                                            printable(database), printable(load->table))};
  }
  co_return failure;
}

/// The transactions stay open during this query, so it is tried only a few times, without pauses. If it fails, the
/// whole attempt is retried with back-off.
Task<> ColumnWatch::read(std::string database, SharedQuery& shared) {
  constexpr int kTries = 3;
  const Duration timeout = session_.context.config.request_timeout;
  const transport::Instant began = session_.io.now();
  try {
    const std::string query = starrocks::columns_query(database, shared.tables);
    transport::SqlReply reply = co_await session_.read_once(query, timeout);
    for (int tries = 1; !reply.ok() && tries < kTries && session_.io.now() < began + timeout; ++tries)
      reply = co_await session_.read_once(query, timeout);
    if (!reply.ok() && !is_transient(reply)) throw sql_error(reply, "a read of information_schema.columns");
    shared.fingerprints = starrocks::column_fingerprints(reply.rows);
    if (!reply.ok()) {
      shared.failure = {Cause::kNetwork,
                        "check of the tables' columns on the FE's query port: " + printable(reply.error, 1000)};
      // The query needs a scan thread, so it is the first request to hang when open tables have taken them all.
      if (reply.reach == transport::Reach::kUnanswered)
        session_.mark_unanswered(*shared.failure, std::chrono::ceil<Duration>(session_.io.now() - began));
    }
  } catch (...) {
    shared.failure = current_failure();
  }
}

}  // namespace starsink::sink
