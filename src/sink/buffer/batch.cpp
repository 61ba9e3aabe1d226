#include "sink/buffer/batch.h"

#include <algorithm>
#include <unordered_map>

#include "base/assertion.h"
#include "base/exceptions.h"
#include "base/job_fault.h"
#include "base/json_cursor.h"

namespace starsink::sink {
namespace {

RejectedRow::Kind rejected_kind(EntryKind kind) {
  switch (kind) {
    case EntryKind::kUpsert:
      return RejectedRow::Kind::kUpsert;
    case EntryKind::kUpdate:
      return RejectedRow::Kind::kUpdate;
    case EntryKind::kRemove:
      return RejectedRow::Kind::kRemove;
    case EntryKind::kTruncate:
      return RejectedRow::Kind::kTruncate;
    default:
      return RejectedRow::Kind::kUnread;
  }
}

/// Returns the key of a delete as a JSON object. The stored text has the key columns first, and then fields that only
/// the server needs.
std::string key_of_delete(std::string_view text, const TableSchema& schema) {
  std::vector<JsonMember> fields;
  split_object(text, fields);
  const auto keys = static_cast<size_t>(std::ranges::count_if(schema.columns, &Column::key));
  const std::string_view last = fields.at(keys - 1).value;
  return std::string(text.data(), last.data() + last.size()) + '}';
}

/// Removes entries from the runs of these transactions.
void cut_out(std::vector<EntryRun>& runs, TxnRange txns, const std::unordered_set<const Entry*>& entries) {
  const std::span<const EntryRun> part = within(runs, txns);
  std::vector<EntryRun> kept;
  for (const EntryRun& run : part) {
    const Entry* from = run.first;
    for (const Entry& entry : run.entries()) {
      if (!entries.contains(&entry)) continue;
      if (&entry > from) kept.push_back({from, run.txn, static_cast<uint64_t>(&entry - from)});
      from = &entry + 1;
    }
    const auto left = static_cast<uint64_t>(run.first + run.count - from);
    if (left > 0) kept.push_back(from == run.first ? run : EntryRun{from, run.txn, left});
  }
  const auto first = runs.begin() + (part.data() - runs.data());
  runs.insert(runs.erase(first, first + std::ssize(part)), kept.begin(), kept.end());
}

}  // namespace

std::span<const EntryRun> within(std::span<const EntryRun> runs, TxnRange range) {
  STARSINK_ASSERT(range.from <= range.to);
  const auto txn_of = [](const EntryRun& run) { return TxnNumber{run.txn}; };
  return {std::ranges::lower_bound(runs, range.from, {}, txn_of), std::ranges::lower_bound(runs, range.to, {}, txn_of)};
}

std::span<const EntryRun> TableRows::in(const BatchSlice& slice) const {
  if (table->rank < slice.tables.first || table->rank > slice.tables.last) return {};
  return within(runs, slice.txns);
}

TxnNumber Batch::per_row_until(TxnNumber txn) const {
  const auto next = std::ranges::upper_bound(per_row_bounds, txn);
  if ((next - per_row_bounds.begin()) % 2 == 0) return txn;
  return next == per_row_bounds.end() ? range.to : *next;
}

bool Batch::refused(TxnNumber txn) const {
  const auto found = left_out.find(txn);
  return found != left_out.end() && found->second;
}

const Error* Batch::refusal_of(const EntryRun& end) const {
  const auto found = held.empty() ? held.end() : held.find(end.first->partition);
  if (found != held.end() && found->second.from <= end.txn && end.txn < found->second.to) return &hold_cause.value();
  return refused(end.txn) ? &left_out.at(end.txn).value() : nullptr;
}

std::optional<Error> Batch::complete_before(TxnNumber txn, const Error* error) {
  std::optional<Error> thrown;
  if (error == nullptr) acknowledged_end = std::max(acknowledged_end, std::min(txn, range.to));
  while (completed_ends < ends.size() && ends[completed_ends].txn < txn) {
    const EntryRun& end = ends[completed_ends++];
    const std::unique_ptr<Completion> done(end.first->attached<Completion>());
    if (done && error == nullptr) reported_end = end.txn + 1;
    try {
      if (!done) continue;
      const Error* refusal = refusal_of(end);
      if (refusal != nullptr && blameless.contains(end.txn)) {
        const JobFault fault(*refusal);
        (*done)(&fault);
      } else {
        (*done)(refusal != nullptr ? refusal : error);
      }
    } catch (...) {
      if (!thrown) thrown = current_error("a completion");
    }
  }
  return thrown;
}

RejectedRow Batch::describe(const Entry& entry, TxnNumber txn, const LogDictionary& dictionary) const {
  RejectedRow row{.kind = rejected_kind(entry.kind),
                  .place = entry.place,
                  .partition = dictionary.partitions[entry.partition],
                  .moment = moment_of(txn)};
  if (entry.kind == EntryKind::kUnread) return row;
  const RowLayout& layout = *dictionary.layouts[entry.layout];
  row.table = &layout.table->name;
  row.schema = layout.schema.get();
  row.partial = entry.kind == EntryKind::kUpdate || (entry.kind == EntryKind::kUpsert && layout.table->partial());
  return row;
}

void Batch::for_each_row(std::span<const EntryRun> runs, const LogDictionary& dictionary,
                         const RowVisitor& visit) const {
  std::unordered_map<const TableName*, std::string> removed_keys;
  for (const EntryRun& run : runs) {
    for (const Entry& entry : run.entries()) {
      RejectedRow row = describe(entry, run.txn, dictionary);
      row.text = entry.text();
      if (entry.kind <= EntryKind::kUpdate) row.text.remove_suffix(1);
      if (entry.kind == EntryKind::kRemove) {
        row.text = removed_keys[row.table] = key_of_delete(row.text, *row.schema);
        // A key change is logged as a delete and an update, and is reported as one update with its old key.
        if (entry.moved) continue;
      }
      if (entry.moved) row.old_key = removed_keys[row.table];
      visit(row);
    }
    if (run.count > 1) trim_spills();
  }
}

void Batch::trim_spills() const {
  for (const auto& spill : spills) spill->trim();
}

std::vector<EntryRun> runs_in_order(TxnNumber txn, const std::vector<TableRows>& tables,
                                    std::span<const EntryRun> events) {
  std::vector<EntryRun> truncates;
  std::vector<EntryRun> runs;
  for (const EntryRun& event : within(events, {txn, txn + 1})) {
    if (event.first->kind == EntryKind::kTruncate) truncates.push_back(event);
    if (event.first->kind == EntryKind::kUnread) runs.push_back(event);
  }
  for (const auto& table : tables) {
    const auto rows = within(table.runs, {txn, txn + 1});
    if (rows.empty()) continue;
    std::vector<EntryRun> merged;
    auto earlier = runs.begin();
    for (const EntryRun& row : rows) {
      while (earlier != runs.end() && earlier->first->place <= row.first->place) merged.push_back(*earlier++);
      merged.push_back(row);
    }
    merged.insert(merged.end(), earlier, runs.end());
    runs = std::move(merged);
  }
  runs.insert(runs.begin(), truncates.begin(), truncates.end());
  return runs;
}

std::unordered_map<const Entry*, std::vector<EntryRun>> take_rows(std::vector<TableRows>& tables, TxnRange txns,
                                                                  const std::unordered_set<const Entry*>& rows) {
  std::unordered_map<const Entry*, std::vector<EntryRun>> taken;
  for (auto& table : tables) {
    std::unordered_set<const Entry*> gone;
    const auto take = [&](const Entry* with, const Entry* entry, TxnNumber txn) {
      taken[with].push_back({entry, txn});
      gone.insert(entry);
    };
    const Entry* previous = nullptr;
    for (const EntryRun& run : within(table.runs, txns)) {
      for (const Entry& entry : run.entries()) {
        const bool ends_move = entry.moved && entry.kind == EntryKind::kUpdate;
        if (ends_move && rows.contains(previous)) {
          take(previous, &entry, run.txn);
        } else if (rows.contains(&entry)) {
          if (ends_move) take(&entry, previous, run.txn);
          take(&entry, &entry, run.txn);
        }
        previous = &entry;
      }
    }
    if (!gone.empty()) cut_out(table.runs, txns, gone);
  }
  STARSINK_ASSERT(!taken.empty());
  return taken;
}

void erase_slice(std::vector<TableRows>& tables, const BatchSlice& slice) {
  for (auto& table : tables) {
    const std::span<const EntryRun> runs = table.in(slice);
    if (runs.empty()) continue;
    const auto first = table.runs.begin() + (runs.data() - table.runs.data());
    table.runs.erase(first, first + std::ssize(runs));
  }
}

void erase_rows(std::vector<TableRows>& tables, const std::vector<TransactionRows>& erased) {
  if (erased.empty()) return;
  STARSINK_ASSERT(std::ranges::is_sorted(erased, {}, &TransactionRows::txn));
  for (auto& rows : tables) {
    const std::span<const EntryRun> part = within(rows.runs, {erased.front().txn, erased.back().txn + 1});
    const auto first = rows.runs.begin() + (part.data() - rows.runs.data());
    const auto last = first + std::ssize(part);
    const auto is_erased = [&](const EntryRun& run) {
      const auto found = std::ranges::lower_bound(erased, TxnNumber{run.txn}, {}, &TransactionRows::txn);
      return found != erased.end() && found->txn == run.txn && rows.table->rank <= found->last_rank;
    };
    rows.runs.erase(std::remove_if(first, last, is_erased), last);
  }
}

}  // namespace starsink::sink
