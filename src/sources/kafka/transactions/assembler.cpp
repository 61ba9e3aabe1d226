#include "sources/kafka/transactions/assembler.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/assertion.h"
#include "base/text.h"
#include "starsink/error.h"

namespace starsink::sources::kafka {
namespace {

using formats::DebeziumPeek;

/// How many released transactions are known again if Debezium repeats them: in this run, and after a restart.
constexpr size_t kIdsInMemory = 50'000;
constexpr size_t kIdsInNote = 16;
/// About what the bookkeeping of a waiting record, or of a table in an END record, takes.
constexpr size_t kOverheadBytes = 256;

size_t end_memory(const DebeziumPeek& peek) { return kOverheadBytes * (1 + peek.counts.size()); }

}  // namespace

Assembler::Assembler(const config::Settings& settings, size_t memory_limit, TopicsPosition stored, Output& output)
    : settings_(settings),
      memory_limit_(memory_limit),
      output_(output),
      progress_(std::move(stored)),
      tables_(settings) {
  for (const std::string& id : std::exchange(progress_.recent, {})) remember(id, {});
}

std::optional<int64_t> Assembler::open(const TopicPartition& partition) {
  if (partition.topic != settings_.source.kafka.transaction_topic) tables_.add_topic(partition.topic);
  TopicsPosition::PartitionPosition& entry = progress_.partitions[partition.name()];
  if (std::exchange(entry.retired_at, std::nullopt)) unsaved_ = true;
  Cursor& cursor = cursors_[partition];
  cursor.partition = partition;
  cursor.done = &entry.done;
  if (!cursor.next) cursor.next = entry.done.resume();
  return cursor.next;
}

void Assembler::add(const TopicPartition& partition, const RecordBatch& batch) {
  Cursor& cursor = cursors_.at(partition);
  const bool has_markers = partition.topic == settings_.source.kafka.transaction_topic;
  for (size_t index = 0; index < batch.size(); ++index) {
    const RecordBatch::Message record = batch[index];
    if (!cursor.next) cursor.done->add({0, record.offset});
    // Offsets have gaps, so a record also stands for the gap before it.
    const OffsetRange range{cursor.next.value_or(record.offset), record.offset + 1};
    cursor.next = range.end;
    if (cursor.done->contains(record.offset)) {
      pass_over(cursor, range);
    } else if (has_markers) {
      add_end(cursor, range, record);
    } else {
      add_data(cursor, range, record);
    }
  }
  release();
}

void Assembler::add_end(Cursor& cursor, OffsetRange range, const RecordBatch::Message& record) {
  DebeziumPeek peek;
  try {
    peek = formats::peek_debezium(record.value);
  } catch (const Error& error) {
    throw Error(error.kind(), describe_record(cursor.partition, record.offset) + ": " + error.what());
  }
  if (peek.kind == DebeziumPeek::Kind::kRow) {
    throw Error(ErrorKind::kConfig, fmt::format("{} is a row; source.transaction-topic must name the topic with "
                                                "Debezium's BEGIN and END records",
                                                describe_record(cursor.partition, record.offset)));
  }
  if (peek.kind == DebeziumPeek::Kind::kEnd) {
    end_bytes_ += end_memory(peek);
    ends_.push_back({&cursor, range, record.offset, std::move(peek)});
  } else if (ends_.empty()) {
    cursor.done->add(range);  // Not worth a commit of its own.
  } else {
    ends_.back().range.end = range.end;
  }
}

void Assembler::add_data(Cursor& cursor, OffsetRange range, const RecordBatch::Message& record) {
  DebeziumPeek peek;
  try {
    peek = formats::peek_debezium(record.value);
  } catch (const Error&) {
    // It goes on as a record in no transaction, for the decoder to refuse in its own words.
  }
  const bool after_row = std::exchange(cursor.after_row, peek.kind == DebeziumPeek::Kind::kRow);
  if (cursor.after_row) return add_row(cursor, range, record, peek);
  // The tombstone that follows a delete says nothing new.
  if (after_row && record.value.empty()) return add_tombstone(cursor, range);
  add_standalone(cursor, range, record);
}

void Assembler::add_tombstone(Cursor& cursor, OffsetRange range) {
  if (const auto waiting = transactions_.find(cursor.last_id); waiting != transactions_.end()) {
    auto& records = waiting->second.records;
    const auto last = std::ranges::find(records.rbegin(), records.rend(), &cursor, &WaitingRecord::cursor);
    if (last != records.rend() && last->range.end == range.begin) {
      last->range.end = range.end;
      return;
    }
  }
  pass_over(cursor, range);
}

void Assembler::add_row(Cursor& cursor, OffsetRange range, const RecordBatch::Message& record,
                        const DebeziumPeek& peek) {
  tables_.note_row(peek.data_collection, cursor.partition.topic);
  if (const auto released = released_.find(peek.id); released != released_.end()) {
    if (!released->second.contains(peek.data_collection)) return pass_over(cursor, range);
    if (tables_.awaits(peek.data_collection, now_)) {
      output_.warn(
          fmt::format("rows of {} came on topic {} after their transaction was stored, and are stored apart "
                      "from it. From now on transactions wait for that table",
                      printable(peek.data_collection), cursor.partition.topic));
    }
    return add_standalone(cursor, range, record);
  }
  Transaction& transaction = transactions_[peek.id];
  const auto order = static_cast<int64_t>(peek.total_order);
  if (transaction.orders.contains(order)) return pass_over(cursor, range);
  transaction.orders.add({order, order + 1});
  ++transaction.counts[peek.data_collection];
  transaction.last_arrival = now_;
  if (transaction.first_place.empty()) transaction.first_place = describe_record(cursor.partition, record.offset);
  cursor.last_id = peek.id;
  cursor.last_order = peek.total_order;
  hold(transaction, cursor, range, record);
}

void Assembler::add_standalone(Cursor& cursor, OffsetRange range, const RecordBatch::Message& record) {
  // It must not overtake a waiting row of its partition, which may have the same key.
  if (const auto waiting = transactions_.find(cursor.last_id); waiting != transactions_.end()) {
    return hold(waiting->second, cursor, range, record);
  }
  output_.write(cursor.partition, record);
  cursor.done->add(range);
  if (!streaming_) end_transaction();
}

void Assembler::hold(Transaction& transaction, Cursor& cursor, OffsetRange range, const RecordBatch::Message& record) {
  transaction.records.push_back(
      {&cursor, range, record.offset, cursor.last_order, std::string(record.key), std::string(record.value)});
  row_bytes_ += kOverheadBytes + record.key.size() + record.value.size();
}

void Assembler::pass_over(Cursor& cursor, OffsetRange range) {
  cursor.done->add(range);
  unsaved_ = true;
}

void Assembler::release() {
  while (!ends_.empty()) {
    EndRecord& end = ends_.front();
    if (!end.first_since) end.first_since = now_;
    const bool repeated = released_.contains(end.peek.id);
    if (!repeated) {
      const bool complete = shortfall(end).empty();
      streaming_ = !complete && (streaming_ || row_bytes_ >= memory_limit_);
      if (complete || streaming_) write_out(transactions_[end.peek.id]);
      if (!complete) break;

      std::set<std::string> left_out;
      auto& counts = transactions_[end.peek.id].counts;
      for (const auto& [table, events] : end.peek.counts) {
        if (counts[table] < events) left_out.insert(table);
      }
      STARSINK_ASSERT(transactions_[end.peek.id].records.empty());
      transactions_.erase(end.peek.id);
      remember(end.peek.id, std::move(left_out));
    }
    pass_over(*end.cursor, end.range);
    end_bytes_ -= end_memory(end.peek);
    ends_.pop_front();
    if (!repeated) end_transaction();
  }
  if (unsaved_ && !streaming_) end_transaction();
}

void Assembler::write_out(Transaction& transaction) {
  std::vector<WaitingRecord> records = std::exchange(transaction.records, {});
  std::ranges::stable_sort(records, {}, &WaitingRecord::order);
  for (const WaitingRecord& record : records) {
    STARSINK_DEBUG_ASSERT(!record.cursor->done->contains(record.offset));
    output_.write(record.cursor->partition, {record.offset, record.key, record.value});
    record.cursor->done->add(record.range);
    row_bytes_ -= kOverheadBytes + record.key.size() + record.value.size();
  }
}

void Assembler::remember(const std::string& id, std::set<std::string> left_out) {
  if (left_out.empty()) progress_.recent.push_back(id);
  if (progress_.recent.size() > kIdsInNote) progress_.recent.pop_front();
  released_[id] = std::move(left_out);
  released_order_.push_back(id);
  if (released_order_.size() > kIdsInMemory) {
    released_.erase(released_order_.front());
    released_order_.pop_front();
  }
}

void Assembler::end_transaction() {
  // Ending here would make half a source transaction visible.
  STARSINK_ASSERT(!streaming_);
  unsaved_ = false;
  output_.end(progress_);
}

std::string Assembler::shortfall(const EndRecord& end) {
  auto& counts = transactions_[end.peek.id].counts;
  std::vector<std::string> lacking;
  uint64_t total = 0;
  for (const auto& [table, count] : counts) total += count;
  // With every row in, it does not matter how END spells the tables.
  if (total >= end.peek.event_count && end.peek.event_count > 0) return {};
  for (const auto& [table, events] : end.peek.counts) {
    if (counts[table] < events && tables_.awaits(table, now_)) {
      lacking.push_back(fmt::format("{} has {} of {} rows", printable(table), counts[table], events));
    }
  }
  if (end.peek.counts.empty() && total < end.peek.event_count) {
    lacking.push_back(fmt::format("it has {} of {} rows", total, end.peek.event_count));
  }
  return join(lacking, ", ");
}

void Assembler::wait(Duration elapsed, bool caught_up) {
  now_ += elapsed;
  release();
  const Duration limit = settings_.source.kafka.transaction_timeout;
  if (!ends_.empty()) {
    const EndRecord& end = ends_.front();
    const Duration since = std::max(*end.first_since, transactions_[end.peek.id].last_arrival);
    if (now_ - since <= limit) return;
    throw_timed_out(fmt::format("source transaction {}, which ends at {}, is incomplete: {}", printable(end.peek.id),
                                describe_record(end.cursor->partition, end.offset), shortfall(end)));
  }
  if (!caught_up) return;
  for (const auto& [id, transaction] : transactions_) {
    if (now_ - transaction.last_arrival <= limit) continue;
    throw_timed_out(fmt::format("source transaction {}, with a row at {}, has no END record in {}", printable(id),
                                transaction.first_place, settings_.source.kafka.transaction_topic));
  }
}

void Assembler::throw_timed_out(const std::string& what) const {
  throw Error(ErrorKind::kBadData,
              fmt::format("{}. Nothing came for it in {} s (source.transaction-timeout), and none of it is stored. "
                          "Check the connector; name a table that is not read in source.tables.exclude; if compaction "
                          "or a filter removed the records, docs/kafka.md says how to move past them",
                          what, settings_.source.kafka.transaction_timeout.count() / 1000));
}

std::vector<std::string> Assembler::retire(const std::function<bool(const std::string&)>& listed,
                                           std::chrono::sys_seconds now) {
  std::vector<std::string> expired;
  for (auto& [name, entry] : progress_.partitions) {
    if (listed(name)) continue;
    if (!entry.retired_at) {
      entry.retired_at = now;
      unsaved_ = true;
    }
    // A waiting record may point at it.
    if (now - *entry.retired_at >= settings_.sink.tombstone_retention && memory() == 0) expired.push_back(name);
  }
  for (const std::string& name : expired) {
    progress_.partitions.erase(name);
    std::erase_if(cursors_, [&](const auto& cursor) { return cursor.first.name() == name; });
    unsaved_ = true;
  }
  release();
  return expired;
}

bool Assembler::wants(const TopicPartition& partition) const {
  if (partition.topic == settings_.source.kafka.transaction_topic) return end_bytes_ < memory_limit_ / 2;
  if (row_bytes_ < memory_limit_) return true;
  // A partition holds transactions in their order, so one that has come to a later one has no more of the next.
  const std::string& id = cursors_.at(partition).last_id;
  return !transactions_.contains(id) || (!ends_.empty() && ends_.front().peek.id == id);
}

}  // namespace starsink::sources::kafka
