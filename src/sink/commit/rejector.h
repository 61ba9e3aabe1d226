#pragma once

#include <span>
#include <vector>

#include "sink/commit/diagnosis.h"
#include "sink/commit/transaction_filter.h"
#include "sink/rows/table_fault.h"

namespace starsink::sink {

/// Takes what cannot be stored out of a shipment, and reports it to `Hooks::on_rejected`. Each call throws if that says
/// to stop. `truncates` are those of the one source transaction at hand that have not run.
class Rejector {
 public:
  Rejector(Session& session, TableAdmin& admin, TransactionFilter& filter, const LogDictionary& dictionary)
      : session_(session), admin_(admin), filter_(filter), dictionary_(dictionary) {}

  /// Removes bad rows, each with the other rows that its source transaction has in the shipment unless it is rejected
  /// alone, and returns whether all were. The findings are in the order of their transactions.
  bool set_aside(Shipment& shipment, const std::vector<Finding>& findings, std::span<const EntryRun> truncates = {});
  /// Removes the slice's source transactions that write to the faulty table. Returns false instead if the fault may
  /// come from only some of several transactions, so that the slice must be halved.
  Task<bool> set_aside_for(TableFault fault, Shipment& shipment, BatchSlice slice,
                           std::span<const EntryRun> truncates = {});
  /// Whether the subtask has gone on after a rejection. Until then, all before a bad row is committed first.
  [[nodiscard]] bool has_gone_on() const { return has_gone_on_; }

 private:
  void report(Shipment& shipment, const Finding& finding, std::span<const EntryRun> runs, bool alone);
  Task<> look_at(SharedTable& table);
  [[nodiscard]] bool gives_missing_column(const TableRows& rows, const BatchSlice& slice) const;

  Session& session_;
  TableAdmin& admin_;
  TransactionFilter& filter_;
  const LogDictionary& dictionary_;
  bool has_gone_on_ = false;
};

}  // namespace starsink::sink
