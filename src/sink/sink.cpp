#include "starsink/sink.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <exception>
#include <iterator>
#include <vector>

#include "base/exceptions.h"
#include "base/text.h"
#include "sink/protocol/startup.h"
#include "sink/worker.h"

namespace starsink {

struct Sink::State {
  State(Config config, Hooks hooks) : context(std::move(config), std::move(hooks)) {}

  /// Stops every subtask. Blocked and later calls throw `reason`. If `is_reported`, the program knows of it already,
  /// so the destructor does not report it.
  void stop(const Error& reason, bool is_reported) {
    // Until its thread has ended, a subtask may still send a commit. The thread then corrects the error.
    const Error meanwhile = Error::in_doubt(reason.kind(), reason.what());
    for (sink::Worker* worker : workers) worker->log().fail(meanwhile, is_reported);
    for (sink::Worker* worker : workers) worker->stop(reason);
  }

  /// The failure of a subtask whose unacknowledged rows may be stored, if there is one.
  [[nodiscard]] std::optional<Error> failure_in_doubt() const {
    for (sink::Worker* worker : workers) {
      if (auto failure = worker->log().failure(); failure && failure->may_have_committed()) return failure;
    }
    return std::nullopt;
  }

  /// Returns each subtask's result, for `note_reported`.
  std::vector<sink::FlushResult> flush(transport::Instant deadline) {
    std::vector<std::future<sink::FlushResult>> flushes;
    for (sink::Worker* worker : workers) flushes.push_back(worker->start_flush());
    std::vector<sink::FlushResult> results;
    bool in_time = true;  // A timeout is thrown last, so that it does not hide a subtask's failure.
    for (size_t i = 0; in_time && i < workers.size(); ++i) {
      in_time = flushes[i].wait_until(deadline) == std::future_status::ready;
      if (in_time && !workers[i]->log().failed()) results.push_back(flushes[i].get());
    }
    try {
      for (sink::Worker* worker : workers) worker->log().throw_if_failed();
    } catch (const Error& error) {
      if (error.may_have_committed()) throw;
      if (const auto doubt = failure_in_doubt())
        throw Error::in_doubt(error.kind(), error.what(), std::string(doubt->label()));
      // The call fails as a whole, so the program does not learn that the other subtasks have stored their rows.
      for (const auto& [end, label] : results) {
        if (!label.empty()) throw Error::in_doubt(error.kind(), error.what(), label);
      }
      if (!in_time) throw Error::in_doubt(error.kind(), error.what());
      throw;
    }
    if (!in_time) throw sink::timeout_error();
    return results;
  }

  void note_reported(const std::vector<sink::FlushResult>& results) {
    for (size_t i = 0; i < workers.size(); ++i) workers[i]->note_reported(results[i]);
  }

