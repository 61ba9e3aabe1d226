#include "sources/kafka/sequencer.h"

#include <algorithm>
#include <ranges>
#include <utility>
#include <vector>

#include "change/shadow_names.h"

namespace starsink::sources::kafka {
namespace {

/// A producer's records for two partitions can overtake each other. So a partition's end counts only if it is still the
/// end this long after the waiting record came.
constexpr Duration kRowPatience{50};
constexpr Duration kStatementPatience{500};
constexpr Duration kProbeInterval{20};
/// A partition that has records and gives none for this long, as when it has no leader, holds up the others no more.
constexpr Duration kLongestSilence{30'000};
/// With this many bytes waiting, rows are a backlog, which nothing can overtake any more.
constexpr size_t kBacklogBytes = size_t{4} << 20;
constexpr size_t kMostLaneBytes = size_t{8} << 20;
constexpr size_t kMostSequencedBytes = size_t{32} << 20;
/// How many records are read to find one with a moment. A tombstone has none.
constexpr size_t kMostUnmarked = 4;

RecordBatch slice_of(const RecordBatch& batch, size_t from, size_t to) {
  RecordBatch slice;
  for (size_t index = from; index < to; ++index) slice.add(batch[index]);
  return slice;
}

}  // namespace

void Sequencer::close(const TopicPartition& partition) {
  if (const auto node = lanes_.extract(partition)) bytes_ -= node.mapped().bytes;
}

void Sequencer::note_stored(const TopicPartition& partition, std::string_view record) {
  if (record.empty()) return;
  Lane& lane = lanes_.at(partition);
  const formats::LogMark mark = order_.mark_of(record);
  (mark.is_statement ? lane.has_had_statements : lane.has_had_rows) = true;
  lane.passed = lane.received = mark.moment;
  lane.blind = !mark.moment;
  if (mark.moment) rows_pass_freely_ = assembles_ && !mark.rises;
}

Sequencer::Piece Sequencer::piece_of_rows(RecordBatch records, Clock::time_point arrived) const {
  Piece piece{.arrived = arrived};
  for (size_t i = 0; i < std::min(records.size(), kMostUnmarked); ++i) {
    if (!piece.first) piece.first = order_.mark_of(records[i].value).moment;
    if (!piece.last) piece.last = order_.mark_of(records[records.size() - 1 - i].value).moment;
  }
  if (!piece.last) piece.last = piece.first;
  piece.records = std::move(records);
  return piece;
}

void Sequencer::add(const TopicPartition& partition, RecordBatch batch, Clock::time_point now) {
  Lane& lane = lanes_.at(partition);
  lane.heard = now;
  const auto listed = metadata_.topics.find(partition.topic);
  const bool is_whole_topic = listed != metadata_.topics.end() && listed->second == 1;
  size_t from = 0;
  for (size_t index = 0; lanes_.size() > 1 && index < batch.size(); ++index) {
    if (lane.has_had_rows && is_whole_topic) break;  // Its statements are about its own rows.
    if (lane.has_had_rows && !order_.may_be_statement(batch[index].value)) continue;
    const formats::LogMark mark = order_.mark_of(batch[index].value);
    (mark.is_statement ? lane.has_had_statements : lane.has_had_rows) = true;
    if (mark.moment) rows_pass_freely_ = assembles_ && !mark.rises;
    if (!mark.is_statement || !mark.moment) continue;
    if (!mark.table.empty() && !router_.selects(mark.table) && !may_stand_for_swap(mark.table)) continue;
    if (from < index) queue(lane, piece_of_rows(slice_of(batch, from, index), now));
    queue(lane, {slice_of(batch, index, index + 1), now, true, mark.moment, mark.moment});
    from = index + 1;
  }
  if (from < batch.size())
    queue(lane, piece_of_rows(from == 0 ? std::move(batch) : slice_of(batch, from, batch.size()), now));
}

void Sequencer::queue(Lane& lane, Piece piece, bool in_front) {
  if (piece.last) lane.received = lane.waiting.empty() && !in_front ? piece.last : std::max(lane.received, piece.last);
  lane.bytes += piece.records.memory();
  bytes_ += piece.records.memory();
  if (piece.is_statement) ++lane.statements;
  lane.waiting.insert(in_front ? lane.waiting.begin() : lane.waiting.end(), std::move(piece));
}

Sequencer::Piece Sequencer::take(Lane& lane) {
  Piece piece = std::move(lane.waiting.front());
  lane.waiting.pop_front();
  lane.bytes -= piece.records.memory();
  bytes_ -= piece.records.memory();
  if (piece.is_statement) --lane.statements;
  return piece;
}

bool Sequencer::is_ahead(const TopicPartition& partition, bool is_paused) const {
  const auto found = lanes_.find(partition);
  const size_t share = is_paused ? 2 : 1;
  // A partition with no waiting record is never paused, because the others may be waiting for its next one.
  return found != lanes_.end() &&
         found->second.bytes > (bytes_ > kMostSequencedBytes / share ? 0 : kMostLaneBytes / share);
}

bool Sequencer::may_lead(const Entry& entry) const {
  const auto& [partition, lane] = entry;
  return !lane.has_had_rows || lane.has_had_statements || partition.number < order_.statement_partitions;
}

void Sequencer::probe(Clock::time_point now, bool all) {
  if (now < next_probe_) return;
  next_probe_ = now + kProbeInterval;
  for (Entry& entry : lanes_) {
    Lane& lane = entry.second;
    lane.fetching = all || may_lead(entry) ? output_.fetching(entry.first) : Fetching::kPaused;
    if (lane.fetching == Fetching::kAtEnd) lane.last_at_end = now;
    // Being held back is no excuse, since the assembler may be waiting for rows that wait for this partition.
    if (lane.fetching == Fetching::kAtEnd || lane.fetching == Fetching::kPaused) lane.heard = now;
  }
}

Sequencer::Entry* Sequencer::next_statement() {
  Entry* earliest = nullptr;
  Moment least;
  for (Entry& entry : lanes_) {
    if (entry.second.statements == 0) continue;
    const Moment& moment = std::ranges::find_if(entry.second.waiting, &Piece::is_statement)->last;
    if (earliest != nullptr && moment >= least) continue;
    earliest = &entry;
    least = moment;
  }
  return earliest;
}

void Sequencer::advance(Clock::time_point now) {
  while (holds_records()) {
    Entry* stating = next_statement();
    probe(now, stating != nullptr);
    pass_rows(stating, now);
    if (stating == nullptr || !pass_statement(*stating, now)) return;
  }
}

bool Sequencer::cut_at(Lane& lane, const LogMoment& moment) {
  const Piece& head = lane.waiting.front();
  if (head.first >= moment) return false;
  if (head.known_before && *head.known_before <= moment) return true;
  // Each row is read, because PostgreSQL's LSNs can fall again after one that is beyond the moment.
  size_t index = 0;
  while (index < head.records.size() && order_.mark_of(head.records[index].value).moment < moment) ++index;
  if (index == 0) return false;
  if (index < head.records.size()) {
    const Piece whole = take(lane);
    queue(lane, piece_of_rows(slice_of(whole.records, index, whole.records.size()), whole.arrived), true);
    queue(lane, piece_of_rows(slice_of(whole.records, 0, index), whole.arrived), true);
  }
  lane.waiting.front().known_before = moment;
  return true;
}

bool Sequencer::is_clear(Entry& entry, std::span<const Entry* const> leaders) {
  return std::ranges::all_of(leaders, [&](const Entry* leader) {
    const Piece& head = entry.second.waiting.front();
    const Lane& other = leader->second;
    if (leader == &entry || other.received >= head.last || other.last_at_end >= head.arrived + kRowPatience)
      return true;
    if (other.fetching == Fetching::kAtEnd) return bytes_ > kBacklogBytes;
    if (other.fetching != Fetching::kHeldBack || !other.received) return false;
    // The leader gives no more until the assembler has the rows up to its last one.
    LogMoment beyond = *other.received;
    ++beyond.back();
    return cut_at(entry.second, beyond);
  });
}

void Sequencer::pass_rows(const Entry* stating, Clock::time_point now) {
  std::vector<const Entry*> leaders;
  std::map<std::string_view, std::vector<const Entry*>> topic_leaders;
  for (const Entry& entry : lanes_) {
    // A partition whose statement waits has been read beyond the rows that may pass.
    if (may_lead(entry) && entry.second.statements == 0 && now - entry.second.heard < kLongestSilence)
      (entry.second.has_had_rows ? topic_leaders[entry.first.topic] : leaders).push_back(&entry);
  }
  Moment limit;
  if (stating != nullptr) limit = std::ranges::find_if(stating->second.waiting, &Piece::is_statement)->last;

  for (Entry& entry : lanes_) {
    Lane& lane = entry.second;
    const auto is_due = [&] {
      if (limit && &entry != stating && !cut_at(lane, *limit)) return false;
      return is_clear(entry, leaders) && is_clear(entry, topic_leaders[entry.first.topic]);
    };
    while (!lane.waiting.empty() && !lane.waiting.front().is_statement && (rows_pass_freely_ || is_due()) &&
           take_turn(entry.first, false)) {
      const Piece& head = lane.waiting.front();
      if (head.last) lane.passed = head.last;
      if (head.last || !head.records[0].value.empty()) lane.blind = !head.last;
      output_.pass(entry.first, take(lane).records);
    }
  }
}

bool Sequencer::pass_statement(Entry& stating, Clock::time_point now) {
  const Piece& statement = stating.second.waiting.front();
  if (!statement.is_statement) return false;
  std::map<std::string_view, int32_t> ordered;  // For each topic, how many of its partitions are in step.
  for (const auto& [partition, lane] : lanes_) {
    const Piece* head = lane.waiting.empty() ? nullptr : &lane.waiting.front();
    const bool is_own = head == &statement;
    if (head != nullptr && !head->is_statement && head->first < statement.last) return false;
    const bool reached = head != nullptr || lane.last_at_end >= statement.arrived + kStatementPatience ||
                         (rows_pass_freely_ && lane.fetching == Fetching::kHeldBack);
    // The assembler would not notice rows that have no moment, so a TRUNCATE waits for those of its topic.
    const bool is_blind = lane.blind && !(assembles_ && partition.topic == stating.first.topic);
    const bool overtaken = is_blind || lane.passed >= statement.last;
    if (!reached && !overtaken && now - lane.heard < kLongestSilence) return false;
    if (is_own || (reached && !overtaken && (head == nullptr || head->first != statement.last)))
      ++ordered[partition.topic];
  }
  if (!take_turn(stating.first, true)) return false;

  // A table's rows may be in any partition of their topic, so it takes all of them.
  std::set<std::string> in_step{stating.first.name()};
  for (const auto& [partition, lane] : lanes_) {
    const auto listed = metadata_.topics.find(partition.topic);
    if (listed != metadata_.topics.end() && listed->second > 0 && ordered[partition.topic] >= listed->second)
      in_step.insert(partition.name());
  }
  stating.second.passed = statement.last;
  output_.pass_statement(stating.first, take(stating.second).records, std::move(in_step));
  return true;
}

bool Sequencer::take_turn(const TopicPartition& partition, bool is_statement) {
  if (assembles_) return true;
  if (is_statement ? unsettled_.size() > unsettled_.count(partition) : statement_unsettled_) {
    if (!output_.settle()) return false;
    unsettled_.clear();
    statement_unsettled_ = false;
  }
  unsettled_.insert(partition);
  statement_unsettled_ = statement_unsettled_ || is_statement;
  return true;
}

}  // namespace starsink::sources::kafka
