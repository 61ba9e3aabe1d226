#pragma once

#include <span>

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

  /// Removes a bad row, with the other rows that its source transaction has in the shipment unless it is rejected
  /// alone, and returns whether it was.
  bool set_aside(Shipment& shipment, const Finding& finding, std::span<const EntryRun> truncates = {});
  /// Removes the slice's source transactions that write to the faulty table. Returns false instead if the fault may
  /// come from only some of several transactions, so that the slice must be halved.
  Task<bool> set_aside_for(TableFault fault, Shipment& shipment, BatchSlice slice,
                           std::span<const EntryRun> truncates = {});

 private:
  bool report(Shipment& shipment, const Finding& finding, std::span<const EntryRun> truncates);
  Task<> look_at(SharedTable& table);
  [[nodiscard]] bool gives_missing_column(const TableRows& rows, const BatchSlice& slice) const;

  Session& session_;
  TableAdmin& admin_;
  TransactionFilter& filter_;
  const LogDictionary& dictionary_;
};

}  // namespace starsink::sink