  sink::Context context;
  std::vector<std::unique_ptr<Writer>> writers;
  std::vector<sink::Worker*> workers;  ///< The worker of each writer.
  bool closed = false;
  std::optional<Error> close_failure;
  const int exceptions_at_open = std::uncaught_exceptions();
};

Sink Sink::open(Config config, Hooks hooks) {
  sink::require_valid(config);
  auto state = std::make_unique<State>(std::move(config), std::move(hooks));
  sink::Context& context = state->context;
  for (size_t i = 0; i < context.config.parallelism; ++i) {
    const auto& writer = state->writers.emplace_back(new Writer(context));
    state->workers.push_back(&writer->worker());
  }
  state->workers.front()->connect();

  const auto ratio = context.config.load_properties.find("max_filter_ratio");
  if (ratio != context.config.load_properties.end() && parse_number<double>(ratio->second) != 0) {
    context.log(LogLevel::kWarning,
                "sink.properties.max_filter_ratio is above 0, so the server may drop rows without telling anyone");
  }
  return Sink(std::move(state));
}

Sink::Sink(std::unique_ptr<State> state) : state_(std::move(state)) {}
Sink::Sink(Sink&& other) noexcept = default;

Sink::~Sink() noexcept(false) {
  if (!state_ || state_->closed) return;
  // A failure that some call has thrown is not reported again.
  std::optional<Error> loss;
  bool failed = false;
  for (sink::Worker* worker : state_->workers) {
    worker->start_flush().wait();
    if (!loss) loss = worker->log().unreported_failure();
    failed = failed || worker->log().failed();
  }
  try {
    close();
  } catch (const Error& error) {
    if (!failed) loss = error;
  }
  if (!loss) return;
  try {
    state_->context.log(LogLevel::kError, fmt::format("the sink closed with rows not stored: {}", loss->what()));
    if (state_->context.hooks.log) return;
  } catch (const CallbackError&) {
    // The hook may not have recorded the loss.
  }
  if (std::uncaught_exceptions() <= state_->exceptions_at_open) throw Error(*loss);
}

size_t Sink::parallelism() const { return state_->writers.size(); }

Writer& Sink::writer(size_t subtask) {
  if (subtask >= parallelism()) {
    throw Error(ErrorKind::kUsage,
                fmt::format("there is no subtask {}, as pipeline.parallelism is {}", subtask, parallelism()));
  }
  return *state_->writers[subtask];
}

Writer& Sink::writer_for(std::string_view key) {
  return *state_->writers[XXH3_64bits(key.data(), key.size()) % parallelism()];
}

void Sink::flush(Timeout timeout) { state_->note_reported(state_->flush(sink::deadline_after(timeout))); }

void Sink::close(Timeout timeout) {
  if (std::exchange(state_->closed, true)) {
    if (state_->close_failure) throw Error(*state_->close_failure);
    return;
  }
  const transport::Instant deadline = sink::deadline_after(timeout);
  // A task that times out uses these until its thread is stopped.
  std::vector<std::string> open;
  std::optional<Error> lacks_rows;
  const std::function<sink::Task<>(sink::Committer&)> finish = [&](sink::Committer& committer) -> sink::Task<> {
    for (auto& place : committer.open_transactions()) open.push_back(std::move(place));
    if (!lacks_rows) lacks_rows = committer.positions().targets.doubt_about();
    if (committer.ledger() != nullptr) co_await committer.between_commits(committer.ledger()->close());
  };
  std::optional<Error> failure;
  try {
    const auto flushed = state_->flush(deadline);
    for (sink::Worker* worker : state_->workers) worker->run(finish, deadline);
    if (const auto parked = state_->context.parked.error_of(std::nullopt)) throw Error(*parked);
    if (!open.empty()) {
      throw Error(ErrorKind::kBadData,
                  fmt::format("the source transaction that began at {} never ended, and is not stored; end or abort it",
                              printable(join(open, " and the one at "), 1000)));
    }
    state_->note_reported(flushed);
    if (lacks_rows) throw Error(*lacks_rows);
  } catch (...) {
    failure = current_error();
  }
  state_->stop({ErrorKind::kUsage, "the sink is closed"}, false);
  if (!failure) return;
  // With the threads stopped, it is known whether a commit may have succeeded.
  const auto doubt = state_->failure_in_doubt();
  state_->close_failure = doubt ? Error::in_doubt(failure->kind(), failure->what(), std::string(doubt->label()))
                                : Error(failure->kind(), failure->what());
  throw Error(*state_->close_failure);
}

void Sink::cancel() {
  state_->stop({ErrorKind::kUnavailable, "the sink was cancelled; rows that were not acknowledged may not be stored"},
               true);
}

Stats Sink::stats() const {
  Stats stats = state_->context.stats();
  const transport::Instant now = std::chrono::steady_clock::now();
  transport::Instant oldest_row = now;
  for (sink::Worker* worker : state_->workers) {
    stats.buffered_bytes += worker->log().used();
    oldest_row = std::min(oldest_row, worker->log().oldest_row());
    std::ranges::move(worker->stalled(), std::back_inserter(stats.stalled));
  }
  stats.oldest_row_age = std::chrono::ceil<std::chrono::milliseconds>(now - oldest_row);
  // A parked table's changes wait in the source, and no buffer has them.
  for (const ParkedTable& parked : stats.parked) {
    const auto waited = std::chrono::ceil<std::chrono::milliseconds>(std::chrono::system_clock::now() - parked.since);
    stats.oldest_row_age = std::max(stats.oldest_row_age, waited);
  }
  std::ranges::sort(stats.stalled, {}, &StalledRequest::sent);
  return stats;
}

}  // namespace starsink
