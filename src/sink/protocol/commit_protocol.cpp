#include "sink/protocol/commit_protocol.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/assertion.h"
#include "base/text.h"
#include "sink/rows/table_fault.h"

namespace starsink::sink {
namespace {

using starrocks::LoadReply;

constexpr int kMaxTriesWhileProcessing = 8;

Failure failure_of(const LoadReply& reply, std::string_view call, const LoadTransaction& transaction) {
  return starrocks::classify(reply, fmt::format("{} of label {}", call, transaction.label));
}

/// Returns whether `failure` explains more than `other`. When one table's load fails, the transaction is aborted, and
/// the other loads only report that. An altered table explains any other failure.
bool outranks(const Failure& failure, const MaybeFailure& other) {
  const auto rank = [](Cause cause) {
    if (cause == Cause::kAltered) return 3;
    return cause == Cause::kServer || cause == Cause::kSuspect ? 0 : cause < Cause::kData ? 1 : 2;
  };
  return !other || rank(failure.cause) > rank(other->cause);
}

/// `table` is the user's table that the failed call was for, or empty if it was for several.
void blame_table(MaybeFailure& failure, const std::string& table) {
  if (failure && failure->fits_one_table) failure->faulty_table = table;
}

Task<starrocks::Body> next_body_of(Load& load) {
  try {
    co_return co_await load.next_body();
  } catch (const Error& error) {
    rethrow_blaming(load.table, error);
  }
}

/// Whether a commit that ended with this failure can have taken effect, going by its reply alone.
bool may_have_committed(const Failure& failure) {
  return failure.unanswered || failure.cause == Cause::kUnconfirmed || failure.cause == Cause::kNetwork ||
         failure.cause == Cause::kServer || contains(to_lower(failure.message), "publish timeout");
}

}  // namespace

std::optional<NumberedLabel> NumberedLabel::parse(std::string_view label, const std::string& prefix) {
  constexpr size_t kIdDigits = 16;
  if (!label.starts_with(prefix + '-')) return std::nullopt;
  label.remove_prefix(prefix.size() + 1);
  if (label.find_first_not_of("0123456789abcdef") != kIdDigits || label[kIdDigits] != '-') return std::nullopt;
  const auto parsed = parse_number<uint64_t>(label.substr(kIdDigits + 1));
  if (!parsed) return std::nullopt;
  return NumberedLabel{std::string(label.substr(0, kIdDigits)), *parsed};
}

std::string NumberedLabel::text(std::string_view prefix) const {
  return fmt::format("{}-{}-{}", prefix, writer, number);
}

CommitProtocol::CommitProtocol(Session& session)
    : session_(session), client_(session.client), watch_(session), last_issued_{session.random_id()} {
  session.context.add_writer(last_issued_.writer);
}

std::string CommitProtocol::new_label() {
  ++last_issued_.number;
  return last_issued_.text(session_.context.config.label_prefix);
}

Task<MaybeFailure> CommitProtocol::attempt(LoadTransaction transaction, std::span<Load* const> loads, Duration timeout,
                                           Fence* fence, Backoff& backoff) {
  STARSINK_ASSERT(transaction.multi() ? !loads.empty() : loads.size() == 1);
  note_new_label(transaction.label);
  OpenTables open_tables(session_.context.table_budget);
  if (transaction.multi()) co_await open_tables.acquire(session_.io, loads.size());

  // Begin is never resent: an unanswered one may have opened the label, and an aborted label cannot begin again.
  const LoadReply begun = co_await client_.begin(transaction, timeout);
  const transport::Instant deadline = session_.io.now() + timeout;
  MaybeFailure failure;
  const bool has_user_rows = std::ranges::any_of(loads, [](const Load* load) { return load->fingerprint.has_value(); });
  if (!begun.ok()) failure = failure_of(begun, "begin", transaction);
  if (has_user_rows) blame_table(failure, transaction.table);
  if (failure && (!begun.may_have_arrived() || failure->cause == Cause::kPermanent)) co_return failure;

  if (!failure && fence != nullptr) failure = co_await fence->check();
  if (!failure) failure = co_await load_all(transaction, loads, begun.url);
  if (!failure && fence != nullptr) failure = co_await fence->before_commit();

  // After a failed load the server may hold half a body, so the transaction must not commit.
  const bool commit_sent = !failure;
  for (const Load* load : loads) STARSINK_ASSERT(!commit_sent || load->state == Load::State::kSent);
  if (commit_sent && has_user_rows) labels_in_doubt_.insert(transaction.label);
  if (commit_sent) failure = co_await commit(transaction, deadline, backoff);
  if (commit_sent && has_user_rows) blame_table(failure, transaction.table);

  if (failure) {
    const FinalState final_state = co_await settle(transaction, backoff);
    if (commit_sent && final_state != FinalState::kNotCommitted) {
      bool committed = final_state == FinalState::kVisible;
      const bool unlikely = final_state == FinalState::kUnregistered || !may_have_committed(*failure) ||
                            !labels_in_doubt_.contains(transaction.label);
      if (!committed && fence != nullptr) committed = co_await fence->finds_committed(unlikely);
      if (committed) failure.reset();
    }
  }
  // An exception skips this line, and so leaves the label in doubt.
  labels_in_doubt_.erase(transaction.label);
  co_return failure;
}

/// Asserts that the label has not been used, as the numbers of one writer only rise.
void CommitProtocol::note_new_label(const std::string& label) {
  const auto parsed = NumberedLabel::parse(label, session_.context.config.label_prefix);
  STARSINK_ASSERT(parsed && (parsed->writer != last_begun_.writer || parsed->number > last_begun_.number));
  last_begun_ = *parsed;
}

/// Classifies the failure of a load or a commit. These calls take longer with more rows, so the failure records whether
/// the call went unanswered, and the caller can try a smaller batch.
Failure CommitProtocol::failure_under_load(const LoadReply& reply, std::string_view call,
                                           const LoadTransaction& transaction) const {
  Failure failure = failure_of(reply, call, transaction);
  if (!reply.answered() && reply.may_have_arrived()) session_.mark_unanswered(failure, reply.waited);
  return failure;
}

Task<MaybeFailure> CommitProtocol::load_all(const LoadTransaction& transaction, std::span<Load* const> loads,
                                            std::string begun_at) {
  // A per-table transaction is begun on the BE that takes its rows.
  const std::string back_end = transaction.multi() ? std::string() : std::move(begun_at);
  Loading loading{.unplanned = loads.size()};
  transport::TaskGroup tables;
  for (Load* load : loads) tables.spawn(load_table(transaction, *load, back_end, loading));
  tables.spawn(check_columns(transaction, loads, loading));
  co_await tables.join();
  co_return loading.failure;
}

/// Checks the tables' columns as soon as every load is planned, while the bodies are still being sent and written.
Task<> CommitProtocol::check_columns(const LoadTransaction& transaction, std::span<Load* const> loads,
                                     Loading& loading) {
  while (loading.unplanned > 0) co_await loading.planned;
  if (loading.failure && loading.failure->cause < Cause::kData) co_return;
  MaybeFailure failure = co_await watch_.check(transaction.database, loads);
  if (failure && outranks(*failure, loading.failure)) loading.failure = std::move(failure);
}

Task<> CommitProtocol::load_table(const LoadTransaction& transaction, Load& load, std::string back_end,
                                  Loading& loading) {
  bool planned = false;
  const std::function<void()> on_planned = [&] {
    if (!std::exchange(planned, true) && --loading.unplanned == 0) loading.planned.notify();
  };
  MaybeFailure failure;
  try {
    failure = co_await send_bodies(transaction, load, std::move(back_end), loading.failure, on_planned);
  } catch (...) {
    failure = current_failure();
    // The begin has just passed with the same credentials, so a refused login is a missing grant.
    failure->fits_one_table = failure->kind == ErrorKind::kDenied;
  }
  if (load.fingerprint) blame_table(failure, load.table);
  if (failure && outranks(*failure, loading.failure)) loading.failure = std::move(failure);
  on_planned();
}

Task<MaybeFailure> CommitProtocol::send_bodies(const LoadTransaction& transaction, Load& load, std::string back_end,
                                               const MaybeFailure& abandoned, const std::function<void()>& on_planned) {
  const std::string call = fmt::format("load into {}.{}", printable(transaction.database), printable(load.table));
  STARSINK_ASSERT(load.state == Load::State::kUnsent);
  load.state = Load::State::kSending;
  if (back_end.empty()) {
    const LoadReply located = co_await client_.locate(transaction, load.table, load.headers);
    if (!located.ok() || located.load_bytes != 0) co_return failure_under_load(located, call, transaction);
    back_end = located.url;
    on_planned();
  }
  for (bool first = true; !abandoned; first = false) {
    const starrocks::Body body = co_await next_body_of(load);
    if (body.empty()) {
      STARSINK_ASSERT(!first);
      load.state = Load::State::kSent;
      break;
    }
    uint64_t size = 0;
    for (const auto piece : body) size += piece.size();

    // A body is never resent if the server may have read it. TXN_IN_PROCESSING comes before the body is read.
    LoadReply reply = co_await client_.load(transaction, load.table, load.headers, back_end, body);
    for (int tries = 1; reply.status == "TXN_IN_PROCESSING" && tries < kMaxTriesWhileProcessing; ++tries) {
      co_await transport::sleep(session_.io, Duration(5 << tries));
      reply = co_await client_.load(transaction, load.table, load.headers, back_end, body);
    }
    if (reply.ok() && reply.load_bytes != size) {
      reply.message = fmt::format("but it took {} of {} bytes: {}", reply.load_bytes.value_or(0), size, reply.message);
    }
    if (!reply.ok() || reply.load_bytes != size) co_return failure_under_load(reply, call, transaction);
    on_planned();
  }
  co_return MaybeFailure();
}

/// Returns no failure if the rows are visible. After a failure the label may still commit, so the caller settles it.
Task<MaybeFailure> CommitProtocol::commit(const LoadTransaction& transaction, transport::Instant deadline,
                                          Backoff& backoff) {
  LoadReply reply = co_await client_.commit(transaction);
  // An FE that does not know the label, as after the leader's restart, passes the only commit on to nobody.
  const bool turned_away = !transaction.multi() && !reply.redirected && reply.says("no transaction found");
  if (turned_away || !reply.may_have_arrived()) labels_in_doubt_.erase(transaction.label);
  // Only a BE's OK proves that the rows are visible.
  if (reply.ok() && !transaction.multi() && reply.redirected && reply.load_bytes) co_return MaybeFailure();

  // Before 4.0.7 a rollback cannot stop a commit that may still be running, so repeat the commit until it is answered.
  const bool unstoppable = !reply.answered() && reply.may_have_arrived() && transaction.multi() &&
                           session_.context.version < starrocks::kRollbackWorksSince;
  while (unstoppable && !reply.answered()) {
    co_await backoff.after(failure_of(reply, "commit", transaction));
    reply = co_await client_.commit(transaction);
  }
  const bool in_progress = unstoppable && !reply.ok() && reply.says("channel state");
  if (!reply.ok() && !in_progress) co_return failure_under_load(reply, "commit", transaction);

  // A multi-table commit can say OK when nothing was committed.
  std::string state = co_await published_state(transaction, backoff);
  while (in_progress && state != "VISIBLE" && state != "ABORTED" && session_.io.now() < deadline) {
    co_await backoff.poll("the commit of label " + transaction.label);
    state = co_await published_state(transaction, backoff);
  }
  if (state == "VISIBLE") co_return MaybeFailure();
  co_return Failure{
      .cause = Cause::kUnconfirmed,
      .message = fmt::format("commit of label {} said {}, but its state is {}", transaction.label, reply.status, state),
      .stalled = in_progress};
}

Task<CommitProtocol::FinalState> CommitProtocol::settle(const LoadTransaction& transaction, Backoff& backoff) {
  // An open multi-table transaction has the state UNKNOWN, so its state means nothing until it is rolled back.
  FinalState if_unknown = FinalState::kForgotten;
  if (transaction.multi()) if_unknown = co_await stop(transaction, backoff);

  for (int round = 0;; ++round) {
    const std::string state = co_await published_state(transaction, backoff);
    if (state == "VISIBLE") co_return FinalState::kVisible;
    if (state == "ABORTED") co_return FinalState::kNotCommitted;
    if (state == "UNKNOWN") co_return if_unknown;

    // The state is PREPARE or PREPARED. A multi-table label is PREPARED only after a commit that falsely said OK, and
    // nothing can commit it any more.
    if (round > 0) co_await backoff.poll(fmt::format("label {} to leave state {}", transaction.label, state));
    if (transaction.multi() && state == "PREPARED") co_return FinalState::kNotCommitted;
    LoadReply rolled_back;
    if (!transaction.multi()) rolled_back = co_await client_.rollback(transaction);
    if (!rolled_back.ok()) co_await client_.cancel(transaction);
  }
}

Task<> CommitProtocol::settle_label(LoadTransaction transaction) {
  Backoff backoff(session_);
  co_await settle(transaction, backoff);
}

/// Repeats the rollback of a multi-table transaction until no commit is running and none can start. Returns what the
/// reply tells of the outcome, in case the server has no transaction of that label.
Task<CommitProtocol::FinalState> CommitProtocol::stop(const LoadTransaction& transaction, Backoff& backoff) {
  while (true) {
    const LoadReply reply = co_await client_.rollback(transaction);
    if (reply.says("can not abort visible") || reply.says("can not abort committed")) co_return FinalState::kVisible;
    if (reply.ok()) co_return FinalState::kUnregistered;
    if (reply.answered() && reply.says("does not exist")) co_return FinalState::kForgotten;
    if (reply.says("during committing")) {
      co_await backoff.poll("the commit of label " + transaction.label);
    } else {
      co_await backoff.after(failure_of(reply, "rollback", transaction));
    }
  }
}

Task<std::string> CommitProtocol::published_state(const LoadTransaction& transaction, Backoff& backoff) {
  for (bool committed = false;;) {
    const LoadReply reply = co_await client_.state(transaction);
    if (reply.state.empty()) {
      co_await backoff.after(failure_of(reply, "get_load_state", transaction));
    } else if (reply.state == "COMMITTED") {
      committed = true;
      co_await backoff.poll(fmt::format("label {}, which has committed, to become visible", transaction.label));
    } else {
      // The server forgets a committed label only after it has become visible.
      co_return committed ? "VISIBLE" : reply.state;
    }
  }
}

Task<MaybeFailure> CommitProtocol::trial_load(std::string database, Load& load, Backoff& backoff) {
  const LoadTransaction transaction{std::move(database), new_label(), load.table};
  note_new_label(transaction.label);
  const LoadReply begun = co_await client_.begin(transaction, session_.context.config.transaction_timeout);
  MaybeFailure failure;
  if (begun.ok()) {
    Loading loading{.unplanned = 1};
    co_await load_table(transaction, load, begun.url, loading);
    failure = loading.failure;
  } else {
    failure = failure_of(begun, "begin", transaction);
  }
  if (!failure) {
    const LoadReply prepared = co_await client_.prepare(transaction);
    if (!prepared.ok()) failure = failure_of(prepared, "prepare", transaction);
  }
  blame_table(failure, load.table);
  // An unanswered begin may have opened the label, which would hold up the table's next ALTER until it times out.
  if (begun.ok() || (!begun.answered() && begun.may_have_arrived())) co_await settle(transaction, backoff);
  co_return failure;
}

}  // namespace starsink::sink
