#include "sources/kafka/assignment.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "sources/kafka/start.h"

namespace starsink::sources::kafka {
namespace {

/// A pause discards what was prefetched, so a full queue gets this long to make room first.
constexpr Duration kPauseAfter{200};
constexpr Duration kAskAgainAfter{500};
constexpr Duration kEndLookupInterval{5000};
/// About a minute's worth. Commits fail as a matter of course during a rebalance.
constexpr int kFailedCommitsBeforeWarning = 240;

std::string names_of(const Partitions& partitions) {
  std::vector<std::string> names;
  for (const auto& partition : partitions) names.push_back(partition.name());
  return printable(join(names, ", "), 400);
}

/// librdkafka can fetch records again after a pause.
RecordBatch from_offset(RecordBatch batch, int64_t next) {
  if (batch[0].offset >= next) return batch;
  RecordBatch rest;
  for (size_t index = 0; index < batch.size(); ++index) {
    if (batch[index].offset >= next) rest.add(batch[index]);
  }
  return rest;
}

}  // namespace

int64_t Assignment::Held::safe_offset() const {
  const int64_t visible = owned->visible();
  return visible != 0 ? visible : start;
}

Assignment::Assignment(const config::Settings& settings, Host& host, Consumer& consumer, Reader& reader,
                       std::deque<LaneThread>& feeders)
    : settings_(settings), host_(host), consumer_(consumer), reader_(reader), lane_threads_(feeders) {}

void Assignment::note(const TopicMetadata& listing) {
  if (!first_listing_) first_listing_ = listing;
}

void Assignment::take(PollResult polled) {
  if (!polled.batches.empty()) {
    flowing_ = true;
  } else if (std::exchange(flowing_, false)) {
    consumer_.prompt(partitions_where([this](const Held& held) {
      return held.active() && !held.paused && consumer_.unread(held.owned->partition, held.next) > 0;
    }));
  }
  for (auto& [partition, batch] : polled.batches) {
    const auto found = held_.find(partition);
    if (found != held_.end() && found->second.active()) deliver(found->second, std::move(batch));
  }
  for (const auto& [partition, offset] : polled.out_of_range) {
    const auto found = held_.find(partition);
    if (found != held_.end() && found->second.active()) throw_out_of_range(found->second, offset);
  }
  if (polled.rebalance) rebalances_.push_back(std::move(*polled.rebalance));
}

void Assignment::deliver(Held& held, RecordBatch batch) {
  batch = from_offset(std::move(batch), held.next);
  if (batch.size() == 0) return;
  if (held.first < 0) held.first = batch[0].offset;
  held.next = batch[batch.size() - 1].offset + 1;
  const size_t bytes = batch.memory();
  post(
      held, [&reader = reader_, records = std::move(batch)](OwnedPartition& owned) { reader.write(owned, records); },
      bytes);
}

void Assignment::post(const Held& held, std::function<void(OwnedPartition&)> work, size_t bytes) {
  auto task = [owned = held.owned, run = std::move(work)] {
    try {
      if (owned->reading) run(*owned);
    } catch (...) {
      owned->reading = false;  // A later record would move the position past this one.
      throw;
    }
  };
  lane_threads_[held.owned->lane].post(std::move(task), bytes);
}

void Assignment::throw_out_of_range(const Held& held, int64_t offset) {
  const TopicPartition& partition = held.owned->partition;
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

bool Assignment::advance() {
  if (rebalances_.empty()) return false;
  const auto& [gained, partitions] = rebalances_.front();
  if (!steps_) {
    steps_.emplace();
    if (gained) {
      open(partitions);
    } else {
      for (const auto& partition : partitions) {
        if (held_.contains(partition)) held_.at(partition).owned->assigned = false;
      }
      close(partitions);
    }
  }
  if (!std::ranges::all_of(*steps_, is_done)) return false;
  for (const LaneThread& lane_thread : lane_threads_) lane_thread.throw_if_failed();

  if (gained && !start(partitions)) return false;
  if (!gained) {
    forget(partitions);
    consumer_.unassign(partitions);
  }
  if (!partitions.empty()) {
    host_.log(LogLevel::kInfo, fmt::format("Kafka: {} {}", gained ? "reading" : "gave up", names_of(partitions)));
  }
  steps_.reset();
  rebalances_.pop_front();
  return true;
}

void Assignment::open(const Partitions& partitions) {
  std::map<size_t, Tenures> by_lane;
  for (const auto& partition : partitions) {
    if (held_.contains(partition)) {
      throw Error(ErrorKind::kUnavailable, fmt::format("Kafka assigned {} twice; start again", partition.name()));
    }
    const auto owned = std::make_shared<OwnedPartition>();
    owned->partition = partition;
    owned->lane = reader_.lane_of(partition);
    held_[partition].owned = owned;
    by_lane[owned->lane].push_back(owned);
  }
  for (auto& [lane, tenures] : by_lane) {
    steps_->push_back(
        lane_threads_[lane].post_step([&reader = reader_, all = std::move(tenures)] { reader.open(all); }));
  }
}

bool Assignment::start(const Partitions& partitions) {
  if (Clock::now() < next_start_) return false;
  StartFacts facts{.remembered = remembered_, .offsets_at = std::bind_front(&Consumer::offsets_at, &consumer_)};
  Partitions unstored;
  for (const auto& partition : partitions) {
    if (const auto stored = held_.at(partition).owned->stored) {
      facts.stored[partition] = *stored;
    } else {
      unstored.push_back(partition);
    }
    if (!first_listing_->has(partition.name())) facts.appeared.insert(partition);
  }
  const auto committed = consumer_.committed(unstored);
  facts.committed = committed.value_or(Offsets{});
  const auto starts = committed ? choose_starts(settings_, partitions, facts) : std::nullopt;
  if (!starts) {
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
    Held& held = held_.at(partition);
    held.started = true;
    held.start = held.next = offset;
    if (facts.committed.contains(partition)) held.committed = facts.committed.at(partition);
  }
  consumer_.assign(*starts);
  commit(partitions, false);
  return true;
}

void Assignment::close(const Partitions& partitions) {
  Tenures closing;
  for (const auto& partition : partitions) {
    if (held_.contains(partition)) closing.emplace_back(held_.at(partition).owned)->reading = false;
  }
  for (const auto& owned : closing) {
    steps_->push_back(lane_threads_[owned->lane].post_step([&reader = reader_, owned] { reader.close(*owned); }));
  }
}

void Assignment::forget(const Partitions& partitions) {
  commit(partitions, true);
  Partitions paused;
  for (const auto& partition : partitions) {
    const auto node = held_.extract(partition);
    if (node.empty()) continue;
    const Held& held = node.mapped();
    if (held.paused) paused.push_back(partition);
    if (held.started && held.safe_offset() >= 0) remembered_[partition] = held.safe_offset();
    host_.set_lag(partition.name(), std::nullopt);
  }
  // librdkafka would keep them paused into their next assignment.
  consumer_.set_paused(paused, false);
}

void Assignment::regulate() {
  std::vector<bool> full;
  for (LaneThread& lane_thread : lane_threads_) full.push_back(lane_thread.stays_full(kPauseAfter));
  Partitions to_pause;
  Partitions to_resume;
  for (auto& [partition, held] : held_) {
    const bool pause = full[held.owned->lane] || held.owned->ahead;
    if (held.active() && pause != std::exchange(held.paused, pause))
      (pause ? to_pause : to_resume).push_back(partition);
  }
  consumer_.set_paused(to_pause, true);
  consumer_.set_paused(to_resume, false);
  consumer_.prompt(to_resume);
}

void Assignment::follow() {
  if (Clock::now() >= next_commit_) commit(partitions_where(&Held::active), false);
  report_lag();
  if (formats::format_of(settings_).delays_deletes) report_idle();
}

void Assignment::report_idle() {
  constexpr size_t kTaskBytes = 128;  // So that a blocked lane's queue fills, and its partitions pause.
  for (const auto& [partition, held] : held_) {
    const bool under_way = held.active() && held.first >= 0 && held.safe_offset() < held.next;
    if (!under_way || held.paused || consumer_.unread(partition, held.next) > 0) continue;
    const auto idle = [](OwnedPartition& owned) {
      if (owned.stream) owned.stream->idle();
    };
    post(held, idle, kTaskBytes);
  }
}

void Assignment::commit(const Partitions& partitions, bool last) {
  Offsets offsets;
  for (const auto& partition : partitions) {
    const auto found = held_.find(partition);
    if (found == held_.end() || !found->second.started) continue;
    const int64_t offset = found->second.safe_offset();
    if (offset >= 0 && offset != found->second.committed) offsets[partition] = offset;
  }
  if (offsets.empty()) return;

  const auto start = Clock::now();
  const auto failure = consumer_.commit(offsets);
  if (!failure) {
    for (const auto& [partition, offset] : offsets) held_.at(partition).committed = offset;
    failed_commits_ = 0;
    return;
  }
  // A coordinator that keeps us waiting must not take all the time that there is for reading.
  next_commit_ = Clock::now() + 2 * (Clock::now() - start);
  const bool matters = ++failed_commits_ == kFailedCommitsBeforeWarning || (last && !is_exactly_once(settings_));
  host_.log(matters ? LogLevel::kWarning : LogLevel::kDebug,
            fmt::format("Kafka did not take the group's offsets: {}. {}", *failure,
                        is_exactly_once(settings_) ? "Only lag monitors are affected"
                                                   : "Another process would store the latest records again"));
}

void Assignment::report_lag() {
  // Nothing is fetched for a paused partition, so its end has to be asked for.
  Offsets ends;
  const Partitions paused = partitions_where([](const Held& held) { return held.active() && held.paused; });
  if (!paused.empty() && Clock::now() >= next_end_lookup_) {
    ends = consumer_.offsets_at(paused, kLatest).value_or(Offsets{});
    next_end_lookup_ = Clock::now() + kEndLookupInterval;
  }
  for (const auto& [partition, held] : held_) {
    if (!held.active() || (held.paused && !ends.contains(partition))) continue;
    const auto unread =
        held.paused ? ends.at(partition) - std::max<int64_t>(held.next, 0) : consumer_.unread(partition, held.next);
    const int64_t under_way = held.first < 0 ? 0 : held.next - std::max(held.safe_offset(), held.first);
    if (unread) host_.set_lag(partition.name(), static_cast<uint64_t>(std::max<int64_t>(0, *unread + under_way)));
  }
}

void Assignment::finish() {
  const Partitions all = partitions();
  if (!steps_) steps_.emplace();
  close(all);
  for (const auto& step : *steps_) step.wait();
  forget(all);
}

bool Assignment::at_rest() const {
  return !rebalancing() && std::ranges::all_of(held_, [](const auto& entry) {
    return entry.second.next < 0 || entry.second.next == entry.second.committed;
  });
}

Partitions Assignment::partitions() const {
  return partitions_where([](const Held&) { return true; });
}

bool Assignment::caught_up(const std::string& topic) const {
  const auto found = held_.find({topic, 0});
  return found == held_.end() || (!found->second.paused && consumer_.unread(found->first, found->second.next) == 0);
}

Partitions Assignment::partitions_where(const std::function<bool(const Held&)>& test) const {
  Partitions found;
  for (const auto& [partition, held] : held_) {
    if (test(held)) found.push_back(partition);
  }
  return found;
}

}  // namespace starsink::sources::kafka
