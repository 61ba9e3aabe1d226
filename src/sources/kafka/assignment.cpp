#include "sources/kafka/assignment.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/assertion.h"
#include "base/text.h"
#include "sources/inspection.h"
#include "sources/kafka/start.h"

namespace starsink::sources::kafka {
namespace {

/// Pausing a partition discards its prefetched records, so a full queue first gets this long to make room.
constexpr Duration kPauseAfter{200};
constexpr Duration kAskAgainAfter{500};
constexpr Duration kEndLookupInterval{5000};
/// This many commits take about a minute. A few failures are normal during a rebalance.
constexpr int kFailedCommitsBeforeWarning = 240;
/// The last record may be a tombstone, which has no date.
constexpr int64_t kDatedRecords = 2;
/// The partitions that start together share this many records for `Forwarder::recall`, but each gets the least.
constexpr int64_t kRecalledRecords = 100'000;
constexpr int64_t kLeastRecalledRecords = 5'000;

std::string names_of(const TopicPartitions& partitions) {
  std::vector<std::string> names;
  for (const auto& partition : partitions) names.push_back(partition.name());
  return printable(join(names, ", "), 400);
}

}  // namespace

int64_t Assignment::FetchState::safe_offset() const {
  // In another topic the stored offset means nothing, and the group would bring it back after a reset.
  if (expected != 0) return -1;
  const int64_t visible = owned->visible();
  const int64_t offset = visible != 0 ? visible : start;
  return passed != 0 ? std::max(offset, passed) : offset;
}

Assignment::Assignment(SourceContext& context, Consumer& consumer, std::unique_ptr<Forwarder> forwarder,
                       size_t subtasks)
    : settings_(context.settings()), context_(context), consumer_(consumer), forwarder_(std::move(forwarder)) {
  while (threads_.size() < subtasks) threads_.emplace_back(std::bind_front(&Consumer::wake, &consumer));
  const formats::LogOrder* order = formats::format_of(settings_).log_order;
  if (order != nullptr) sequencer_.emplace(settings_, *order, static_cast<Sequencer::Output&>(*this));
}

std::future<void> Assignment::post_step(std::function<void(Forwarder&)> work) {
  return threads_[0].post_step(std::bind_front(std::move(work), std::ref(*forwarder_)));
}

void Assignment::throw_if_failed() const {
  for (const SubtaskThread& thread : threads_) thread.throw_if_failed();
}

void Assignment::note_metadata(const TopicMetadata& metadata) {
  if (!first_metadata_) first_metadata_ = metadata;
  if (sequencer_) sequencer_->note_metadata(metadata);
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
  const TopicPartition& partition = state.owned->partition;
  RecordBatch recalled;
  for (size_t index = 0; index < batch.size() && batch[index].offset < state.start; ++index) {
    const RecordBatch::Message stored = batch[index];
    if (state.expected != 0 && stored.offset == state.start - 1 && stored.fingerprint() != state.expected) {
      throw_other_topic(partition,
                        describe_record(partition, stored.offset) + " is not the record that was read there before");
    }
    const auto& recall_from = state.owned->recall_from;
    if (recall_from && stored.offset >= std::max(*recall_from, state.fetched)) recalled.add(stored);
    if (!is_sequenced(partition) || state.first >= 0 || stored.offset < state.start - kDatedRecords) continue;
    sequencer_->note_stored(partition, stored.value);
    post(
        state,
        [&forwarder = *forwarder_, record = std::string(stored.value)](OwnedPartition&) {
          forwarder.note_stored(record);
        },
        stored.value.size());
  }
  if (const size_t bytes = recalled.memory(); recalled.size() > 0) {
    auto recall = [&forwarder = *forwarder_, records = std::move(recalled)](OwnedPartition& owned) {
      forwarder.recall(owned, records);
    };
    post(state, std::move(recall), bytes);
  }
  state.fetched = std::max(state.fetched, batch[batch.size() - 1].offset + 1);
  // Compaction may have removed the record that was to be compared.
  if (state.fetched >= state.start) state.expected = 0;
  batch.drop_before(state.next);  // librdkafka can deliver records again after a pause.
  if (batch.size() == 0) return;
  if (state.first < 0) state.first = batch[0].offset;
  STARSINK_ASSERT(state.active() && batch[batch.size() - 1].offset >= state.next);
  state.next = batch[batch.size() - 1].offset + 1;
  state.times.add(batch, formats::format_of(settings_).source_time, Clock::now());
  if (!is_sequenced(partition)) return pass(partition, std::move(batch));
  sequencer_->add(partition, std::move(batch), Clock::now());
}

bool Assignment::advance_records() {
  if (sequencer_) sequencer_->advance(Clock::now());
  return sequencer_ && sequencer_->holds_records();
}

Sequencer::Fetching Assignment::fetching(const TopicPartition& partition) {
  using enum Sequencer::Fetching;
  const FetchState& state = states_.at(partition);
  if (state.paused) return state.held_back ? kHeldBack : kPaused;
  return consumer_.unread(partition, state.fetched) == 0 ? kAtEnd : kUnderWay;
}

void Assignment::pass(const TopicPartition& partition, RecordBatch records) {
  flushes_.clear();
  if (context_.inspection != nullptr && records.size() > 0) {
    context_.inspection->note_records(partition.name(), records.size());
    states_.at(partition).handed = records[records.size() - 1].offset + 1;
  }
  const size_t bytes = records.memory();
  post(
      states_.at(partition),
      [&forwarder = *forwarder_, batch = std::move(records)](OwnedPartition& owned) { forwarder.write(owned, batch); },
      bytes);
}

void Assignment::pass_statement(const TopicPartition& partition, RecordBatch record, std::set<std::string> in_step) {
  const FetchState& state = states_.at(partition);
  const size_t bytes = in_step.size() * sizeof(std::string);
  post(state, [names = std::move(in_step)](OwnedPartition& owned) { owned.in_step = names; }, bytes);
  pass(partition, std::move(record));
  post(state, [](OwnedPartition& owned) { owned.in_step.clear(); }, 0);
}

bool Assignment::settle() {
  for (size_t index = flushes_.size(); index < threads_.size(); ++index)
    flushes_.push_back(threads_[index].post_step([&writer = context_.writer(index)] { writer.flush(); }));
  if (!std::ranges::all_of(flushes_, is_done)) return false;
  throw_if_failed();
  return true;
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
  if (offset < state.start && state.fetched < state.start) {
    throw Error(ErrorKind::kUnavailable,
                describe_record(partition, offset) + " was deleted just as it was to be read again; start again");
  }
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

void Assignment::throw_other_topic(const TopicPartition& partition, const std::string& sign) const {
  const bool has_own_position = settings_.source.kafka.transaction_topic.empty();
  throw Error(ErrorKind::kBadData,
              fmt::format("{}, so the topic was made anew or cut short, or is another cluster's. To add what it holds "
                          "now, run 'starsink reset PIPELINE --partition {}', and see that source.startup-mode and any "
                          "offset of group '{}' lead to the first record to load",
                          sign, printable(has_own_position ? partition.name() : transactions_partition(settings_)),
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
  TopicPartitions to_ask;
  for (const auto& partition : partitions) {
    const OwnedPartition& owned = *states_.at(partition).owned;
    if (owned.stored) facts.stored[partition] = *owned.stored;
    if (!owned.stored || owned.group_may_lead) to_ask.push_back(partition);
    if (!first_metadata_->has(partition.name())) facts.appeared.insert(partition);
  }
  const auto committed = consumer_.committed(to_ask);
  facts.committed = committed.value_or(Offsets{});
  for (auto& [partition, stored] : facts.stored) {
    if (facts.committed.contains(partition)) stored = std::max(stored, facts.committed.at(partition));
  }
  const auto starts = committed ? choose_starts(settings_, partitions, facts) : std::nullopt;
  const auto fetches = starts ? plan_fetches(*starts) : std::nullopt;
  if (!fetches || (settings_.sink.dry_run && !plan_ends(*starts)) ||
      !join_transaction_topic(*starts, facts.committed)) {
    next_start_ = Clock::now() + kAskAgainAfter;
    if (!stuck_since_) stuck_since_ = Clock::now();
    if (Clock::now() - *stuck_since_ < settings_.sink.retry_timeout) return false;
    throw Error(ErrorKind::kUnavailable,
                fmt::format("Kafka did not say where to start {} within sink.retry.timeout; check the group's "
                            "coordinator and the partitions' leaders",
                            names_of(partitions)));
  }
  stuck_since_.reset();
  for (const auto& [partition, offset] : *starts) {
    FetchState& state = states_.at(partition);
    const int64_t stored = state.owned->stored.value_or(offset);
    // Starting anywhere else would lose or repeat records.
    STARSINK_ASSERT(!state.started && (offset == stored || (offset > stored && state.owned->group_may_lead)));
    if (offset > stored) {
      state.passed = offset;
      post(state, [&forwarder = *forwarder_, to = offset](OwnedPartition& owned) { forwarder.skip_to(owned, to); }, 0);
    }
    state.started = true;
    state.start = state.next = offset;
    state.fetched = fetches->at(partition);
    if (is_sequenced(partition)) sequencer_->open(partition, Clock::now());
    if (facts.committed.contains(partition)) state.committed = facts.committed.at(partition);
  }
  consumer_.assign(*fetches);
  commit(partitions, false);
  return true;
}

std::optional<Offsets> Assignment::plan_fetches(const Offsets& starts) {
  TopicPartitions to_check;
  int64_t recalling = 0;
  for (const auto& [partition, start] : starts) {
    FetchState& state = states_.at(partition);
    const auto known = state.owned->fingerprints.find(start);
    recalling += static_cast<int64_t>(state.owned->recall_from.has_value());
    state.expected = known == state.owned->fingerprints.end() ? 0 : known->second;
    if (state.expected != 0 || (sequencer_ && start > 0) || state.owned->keyless_offset > std::max<int64_t>(start, 0))
      to_check.push_back(partition);
  }
  const auto firsts = consumer_.offsets_at(to_check, kEarliest);
  const auto ends = firsts ? consumer_.offsets_at(to_check, kLatest) : std::nullopt;
  if (!ends) return std::nullopt;
  Offsets fetches = starts;
  for (const auto& [partition, end] : *ends) {
    FetchState& state = states_.at(partition);
    if (state.owned->keyless_offset > end) {
      throw_other_topic(partition, fmt::format("{} ends at offset {}, but a keyless table has its records up to {}",
                                               partition.name(), end, state.owned->keyless_offset));
    }
    int64_t& from = fetches.at(partition);
    if (from <= firsts->at(partition)) state.expected = 0;
    int64_t back = sequencer_ ? kDatedRecords : static_cast<int64_t>(state.expected != 0);
    if (const auto& oldest = state.owned->recall_from)
      back = std::max(back, std::min(from - *oldest, std::max(kRecalledRecords / recalling, kLeastRecalledRecords)));
    if (from > firsts->at(partition) && from <= end) from = std::max(from - back, firsts->at(partition));
  }
  return fetches;
}

bool Assignment::plan_ends(const Offsets& starts) {
  TopicPartitions starting;
  for (const auto& entry : starts) starting.push_back(entry.first);
  const auto firsts = consumer_.offsets_at(starting, kEarliest);
  const auto ends = firsts ? consumer_.offsets_at(starting, kLatest) : std::nullopt;
  if (!ends) return false;
  for (const auto& [partition, start] : starts) {
    FetchState& state = states_.at(partition);
    state.end = ends->at(partition);
    state.handed = start == kEarliest ? firsts->at(partition) : start;
    if (state.handed < firsts->at(partition) || state.handed > state.end) throw_out_of_range(state, start);
    if (context_.inspection != nullptr)
      context_.inspection->note_start(partition.name(), fmt::format("offset {}", state.handed));
  }
  return true;
}

bool Assignment::has_passed_all() const {
  const auto is_fetched = [this](const auto& entry) {
    const FetchState& state = entry.second;
    // The last offsets may be those of control records, which never arrive.
    return state.started && (state.fetched >= state.end || (state.fetched < 0 && state.handed == state.end) ||
                             consumer_.unread(entry.first, state.fetched) == 0);
  };
  return !rebalancing() && !(sequencer_ && sequencer_->holds_records()) && std::ranges::all_of(states_, is_fetched);
}

std::vector<std::string> Assignment::finish_passed() {
  for (SubtaskThread& thread : threads_) thread.post_step([] {}).wait();
  throw_if_failed();
  std::vector<std::string> unread;
  if (has_passed_all()) return unread;
  for (const auto& [partition, state] : states_) {
    if (state.end <= state.handed) continue;
    unread.push_back(fmt::format("{} from offset {}", partition.name(), state.handed));
    if (context_.inspection != nullptr) context_.inspection->note_unread(partition.name(), state.end - state.handed);
  }
  return unread;
}

bool Assignment::join_transaction_topic(const Offsets& starts, const Offsets& committed) {
  const TopicPartition markers{settings_.source.kafka.transaction_topic, 0};
  const auto start = starts.find(markers);
  const auto has_moved = [&](const auto& entry) { return entry.second > 0 && starts.at(entry.first) == entry.second; };
  if (start == starts.end() || start->second != kEarliest || std::ranges::none_of(committed, has_moved)) return true;
  const auto end = consumer_.offsets_at({markers}, kLatest);
  if (!end) return false;
  post(
      states_.at(markers),
      [&forwarder = *forwarder_, offset = end->at(markers)](OwnedPartition&) { forwarder.join_before(offset); }, 0);
  for (auto& [partition, state] : states_) state.reports_drain = true;
  return true;
}

void Assignment::close(const TopicPartitions& partitions) {
  OwnedPartitions closing;
  for (const auto& partition : partitions) {
    if (states_.contains(partition)) closing.emplace_back(states_.at(partition).owned)->reading = false;
    if (sequencer_) sequencer_->close(partition);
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
  waits_for_subtask_ = std::find(full.begin(), full.end(), true) != full.end();
  TopicPartitions to_pause;
  TopicPartitions to_resume;
  for (auto& [partition, state] : states_) {
    state.held_back = state.owned->ahead && !full[state.owned->subtask];
    const bool pause =
        full[state.owned->subtask] || state.held_back || (sequencer_ && sequencer_->is_ahead(partition, state.paused));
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
  report_drained();
  if (formats::format_of(settings_).delays_deletes) report_idle();
}

void Assignment::report_drained() {
  for (auto& [partition, state] : states_) {
    if (!state.reports_drain || !state.active() || state.paused || consumer_.unread(partition, state.next) != 0 ||
        (sequencer_ && sequencer_->holds_records_of(partition)))
      continue;
    state.reports_drain = false;
    post(state, [&forwarder = *forwarder_](OwnedPartition& owned) { forwarder.note_drained(owned); }, 0);
  }
}

void Assignment::report_idle() {
  constexpr size_t kTaskBytes = 128;  // A nominal size, so that these calls cannot pile up behind a blocked subtask.
  for (const auto& [partition, state] : states_) {
    const bool under_way = state.active() && state.first >= 0 && state.safe_offset() < state.next;
    if (!under_way || state.paused || (sequencer_ && sequencer_->holds_records_of(partition)) ||
        consumer_.unread(partition, state.next) > 0)
      continue;
    const auto idle = [](OwnedPartition& owned) {
      if (owned.stream) owned.stream->idle();
    };
    post(state, idle, kTaskBytes);
  }
}

void Assignment::commit(const TopicPartitions& partitions, bool last) {
  if (settings_.sink.dry_run) return;  // It has stored nothing, so a later run must read the same records.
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

void Assignment::report_lag(bool reachable) {
  // librdkafka fetches nothing for a paused partition, so its end offset needs a query.
  Offsets ends;
  const TopicPartitions paused =
      partitions_where([](const FetchState& state) { return state.active() && state.paused; });
  if (reachable && !paused.empty() && Clock::now() >= next_end_lookup_) {
    ends = consumer_.offsets_at(paused, kLatest).value_or(Offsets{});
    next_end_lookup_ = Clock::now() + kEndLookupInterval;
  }
  const auto now = std::chrono::floor<UtcTime::duration>(std::chrono::system_clock::now());
  std::optional<UtcTime> oldest;
  for (auto& [partition, state] : states_) {
    if (!state.active()) continue;
    std::optional<int64_t> unread;
    if (!state.paused) unread = consumer_.unread(partition, state.next);
    if (ends.contains(partition)) unread = ends.at(partition) - std::max<int64_t>(state.next, 0);
    // Between two lookups of its end, a paused partition stays behind if it was.
    const bool has_unread = unread ? *unread > 0 : state.paused && state.times.oldest_unstored();
    state.times.advance(state.safe_offset(), has_unread, now);
    if (const auto made = state.times.oldest_unstored()) oldest = std::min(oldest.value_or(*made), *made);
    const int64_t under_way = state.first < 0 ? 0 : state.next - std::max(state.safe_offset(), state.first);
    if (unread) context_.set_lag(partition.name(), static_cast<uint64_t>(std::max<int64_t>(0, *unread + under_way)));
  }
  context_.set_oldest_unstored(oldest);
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
