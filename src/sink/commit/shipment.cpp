#include "sink/commit/shipment.h"

#include <algorithm>
#include <set>

#include "base/assertion.h"
#include "sink/protocol/table_checks.h"
#include "sink/rows/table_fault.h"

namespace starsink::sink {

std::vector<TxnNumber> transactions_with_rows(const Shipment& shipment, const BatchSlice& slice) {
  std::vector<TxnNumber> txns;
  for (const auto& table : shipment.tables) {
    for (const EntryRun& run : table.in(slice)) {
      if (txns.empty() || txns.back() != run.txn) txns.push_back(run.txn);
    }
  }
  std::ranges::sort(txns);
  txns.erase(std::unique(txns.begin(), txns.end()), txns.end());
  return txns;
}

Batch& batch_of(const Shipment& shipment, TxnNumber txn) {
  const auto found = std::ranges::find_if(shipment.batches, [&](const Batch* batch) { return txn < batch->range.to; });
  STARSINK_ASSERT(found != shipment.batches.end() && txn >= (*found)->range.from);
  return **found;
}

const Entry& first_row(const Shipment& shipment, TxnNumber txn) {
  const auto has_rows = [&](const TableRows& table) { return !within(table.runs, {txn, txn + 1}).empty(); };
  const auto found = std::ranges::find_if(shipment.tables, has_rows);
  STARSINK_ASSERT(found != shipment.tables.end());
  return *within(found->runs, {txn, txn + 1}).front().first;
}

std::vector<uint32_t> partitions_of(std::span<const EntryRun> runs) {
  std::set<uint32_t> partitions;
  uint32_t last = UINT32_MAX;
  for (const EntryRun& run : runs) {
    if (run.first->partition != last) partitions.insert(last = run.first->partition);
  }
  return {partitions.begin(), partitions.end()};
}

Task<std::unique_ptr<PreparedLoads>> LoadFactory::prepare(const Shipment& shipment, BatchSlice slice,
                                                          bool before_truncates) {
  std::vector<SharedTable*> tables;
  for (const auto& rows : shipment.tables) {
    if (!rows.in(slice).empty()) tables.push_back(rows.table);
  }
  const size_t at_once = std::max<size_t>(1, tables.size() * shipment.parallel_shipments);
  const bool spilled = std::ranges::any_of(shipment.batches, [](const Batch* batch) { return !batch->spills.empty(); });
  const auto trim = [&shipment, spilled] {
    for (size_t i = 0; spilled && i < shipment.batches.size(); ++i) shipment.batches[i]->trim_spills();
  };
  const size_t budget =
      std::clamp<size_t>((session_.context.config.buffer_size / 8 + (4 << 20)) / at_once, 4 << 10, 8 << 20);
  spare_pieces_.age();
  auto loads = std::make_unique<PreparedLoads>(
      LoadResources{session_, deduplicator_, dictionary_, spare_pieces_, trim, budget, spilled});

  co_await loads->permit.acquire(session_.io, tables);
  for (const auto& rows : shipment.tables) {
    const auto runs = rows.in(slice);
    if (runs.empty()) continue;
    const auto empties_it = [&](const SchemaStep& step) {
      return step.txn == slice.txns.from && step.change == nullptr && step.table == rows.table;
    };
    const bool is_emptied = before_truncates && std::ranges::any_of(shipment.steps, empties_it);
    try {
      co_await add_load(*loads, rows, runs, is_emptied);
    } catch (const Error& error) {
      rethrow_blaming(rows.table->name.table, error);
    }
  }
  co_return loads;
}

Task<> LoadFactory::add_load(PreparedLoads& loads, const TableRows& rows, std::span<const EntryRun> runs,
                             bool is_emptied) {
  // Read the fingerprint first. If another subtask refreshes the table between the two reads, the column check then
  // fails and the attempt is retried. In the other order, the check would miss the change.
  const uint64_t fingerprint = rows.table->fingerprint();
  const SchemaRef schema = rows.table->schema();
  if (!schema) session_.context.outdate(*rows.table, table_is_gone(rows.table->name));
  if (!schema) throw table_is_gone(rows.table->name);
  rows.table->throw_if_outdated();
  loads.tables.emplace_back(rows, runs, schema, loads.resources, !is_emptied && !session_.context.config.dry_run);
  // A load that carries numbers fails on a new row, and is then split, so it carries them only if it must.
  if (loads.tables.back().carries_numbers()) {
    const bool must_carry = co_await loads.tables.back().has_number_at_stake();
    if (!must_carry) {
      loads.tables.pop_back();
      loads.tables.emplace_back(rows, runs, schema, loads.resources, false);
    }
  }
  if (is_emptied) loads.tables.back().assume_empty_table();
  loads.tables.back().fingerprint = fingerprint;
}

}  // namespace starsink::sink
