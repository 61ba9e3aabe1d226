#include "starsink/sink.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <exception>
#include <vector>

#include "base/text.h"
#include "sink/intake.h"
#include "sink/protocol/startup.h"

namespace starsink {

struct Sink::State {
  State(Config config, Hooks hooks) : context(std::move(config), std::move(hooks)) {}

  void stop(const Error& reason) {
    for (auto& writer : writers) writer->intake_->subtask.stop(reason);
  }

  sink::Context context;
  std::vector<std::unique_ptr<Writer>> writers;
  bool closed = false;
  std::optional<Error> close_failure;
  const int exceptions_at_open = std::uncaught_exceptions();
};

Sink Sink::open(Config config, Hooks hooks) {
  sink::demand_valid(config);
  auto state = std::make_unique<State>(std::move(config), std::move(hooks));
  sink::Context& context = state->context;
  for (size_t i = 0; i < context.config.parallelism; ++i)
    state->writers.emplace_back(new Writer(std::make_unique<sink::Intake>(context)));
  state->writers.front()->intake_->subtask.run(
      [](sink::Committer& committer) { return sink::greet_server(committer.session()); });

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
  // A failure that some call has thrown is known to the host already.
  std::optional<Error> loss;
  for (auto& writer : state_->writers) {
    sink::Worker& subtask = writer->intake_->subtask;
    subtask.start_flush().wait();
    if (!loss) loss = subtask.log().unreported_failure();
  }
  const bool failed =
      std::ranges::any_of(state_->writers, [](const auto& writer) { return writer->intake_->subtask.log().failed(); });
  try {
    close();
  } catch (const Error& error) {
    if (!failed) loss = error;
  }
  if (!loss) return;
  if (state_->context.hooks.log) {
    state_->context.log(LogLevel::kError, fmt::format("the sink closed with rows not stored: {}", loss->what()));
  } else if (std::uncaught_exceptions() <= state_->exceptions_at_open) {
    throw Error(*loss);  // NOLINT(bugprone-exception-escape): the only way left to tell of a loss.
  }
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

void Sink::flush() {
  std::vector<std::future<void>> flushes;
  for (auto& writer : state_->writers) flushes.push_back(writer->intake_->subtask.start_flush());
  for (const auto& ended : flushes) ended.wait();
  for (const auto& writer : state_->writers) writer->throw_if_failed();
}

void Sink::close() {
  if (std::exchange(state_->closed, true)) {
    if (state_->close_failure) throw Error(*state_->close_failure);
    return;
  }
  std::vector<std::string> open;
  try {
    flush();
    for (auto& writer : state_->writers) {
      writer->intake_->subtask.run([&](sink::Committer& committer) -> sink::Task<> {
        for (auto& place : committer.open_transactions()) open.push_back(std::move(place));
        if (committer.ledger() != nullptr) co_await committer.between_commits(committer.ledger()->close());
      });
    }
    if (!open.empty()) {
      throw Error(ErrorKind::kBadData,
                  fmt::format("the source transaction that began at {} never ended, and is not stored; end or abort it",
                              printable(join(open, " and the one at "), 1000)));
    }
  } catch (const Error& error) {
    state_->close_failure = error;
  }
  state_->stop({ErrorKind::kUsage, "the sink is closed"});
  if (state_->close_failure) throw Error(*state_->close_failure);
}

void Sink::cancel() {
  const Error reason(ErrorKind::kUnavailable,
                     "the sink was cancelled; rows that were not acknowledged may not be stored");
  for (auto& writer : state_->writers) writer->intake_->subtask.log().fail(reason, true);
  state_->stop(reason);
}

Stats Sink::stats() const {
  Stats stats = state_->context.stats();
  for (const auto& writer : state_->writers) stats.buffered_bytes += writer->intake_->subtask.log().used();
  return stats;
}

}  // namespace starsink
