#include "sources/kafka/transactions/assembler.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/assertion.h"
#include "base/text.h"
#include "change/shadow_names.h"
#include "starsink/error.h"

namespace starsink::sources::kafka {
namespace {

using formats::DebeziumPeek;

/// How many ids of released transactions are kept to recognise Debezium's repeats: in memory, and in the stored note.
constexpr size_t kIdsInMemory = 50'000;
constexpr size_t kIdsInNote = 16;
/// The approximate memory overhead of a waiting record, or of a table in an END record.
constexpr size_t kOverheadBytes = 256;

size_t end_memory(const DebeziumPeek& peek) { return kOverheadBytes * (1 + peek.counts.size()); }

bool ends_with_parts(std::string_view whole, std::string_view tail) {
  return whole.ends_with(tail) && (whole.size() == tail.size() || whole[whole.size() - tail.size() - 1] == '.');
}

/// "bank.public.orders" and "orders" are both named after "public.orders".
bool is_named_after(std::string_view topic, std::string_view table) {
  return ends_with_parts(topic, table) || ends_with_parts(table, topic);
}

}  // namespace

AwaitedTables::AwaitedTables(const config::Settings& settings) : router_(settings), covered_(settings.source.kafka) {
  const std::string& topic = settings.source.kafka.transaction_topic;
  prefix_ = topic.substr(0, topic.rfind('.') + 1);
  topics_.insert(settings.source.kafka.topics.begin(), settings.source.kafka.topics.end());
}

void AwaitedTables::add_topic(const std::string& topic) {
  if (!topics_.insert(topic).second) return;
  for (auto& [name, table] : tables_) table.has_topic = table.has_topic || is_named_after(topic, name);
}

void AwaitedTables::note_row(const std::string& table, const std::string& topic) {
  find(table).has_rows = true;
  rerouted_ = rerouted_ || !is_named_after(topic, table);
}

bool AwaitedTables::awaits(const std::string& table, Duration now) {
  TableFacts& known = find(table);
  if (!known.first_asked) known.first_asked = now;
  return known.selected && (known.has_topic || known.has_rows || rerouted_ || now < *known.first_asked + kGrace);
}

AwaitedTables::TableFacts& AwaitedTables::find(const std::string& table) {
  const auto [found, is_new] = tables_.try_emplace(table);
  if (is_new) {
    const auto named_after = [&](const std::string& topic) { return is_named_after(topic, table); };
    found->second.selected = router_.selects(table);
    // Debezium makes a table's topic with its first row, so a pattern may not have found it yet.
    found->second.has_topic = std::ranges::any_of(topics_, named_after) || covered_.covers(prefix_ + table);
  }
  return found->second;
}

Assembler::Assembler(const config::Settings& settings, size_t memory_limit, TopicsPosition stored, Output& output)
    : settings_(settings),
      memory_limit_(memory_limit),
      output_(output),
      position_(std::move(stored)),
      tables_(settings) {
  for (const std::string& id : std::exchange(position_.recent, {})) remember(id, {});
}

std::optional<int64_t> Assembler::open(const TopicPartition& partition) {
  if (partition.topic != settings_.source.kafka.transaction_topic) tables_.add_topic(partition.topic);
  TopicsPosition::PartitionPosition& entry = position_.partitions[partition.name()];
  if (std::exchange(entry.retired_at, std::nullopt)) unsaved_ = true;
  Cursor& cursor = cursors_[partition];
  cursor.partition = partition;
  cursor.done = &entry.done;
  if (!cursor.next) {
    cursor.next = entry.done.resume();
    cursor.fingerprint = entry.done.fingerprint();
  }
  return cursor.next;
}

void Assembler::skip_to(const TopicPartition& partition, int64_t offset) {
  Cursor& cursor = cursors_.at(partition);
  skip(cursor, {cursor.next.value_or(0), offset});
  cursor.next = offset;
  cursor.fingerprint = 0;
}

void Assembler::note_drained(const TopicPartition& partition) {
  cursors_.at(partition).drained = true;
  release();
}

void Assembler::note_stored(std::string_view record) {
  const formats::LogMark mark = formats::kDebeziumOrder.mark_of(record);
  if (mark.moment && !mark.is_statement && !mark.table.empty()) note_written(mark.table, *mark.moment);
}

void Assembler::note_written(const std::string& table, const LogMoment& moment) {
  LogMoment& latest = written_[table];
  // A lower position at a later time is in the log of another server, after a failover.
  if (moment > latest || moment.back() > latest.back()) latest = moment;
}

void Assembler::add(const TopicPartition& partition, const RecordBatch& batch) {
  Cursor& cursor = cursors_.at(partition);
  const bool has_markers = partition.topic == settings_.source.kafka.transaction_topic;
  for (size_t index = 0; index < batch.size(); ++index) {
    const RecordBatch::Message record = batch[index];
    if (!cursor.next) cursor.done->add({0, record.offset});
    // Offsets can have gaps, so a record's range includes the gap before it.
    const OffsetRange range{cursor.next.value_or(record.offset), record.offset + 1, record.fingerprint()};
    cursor.next = range.end;
    cursor.fingerprint = range.fingerprint;
    if (cursor.done->contains(record.offset)) {
      skip(cursor, range);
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
    cursor.done->add(range);  // This offset is stored with the next commit, and causes none itself.
  } else {
    ends_.back().range.extend(range);
  }
}

void Assembler::add_data(Cursor& cursor, OffsetRange range, const RecordBatch::Message& record) {
  DebeziumPeek peek;
  try {
    peek = formats::peek_debezium(record.value);
  } catch (const Error&) {
    // The record is treated as standalone, so that the decoder reports what is wrong with it.
  }
  const bool after_row = std::exchange(cursor.after_row, peek.kind == DebeziumPeek::Kind::kRow);
  if (cursor.after_row) return add_row(cursor, range, record, peek);
  // The tombstone after a delete carries no change, so only its offset is recorded.
  if (after_row && record.value.empty()) return add_tombstone(cursor, range);
  if (!add_statement(cursor, range, record)) add_standalone(cursor, range, record);
}

void Assembler::add_tombstone(Cursor& cursor, OffsetRange range) {
  if (const auto waiting = transactions_.find(cursor.last_id); waiting != transactions_.end()) {
    auto& records = waiting->second.records;
    const auto last = std::ranges::find(records.rbegin(), records.rend(), &cursor, &WaitingRecord::cursor);
    if (last != records.rend() && last->range.end == range.begin) {
      last->range.extend(range);
      return;
    }
  }
  skip(cursor, range);
}

void Assembler::add_row(Cursor& cursor, OffsetRange range, const RecordBatch::Message& record,
                        const DebeziumPeek& peek) {
  tables_.note_row(peek.data_collection, cursor.partition.topic);
  if (const auto released = released_.find(peek.id); released != released_.end()) {
    if (!released->second.contains(peek.data_collection)) return skip(cursor, range);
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
  if (transaction.orders.contains(order)) return skip(cursor, range);
  transaction.orders.add({order, order + 1});
  auto& [table, count] = *transaction.counts.try_emplace(peek.data_collection).first;
  ++count;
  transaction.last_arrival = now_;
  // MariaDB's TRUNCATE begins a transaction for which no END record comes.
  if (order == 1 && add_statement(cursor, range, record)) return;
  if (transaction.first_place.empty()) {
    transaction.first_place = describe_record(cursor.partition, record.offset);
    transaction.moment = formats::kDebeziumOrder.mark_of(record.value).moment;
  }
  cursor.last_id = peek.id;
  cursor.last_order = peek.total_order;
  WaitingRecord& held = hold(transaction, cursor, range, record);
  held.table = &table;
  held.table_order = peek.table_order;
}

bool Assembler::add_statement(Cursor& cursor, OffsetRange range, const RecordBatch::Message& record) {
  if (!formats::kDebeziumOrder.may_be_statement(record.value)) return false;
  formats::LogMark mark = formats::kDebeziumOrder.mark_of(record.value);
  if (!mark.is_statement || !mark.moment) return false;
  if (!mark.table.empty() && !tables_.selects(mark.table) && !may_stand_for_swap(mark.table)) return false;
  if (cursor.after_row && !mark.rises) return false;  // PostgreSQL's TRUNCATE is a row of its transaction.
  last_statement_ = *mark.moment;
  ++cursor.queued;
  queue_.push_back({keep(cursor, range, record), std::move(mark)});
  return true;
}

void Assembler::add_standalone(Cursor& cursor, OffsetRange range, const RecordBatch::Message& record) {
  // The record must not overtake a waiting row of its partition, which may have the same key.
  const auto waiting = transactions_.find(cursor.last_id);
  if (waiting != transactions_.end() && (queue_.empty() || waiting->second.moment > last_statement_)) {
    hold(waiting->second, cursor, range, record);
  } else if (!queue_.empty()) {
    ++cursor.queued;
    queue_.push_back({keep(cursor, range, record), std::nullopt});
  } else {
    output_.write(cursor.partition, record);
    cursor.done->add(range);
    if (!streaming_) end_transaction();
  }
}

size_t Assembler::WaitingRecord::memory() const { return kOverheadBytes + key.size() + value.size(); }

Assembler::WaitingRecord Assembler::keep(Cursor& cursor, OffsetRange range, const RecordBatch::Message& record) {
  WaitingRecord kept{
      &cursor, range, record.offset, cursor.last_order, std::string(record.key), std::string(record.value)};
  row_bytes_ += kept.memory();
  return kept;
}

Assembler::WaitingRecord& Assembler::hold(Transaction& transaction, Cursor& cursor, OffsetRange range,
                                          const RecordBatch::Message& record) {
  WaitingRecord& held = transaction.records.emplace_back(keep(cursor, range, record));
  transaction.bytes += held.memory();
  return held;
}

void Assembler::skip(Cursor& cursor, OffsetRange range) {
  cursor.done->add(range);
  unsaved_ = true;
}

void Assembler::release() {
  for (release_queue(); !ends_.empty(); release_queue()) {
    EndRecord& end = ends_.front();
    if (!end.first_since) end.first_since = now_;
    const bool repeated = released_.contains(end.peek.id);
    if (!repeated) {
      const bool complete = shortfall(end).empty() || lacks_only_stored_rows(end);
      streaming_ = !complete && (streaming_ || row_bytes_ >= memory_limit_);
      Transaction& transaction = transactions_[end.peek.id];
      // After joining, the first rows may never come.
      if (complete || streaming_) write_out(transaction, complete || end.offset < joined_at_);
      if (!complete) break;

      std::set<std::string> left_out;
      for (const auto& [table, events] : end.peek.counts) {
        if (transaction.counts[table] < events) left_out.insert(table);
      }
      STARSINK_ASSERT(transaction.records.empty());
      transactions_.erase(end.peek.id);
      remember(end.peek.id, std::move(left_out));
    }
    skip(*end.cursor, end.range);
    end_bytes_ -= end_memory(end.peek);
    ends_.pop_front();
    if (!repeated) end_transaction();
  }
  if (unsaved_ && !streaming_) end_transaction();
}

bool Assembler::is_due(const LogMoment& statement) const {
  if (!ends_.empty()) {
    const auto next = transactions_.find(ends_.front().peek.id);
    if (next != transactions_.end() && next->second.moment) return *next->second.moment > statement;
    // Its rows will show where it stands, unless their partitions are paused.
    if (row_bytes_ < memory_limit_) return false;
  }
  return std::ranges::none_of(
      transactions_, [&](const auto& entry) { return entry.second.moment && *entry.second.moment < statement; });
}

void Assembler::release_queue() {
  for (; !queue_.empty(); queue_.pop_front()) {
    const auto& [record, statement] = queue_.front();
    if (statement && !is_due(*statement->moment)) return;
    const RecordBatch::Message message{record.offset, record.key, record.value};
    // The transactions after a resent statement are left out as repeats, so it must not remove their rows.
    const std::string id = statement ? fmt::format("s{:x}", statement->statement_hash) : "";
    if (!statement) {
      output_.write(record.cursor->partition, message);
    } else if (!released_.contains(id)) {
      const auto latest = written_.find(statement->table);
      output_.write_statement(record.cursor->partition, message,
                              latest != written_.end() && latest->second > *statement->moment);
      remember(id, {});
    }
    --record.cursor->queued;
    row_bytes_ -= record.memory();
    skip(*record.cursor, record.range);
    if (!streaming_) end_transaction();
  }
}

void Assembler::write_out(Transaction& transaction, bool all) {
  std::vector<WaitingRecord>& records = transaction.records;
  const auto arrived = std::ranges::is_sorted_until(records, {}, &WaitingRecord::order);
  std::ranges::stable_sort(arrived, records.end(), {}, &WaitingRecord::order);
  std::ranges::inplace_merge(records, arrived, {}, &WaitingRecord::order);
  auto next = records.begin();
  for (; next != records.end(); ++next) {
    const WaitingRecord& record = *next;
    if (!all && record.table != nullptr) {
      // The missing row may be a TRUNCATE, or this one may be.
      uint64_t& written = transaction.written[*record.table];
      if (record.table_order > written + 1 && tables_.awaits(*record.table, now_)) break;
      ++written;
    }
    STARSINK_DEBUG_ASSERT(!record.cursor->done->contains(record.offset));
    output_.write(record.cursor->partition, {record.offset, record.key, record.value});
    if (record.table != nullptr && transaction.moment) note_written(*record.table, *transaction.moment);
    record.cursor->done->add(record.range);
    transaction.bytes -= record.memory();
    row_bytes_ -= record.memory();
  }
  records.erase(records.begin(), next);
}

void Assembler::remember(const std::string& id, std::set<std::string> left_out) {
  if (left_out.empty()) position_.recent.push_back(id);
  if (position_.recent.size() > kIdsInNote) position_.recent.pop_front();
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
  output_.end(position_);
}

std::string Assembler::shortfall(const EndRecord& end) {
  auto& counts = transactions_[end.peek.id].counts;
  std::vector<std::string> lacking;
  uint64_t total = 0;
  for (const auto& [table, count] : counts) total += count;
  // If the total is complete, it does not matter how the END record spells the tables' names.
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

bool Assembler::lacks_only_stored_rows(const EndRecord& end) const {
  return end.offset < joined_at_ &&
         std::ranges::all_of(
             cursors_,
             [&](const auto& entry) {
               const Cursor& cursor = entry.second;
               return &cursor == end.cursor || cursor.drained ||
                      (cursor.last_id != end.peek.id && transactions_.contains(cursor.last_id));
             });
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
  std::erase_if(transactions_, [&](const auto& entry) {
    return entry.second.first_place.empty() && now_ - entry.second.last_arrival > limit;
  });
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
  for (auto& [name, entry] : position_.partitions) {
    if (listed(name)) continue;
    if (!entry.retired_at) {
      entry.retired_at = now;
      unsaved_ = true;
    }
    // The entry stays while any record is waiting, because that record may point to it.
    if (now - *entry.retired_at >= settings_.sink.tombstone_retention && memory() == 0) expired.push_back(name);
  }
  for (const std::string& name : expired) {
    position_.partitions.erase(name);
    std::erase_if(cursors_, [&](const auto& cursor) { return cursor.first.name() == name; });
    unsaved_ = true;
  }
  release();
  return expired;
}

bool Assembler::wants(const TopicPartition& partition) const {
  if (partition.topic == settings_.source.kafka.transaction_topic) return end_bytes_ < memory_limit_ / 2;
  if (row_bytes_ < memory_limit_) return true;
  // A partition has its transactions in order. Once it has reached a later one, it has no more rows of the next one.
  const Cursor& cursor = cursors_.at(partition);
  if (cursor.queued > 0) return false;
  const auto waiting = transactions_.find(cursor.last_id);
  if (waiting == transactions_.end()) return true;
  if (ends_.empty() || ends_.front().peek.id != cursor.last_id) return false;
  // The partition with the first missing row has no row that waits.
  const Transaction& next = waiting->second;
  return next.records.empty() || next.bytes < memory_limit_ / 2 || cursor.last_order < next.records.front().order;
}

}  // namespace starsink::sources::kafka
