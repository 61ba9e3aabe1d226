#include "sources/kafka/assignment.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/assertion.h"
#include "base/text.h"
#include "sources/kafka/start.h"

namespace starsink::sources::kafka {
namespace {

/// Pausing a partition discards its prefetched records, so a full queue first gets this long to make room.
constexpr Duration kPauseAfter{200};
constexpr Duration kAskAgainAfter{500};
constexpr Duration kEndLookupInterval{5000};
/// This many commits take about a minute. A few failures are normal during a rebalance.
constexpr int kFailedCommitsBeforeWarning = 240;

std::string names_of(const TopicPartitions& partitions) {
  std::vector<std::string> names;
  for (const auto& partition : partitions) names.push_back(partition.name());
  return printable(join(names, ", "), 400);
}

}  // namespace

int64_t Assignment::FetchState::safe_offset() const {
  const int64_t visible = owned->visible();
  return visible != 0 ? visible : start;
}

Assignment::Assignment(SourceContext& context, Consumer& consumer, std::unique_ptr<Forwarder> forwarder,
                       size_t subtasks)
    : settings_(context.settings()), context_(context), consumer_(consumer), forwarder_(std::move(forwarder)) {
  while (threads_.size() < subtasks) threads_.emplace_back(std::bind_front(&Consumer::wake, &consumer));
}

std::future<void> Assignment::post_step(std::function<void(Forwarder&)> work) {
  return threads_[0].post_step(std::bind_front(std::move(work), std::ref(*forwarder_)));
}

void Assignment::throw_if_failed() const {
  for (const SubtaskThread& thread : threads_) thread.throw_if_failed();
}

void Assignment::note_metadata(const TopicMetadata& metadata) {
  if (!first_metadata_) first_metadata_ = metadata;
}

void Assignment::dispatch(PollResult result) {
  if (!result.batches.empty()) {
    receiving_ = true;
  } else if (std::exchange(receiving_, false)) {
    consumer_.wake_fetchers(partitions_where([this](const FetchState& state) {
      return state.active() && !state.paused && consumer_.unread(state.owned->partition, state.next) > 0;
    }));
  }
  for (auto& [partition, batch] : result.batches) {
    const auto found = states_.find(partition);
    if (found != states_.end() && found->second.active()) deliver(found->second, std::move(batch));
  }
  for (const auto& [partition, offset] : result.out_of_range) {
    const auto found = states_.find(partition);
    if (found != states_.end() && found->second.active()) throw_out_of_range(found->second, offset);
  }
  if (result.rebalance) rebalances_.push_back(std::move(*result.rebalance));
}

void Assignment::deliver(FetchState& state, RecordBatch batch) {
  batch.drop_before(state.next);  // librdkafka can deliver records again after a pause.
  if (batch.size() == 0) return;
  if (state.first < 0) state.first = batch[0].offset;
  STARSINK_ASSERT(state.active() && batch[batch.size() - 1].offset >= state.next);
  state.next = batch[batch.size() - 1].offset + 1;
  const size_t bytes = batch.memory();
  post(
      state,
      [&forwarder = *forwarder_, records = std::move(batch)](OwnedPartition& owned) {
        forwarder.write(owned, records);
      },
      bytes);
}

void Assignment::post(const FetchState& state, std::function<void(OwnedPartition&)> work, size_t bytes) {
  auto task = [owned = state.owned, call = std::move(work)] {
    try {
      if (owned->reading) call(*owned);
    } catch (const Error&) {
      owned->reading = false;  // A later record would move the position past this one.
      throw;
    }
  };
  threads_[state.owned->subtask].post(std::move(task), bytes);
}

void Assignment::throw_out_of_range(const FetchState& state, int64_t offset) {
  const TopicPartition& partition = state.owned->partition;
  const auto first = consumer_.offsets_at({partition}, kEarliest);
  const auto end = consumer_.offsets_at({partition}, kLatest);
  std::string cause = "Kafka no longer has that record";
  if (first && offset < first->at(partition)) {
    cause = fmt::format("the partition now starts at {}, so records were deleted before they were stored",
                        first->at(partition));
  } else if (end && offset > end->at(partition)) {
    cause = fmt::format("the partition ends at {}, so the topic was made anew or cut short", end->at(partition));
  }
  throw Error(ErrorKind::kBadData,
              fmt::format("{} is out of range: {}. To go on all the same, {}move the offset of group '{}' into range",
                          describe_record(partition, offset), cause,
                          is_exactly_once(settings_) ? "forget its position with `starsink reset`, and " : "",
                          printable(consumer_.property("group.id"))));
}

bool Assignment::advance_rebalance() {
  if (rebalances_.empty()) return false;
  const auto& [gained, partitions] = rebalances_.front();
  if (!steps_) {
    steps_.emplace();
    if (gained) {
      open(partitions);
    } else {
      for (const auto& partition : partitions) {
        if (states_.contains(partition)) states_.at(partition).owned->assigned = false;
      }
      close(partitions);
    }
  }
  if (!std::ranges::all_of(*steps_, is_done)) return false;
  throw_if_failed();

  if (gained && !start(partitions)) return false;
  if (!gained) {
    forget(partitions);
    consumer_.unassign(partitions);
  }
  if (!partitions.empty()) {
    context_.log(LogLevel::kInfo, fmt::format("Kafka: {} {}", gained ? "reading" : "gave up", names_of(partitions)));
  }
  steps_.reset();
  rebalances_.pop_front();
  return true;
}

void Assignment::open(const TopicPartitions& partitions) {
  std::map<size_t, OwnedPartitions> by_subtask;
  for (const auto& partition : partitions) {
    if (states_.contains(partition)) {
      throw Error(ErrorKind::kUnavailable, fmt::format("Kafka assigned {} twice; start again", partition.name()));
    }
    const auto owned = std::make_shared<OwnedPartition>();
    owned->partition = partition;
    owned->subtask = threads_.size() > 1 ? context_.subtask_for(partition.name()) : 0;
    states_[partition].owned = owned;
    by_subtask[owned->subtask].push_back(owned);
  }
  for (auto& [subtask, owned] : by_subtask) {
    steps_->push_back(
        threads_[subtask].post_step([&forwarder = *forwarder_, all = std::move(owned)] { forwarder.open(all); }));
  }
}

bool Assignment::start(const TopicPartitions& partitions) {
  if (Clock::now() < next_start_) return false;
  StartFacts facts{.remembered = remembered_, .offsets_at = std::bind_front(&Consumer::offsets_at, &consumer_)};
  TopicPartitions unstored;
  for (const auto& partition : partitions) {
    if (const auto stored = states_.at(partition).owned->stored) {
      facts.stored[partition] = *stored;
    } else {
      unstored.push_back(partition);
    }
    if (!first_metadata_->has(partition.name())) facts.appeared.insert(partition);
  }
  const auto committed = consumer_.committed(unstored);
  facts.committed = committed.value_or(Offsets{});
  const auto starts = committed ? choose_starts(settings_, partitions, facts) : std::nullopt;
  if (!starts || !check_keyless_offsets(*starts)) {
    next_start_ = Clock::now() + kAskAgainAfter;
    if (!stuck_since_) stuck_since_ = Clock::now();
    if (Clock::now() - *stuck_since_ < settings_.sink.retry_timeout) return false;
    throw Error(ErrorKind::kUnavailable,
                fmt::format("Kafka did not say where to start {} within sink.retry.timeout; check the group's "
                            "coordinator and the partitions' leaders",
                            names_of(unstored)));
  }
  stuck_since_.reset();
  for (const auto& [partition, offset] : *starts) {
    FetchState& state = states_.at(partition);
    // Starting anywhere else than at the stored position would lose or repeat records.
    STARSINK_ASSERT(!state.started && state.owned->stored.value_or(offset) == offset);
    state.started = true;
    state.start = state.next = offset;
    if (facts.committed.contains(partition)) state.committed = facts.committed.at(partition);
  }
  consumer_.assign(*starts);
  commit(partitions, false);
  return true;
}

bool Assignment::check_keyless_offsets(const Offsets& starts) {
  TopicPartitions ahead;
  for (const auto& [partition, start] : starts) {
    if (states_.at(partition).owned->keyless_offset > std::max<int64_t>(start, 0)) ahead.push_back(partition);
  }
  if (ahead.empty()) return true;
  const auto ends = consumer_.offsets_at(ahead, kLatest);
  if (!ends) return false;
  for (const auto& [partition, end] : *ends) {
    const int64_t stored = states_.at(partition).owned->keyless_offset;
    if (stored <= end) continue;
    throw Error(ErrorKind::kBadData,
                fmt::format("{0} ends at offset {1}, but a keyless table has its records up to {2}, so the topic was "
                            "made anew or cut short. To add what it holds now, run 'starsink reset PIPELINE "
                            "--partition {0}'",
                            partition.name(), end, stored));
  }
  return true;
}

void Assignment::close(const TopicPartitions& partitions) {
  OwnedPartitions closing;
  for (const auto& partition : partitions) {
    if (states_.contains(partition)) closing.emplace_back(states_.at(partition).owned)->reading = false;
  }
  for (const auto& owned : closing) {
    steps_->push_back(
        threads_[owned->subtask].post_step([&forwarder = *forwarder_, owned] { forwarder.close(*owned); }));
  }
}

void Assignment::forget(const TopicPartitions& partitions) {
  commit(partitions, true);
  TopicPartitions paused;
  for (const auto& partition : partitions) {
    const auto node = states_.extract(partition);
    if (node.empty()) continue;
    const FetchState& state = node.mapped();
    STARSINK_ASSERT(!state.owned->reading);
    if (state.paused) paused.push_back(partition);
    if (state.started && state.safe_offset() >= 0) remembered_[partition] = state.safe_offset();
    context_.set_lag(partition.name(), std::nullopt);
  }
  // Otherwise they would still be paused when they are next assigned to this process.
  consumer_.set_paused(paused, false);
}

void Assignment::apply_backpressure() {
  std::vector<bool> full;
  for (SubtaskThread& thread : threads_) full.push_back(thread.stays_full(kPauseAfter));
  TopicPartitions to_pause;
  TopicPartitions to_resume;
  for (auto& [partition, state] : states_) {
    const bool pause = full[state.owned->subtask] || state.owned->ahead;
    if (state.active() && pause != std::exchange(state.paused, pause)) {
      (pause ? to_pause : to_resume).push_back(partition);
    }
  }
  consumer_.set_paused(to_pause, true);
  consumer_.set_paused(to_resume, false);
  consumer_.wake_fetchers(to_resume);
}

void Assignment::report_progress() {
  if (Clock::now() >= next_commit_) commit(partitions_where(&FetchState::active), false);
  report_lag();
  if (formats::format_of(settings_).delays_deletes) report_idle();
}

void Assignment::report_idle() {
  constexpr size_t kTaskBytes = 128;  // A nominal size, so that these calls cannot pile up behind a blocked subtask.
  for (const auto& [partition, state] : states_) {
    const bool under_way = state.active() && state.first >= 0 && state.safe_offset() < state.next;
    if (!under_way || state.paused || consumer_.unread(partition, state.next) > 0) continue;
    const auto idle = [](OwnedPartition& owned) {
      if (owned.stream) owned.stream->idle();
    };
    post(state, idle, kTaskBytes);
  }
}

void Assignment::commit(const TopicPartitions& partitions, bool last) {
  Offsets offsets;
  for (const auto& partition : partitions) {
    const auto found = states_.find(partition);
    if (found == states_.end() || !found->second.started) continue;
    const int64_t offset = found->second.safe_offset();
    if (offset >= 0 && offset != found->second.committed) offsets[partition] = offset;
  }
  if (offsets.empty()) return;

  const auto start = Clock::now();
  const auto failure = consumer_.commit(offsets);
  if (!failure) {
    for (const auto& [partition, offset] : offsets) states_.at(partition).committed = offset;
    failed_commits_ = 0;
    return;
  }
  // A commit blocks this thread, so backing off leaves time for reading while the coordinator is slow.
  next_commit_ = Clock::now() + 2 * (Clock::now() - start);
  const bool matters = ++failed_commits_ == kFailedCommitsBeforeWarning || (last && !is_exactly_once(settings_));
  context_.log(matters ? LogLevel::kWarning : LogLevel::kDebug,
               fmt::format("Kafka did not take the group's offsets: {}. {}", *failure,
                           is_exactly_once(settings_) ? "Only lag monitors are affected"
                                                      : "Another process would read the latest records again"));
}

void Assignment::report_lag() {
  // librdkafka fetches nothing for a paused partition, so its end offset needs a query.
  Offsets ends;
  const TopicPartitions paused =
      partitions_where([](const FetchState& state) { return state.active() && state.paused; });
  if (!paused.empty() && Clock::now() >= next_end_lookup_) {
    ends = consumer_.offsets_at(paused, kLatest).value_or(Offsets{});
    next_end_lookup_ = Clock::now() + kEndLookupInterval;
  }
  for (const auto& [partition, state] : states_) {
    if (!state.active() || (state.paused && !ends.contains(partition))) continue;
    const auto unread =
        state.paused ? ends.at(partition) - std::max<int64_t>(state.next, 0) : consumer_.unread(partition, state.next);
    const int64_t under_way = state.first < 0 ? 0 : state.next - std::max(state.safe_offset(), state.first);
    if (unread) context_.set_lag(partition.name(), static_cast<uint64_t>(std::max<int64_t>(0, *unread + under_way)));
  }
}

void Assignment::finish() {
  const TopicPartitions all = partitions();
  if (!steps_) steps_.emplace();
  close(all);
  for (const auto& step : *steps_) step.wait();
  forget(all);
}

bool Assignment::at_rest() const {
  return !rebalancing() && std::ranges::all_of(states_, [](const auto& entry) {
    return entry.second.next < 0 || entry.second.next == entry.second.committed;
  });
}

TopicPartitions Assignment::partitions() const {
  return partitions_where([](const FetchState&) { return true; });
}

bool Assignment::caught_up(const std::string& topic) const {
  const auto found = states_.find({topic, 0});
  return found == states_.end() || (!found->second.paused && consumer_.unread(found->first, found->second.next) == 0);
}

TopicPartitions Assignment::partitions_where(const std::function<bool(const FetchState&)>& test) const {
  TopicPartitions found;
  for (const auto& [partition, state] : states_) {
    if (test(state)) found.push_back(partition);
  }
  return found;
}

}  // namespace starsink::sources::kafka
