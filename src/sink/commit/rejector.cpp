#include "sink/commit/rejector.h"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>
#include <vector>

namespace starsink::sink {
namespace {

/// The row at fault, or else an entry that stands for the source transaction.
const Entry& culprit_of(const Shipment& shipment, const Finding& finding, std::span<const EntryRun> rejected) {
  if (finding.row != nullptr) return *finding.row;
  for (const TableRows& rows : shipment.tables) {
    const auto runs = within(rows.runs, {finding.txn, finding.txn + 1});
    if (!runs.empty() && (finding.faulty_table == nullptr || finding.faulty_table == rows.table))
      return *runs.front().first;
  }
  return *rejected.front().first;
}

}  // namespace

bool Rejector::set_aside(Shipment& shipment, const std::vector<Finding>& findings,
                         std::span<const EntryRun> truncates) {
  std::unordered_set<const Entry*> alone;
  for (const Finding& finding : findings) {
    if (finding.row != nullptr && filter_.rejects_alone(*finding.row)) alone.insert(finding.row);
  }
  std::unordered_map<const Entry*, std::vector<EntryRun>> taken;
  if (!alone.empty()) taken = take_rows(shipment.tables, {findings.front().txn, findings.back().txn + 1}, alone);

  std::vector<TransactionRows> whole;
  for (const Finding& finding : findings) {
    if (const auto own = taken.find(finding.row); own != taken.end()) {
      report(shipment, finding, own->second, /*alone=*/true);
    } else if (!alone.contains(finding.row) && (whole.empty() || whole.back().txn != finding.txn)) {
      report(shipment, finding, runs_in_order(finding.txn, shipment.tables, truncates), /*alone=*/false);
      whole.push_back({finding.txn});
    }
  }
  erase_rows(shipment.tables, whole);
  return whole.empty();
}

void Rejector::report(Shipment& shipment, const Finding& finding, std::span<const EntryRun> runs, bool alone) {
  const TxnNumber txn = finding.txn;
  Batch& batch = batch_of(shipment, txn);
  const Entry& culprit = culprit_of(shipment, finding, runs);
  const BadPart part{
      .txn = txn,
      .culprit = culprit,
      .runs = runs,
      .whole = !alone && session_.context.config.multi_table,
      .reason = finding.message,
      .kind = finding.kind,
      .number = batch.refused_parts[{txn, dictionary_.layouts[culprit.layout]->table}]++,
      .table = finding.row != nullptr ? dictionary_.layouts[culprit.layout]->table : finding.faulty_table,
      .faulty_table = finding.faulty_table != nullptr ? &finding.faulty_table->name : nullptr,
      .blameless = finding.blameless};
  if (auto stop = filter_.reject(batch, part)) throw Error(*stop);
  // The program keeps these rows for later, so no later ones may overtake them.
  if (finding.faulty_table != nullptr && !batch.refused(txn))
    session_.context.outdate(*finding.faulty_table, Error(finding.kind, finding.message));
  has_gone_on_ = true;
}

Task<bool> Rejector::set_aside_for(TableFault fault, Shipment& shipment, BatchSlice slice,
                                   std::span<const EntryRun> truncates) {
  std::vector<SharedTable*> suspects;
  for (const TableRows& rows : shipment.tables) {
    if (!rows.in(slice).empty()) suspects.push_back(rows.table);
  }
  for (const EntryRun& truncate : truncates) {
    SharedTable* table = dictionary_.layouts[truncate.first->layout]->table;
    if (std::ranges::count(suspects, table) == 0) suspects.push_back(table);
  }
  if (!fault.table.empty())
    std::erase_if(suspects, [&](const auto* table) { return table->name.table != fault.table; });
  if (suspects.empty()) throw Error(fault);

  const auto is_outdated = [](const SharedTable* table) { return table->outdated().has_value(); };
  for (size_t i = 0; i < suspects.size() && std::ranges::none_of(suspects, is_outdated); ++i)
    co_await look_at(*suspects[i]);
  const auto outdated = std::ranges::find_if(suspects, is_outdated);
  SharedTable* table = outdated != suspects.end() ? *outdated : suspects.size() == 1 ? suspects.front() : nullptr;

  std::set<TxnNumber> txns;
  if (!truncates.empty()) txns.insert(truncates.front().txn);
  bool lacks_column = false;
  for (const TableRows& rows : shipment.tables) {
    if (table != nullptr && rows.table != table) continue;
    for (const EntryRun& run : rows.in(slice)) txns.insert(txns.end(), run.txn);
    lacks_column = table != nullptr && gives_missing_column(rows, slice);
  }
  const bool hits_all = table != nullptr && (is_outdated(table) || fault.kind() == ErrorKind::kDenied);
  if (txns.size() > 1 && !hits_all) co_return false;

  if (lacks_column) session_.context.outdate(*table, fault);
  // To name a table that does not exist is the one fault of a table that counts against its rows.
  bool blameless = true;
  if (table != nullptr && is_outdated(table)) {
    const std::optional<starrocks::TableInfo> present = co_await admin_.describe(table->name);
    blameless = present.has_value();
  }
  std::vector<Finding> findings;
  for (const TxnNumber txn : txns) {
    findings.push_back(
        {.txn = txn, .message = fault.what(), .kind = fault.kind(), .faulty_table = table, .blameless = blameless});
  }
  set_aside(shipment, findings, truncates);
  co_return true;
}

/// Outdates the table if it is gone, or has changed in a way that its rows cannot follow.
Task<> Rejector::look_at(SharedTable& table) {
  if (session_.context.config.dry_run) co_return;
  try {
    co_await admin_.refresh(table);
  } catch (const TableFault&) {
    // The table keeps the reason.
  }
}

/// Whether the writer knows a column that the table no longer has. It would never learn of that by itself.
bool Rejector::gives_missing_column(const TableRows& rows, const BatchSlice& slice) const {
  const SchemaRef stored = rows.table->schema();
  const auto runs = rows.in(slice);
  if (!stored || runs.empty()) return false;
  const TableSchema& known = *dictionary_.layouts[runs.back().entries().back().layout]->schema;
  return std::ranges::any_of(known.columns, [&](const Column& column) { return !stored->find(column.name); });
}

}  // namespace starsink::sink
