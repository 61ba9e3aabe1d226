#include "sink/protocol/session.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/exceptions.h"
#include "base/text.h"
#include "sink/rows/table_fault.h"

namespace starsink::sink {
namespace {

/// This allows several claims on each partition of a writer that has the most partitions.
constexpr size_t kMaxRowsRead = 10'000'000;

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

bool is_transient(const transport::SqlReply& reply) {
  constexpr std::string_view kPermanentErrors[] = {"denied",         "unknown database",   "unknown table",
                                                   "unknown column", "cannot be resolved", "is not found",
                                                   "syntax error",   "analyzing error",    "unknown system variable"};
  const std::string text = to_lower(reply.error);
  return reply.reach != transport::Reach::kAnswered ||
         std::ranges::none_of(kPermanentErrors, [&](std::string_view words) { return contains(text, words); });
}

Task<transport::SqlReply> Session::read_once(std::string query, Duration timeout) {
  std::vector<std::string> statements(1, "SYNC");
  statements.push_back(query.starts_with("SELECT ") ? fmt::format("{} LIMIT {}", query, kMaxRowsRead + 1) : query);
  transport::SqlReply reply = co_await client.query(std::move(statements), timeout);
  if (reply.rows.size() > kMaxRowsRead) {
    throw Error(ErrorKind::kConfig,
                fmt::format("{} finds more than {} rows, which is the most that starsink reads; split the job",
                            printable(without_condition(query)), kMaxRowsRead));
  }
  co_return reply;
}

Task<transport::SqlReply> Session::try_read(std::string query) {
  for (Backoff backoff(*this);;) {
    transport::SqlReply reply = co_await read_once(query, context.config.request_timeout);
    if (reply.ok() || !is_transient(reply)) co_return reply;
    const Failure failure{Cause::kNetwork, "query on the FE's query port: " + printable(reply.error, 1000)};
    co_await backoff.after(failure);
  }
}

Task<transport::SqlReply> Session::read(std::string query) {
  transport::SqlReply reply = co_await try_read(query);
  if (!reply.ok()) throw sql_error(reply, without_condition(query));
  co_return reply;
}

Task<std::chrono::sys_seconds> Session::server_time() {
  const transport::SqlReply reply = co_await read("SELECT UNIX_TIMESTAMP()");
  const auto seconds = reply.rows.empty() ? std::nullopt : parse_number<int64_t>(reply.rows[0].at(0).value_or(""));
  if (!seconds) throw Error(ErrorKind::kUnavailable, "the server gave no time for UNIX_TIMESTAMP(); start again");
  co_return std::chrono::sys_seconds(std::chrono::seconds(*seconds));
}

void Session::mark_unanswered(Failure& failure, Duration waited) const {
  // A connection that breaks sooner is taken for a network fault. After this long, a proxy may have closed it because
  // the server was slow.
  constexpr Duration kLongWait{25'000};
  failure.unanswered = true;
  failure.stalled = waited >= std::min(context.config.request_timeout * 9 / 10, kLongWait);
}

std::string Session::random_id() { return fmt::format("{:016x}", io.random()); }

std::string Session::one_off_label(std::string_view purpose) {
  return fmt::format("{}-{}-{}", context.config.label_prefix, purpose, random_id());
}

void Backoff::reset() {
  if (failures_ > 0) --session_.context.retries_in_progress;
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
  if (failure.faulty_table) throw TableFault(Error(failure.kind, failure.message), *failure.faulty_table);
  if (failure.cause == Cause::kPermanent) throw Error(failure.kind, failure.message);
  throw_if_exhausted(failing_since_, failure.message);
  polling_since_.reset();
  const Duration longest = failure.cause == Cause::kBusy ? doubled(Duration(250), failures_, Duration(15'000))
                                                         : doubled(Duration(20), failures_, Duration(3000));
  const auto left =
      std::chrono::ceil<Duration>(failing_since_.value() + session_.context.config.retry_timeout - session_.io.now());
  const Duration pause =
      std::min(left, longest / 2 + Duration(session_.io.random() % static_cast<uint64_t>(longest.count() / 2)));

  if (failures_++ == 0) ++session_.context.retries_in_progress;
  session_.context.count([&](Stats& stats) { ++stats.retries[cause_name(failure.cause)]; });
  session_.context.log(LogLevel::kWarning, fmt::format("{}; trying again in {} ms", failure.message, pause.count()));
  co_await transport::sleep(session_.io, pause);
}

Task<> Backoff::poll(std::string awaited) {
  throw_if_exhausted(polling_since_, "still waiting for " + awaited);
  co_await transport::sleep(session_.io, doubled(Duration(2), polls_++, Duration(500)));
}

Failure current_failure() {
  const Error error = current_error();
  Failure failure{.cause = Cause::kPermanent, .message = error.what(), .kind = error.kind()};
  try {
    throw;
  } catch (const TableFault& fault) {
    failure.faulty_table = fault.table;
  } catch (const CallbackError&) {
    // A callback's error never blames the rows that are being sent.
  } catch (...) {
    if (error.kind() == ErrorKind::kBadData) failure.cause = Cause::kData;
  }
  return failure;
}

Error sql_error(const transport::SqlReply& reply, std::string_view statement) {
  const bool denied = contains(to_lower(reply.error), "denied");
  std::string_view remedy =
      denied ? "; grant the account that privilege, or set sink.ddl.enabled: false and have an administrator run DDL"
             : "";
  if (contains(reply.error, "replication num"))
    remedy = "; set table.create.properties.replication_num to the number of BEs or less";
  return {denied ? ErrorKind::kDenied : ErrorKind::kConfig,
          fmt::format("the server refused {}: {}{}", printable(statement, 1000), printable(reply.error, 1000), remedy)};
}

}  // namespace starsink::sink
