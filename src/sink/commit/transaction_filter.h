#pragma once

#include <optional>
#include <span>
#include <string>

#include "sink/buffer/batch.h"
#include "sink/protocol/ledger.h"

namespace starsink::sink {

/// Rows of one source transaction that will not be stored.
struct BadPart {
  TxnNumber txn = 0;
  const Entry& culprit;  ///< The row at fault, or else any entry of the transaction.
  std::span<const EntryRun> runs;
  bool whole = true;  ///< Nothing else of the transaction is still to be stored.
  std::string reason;
  ErrorKind kind = ErrorKind::kBadData;
  size_t number = 0;                        ///< See `Rejection::number`.
  const SharedTable* table = nullptr;       ///< Of the row at fault, if that is known.
  const TableName* faulty_table = nullptr;  ///< See `Rejection::faulty_table`.
  bool blameless = false;                   ///< See `Batch::blameless`.
};

/// Decides which of a batch's source transactions are left out.
class TransactionFilter {
 public:
  /// `ledger` is null under at-least-once.
  TransactionFilter(Context& context, const Ledger* ledger, const LogDictionary& dictionary)
      : context_(context), ledger_(ledger), dictionary_(dictionary) {}

  /// Removes the transactions that are already stored, and those that the writer rejected. If a rejection stops the
  /// subtask, it ends the batch before that transaction and returns the error.
  std::optional<Error> filter(Batch& batch);
  /// Under exactly-once, removes the transactions that are already stored or whose partition has been given up. Returns
  /// the progress to store with the others.
  Ledger::Changes skip_stored(Batch& batch, const BatchSlice& slice);
  /// Passes a bad part of a transaction to `Hooks::on_rejected` and records the verdict. Returns an error if that is
  /// kStop.
  std::optional<Error> reject(Batch& batch, const BadPart& part);
  [[nodiscard]] bool rejects_alone(const Entry& row) const;

 private:
  /// Reports what `Writer::reject` was given in one transaction, whose events are `events`.
  std::optional<Error> reject_marked(Batch& batch, std::span<const EntryRun> events);

  Context& context_;
  const Ledger* ledger_;
  const LogDictionary& dictionary_;
};

}  // namespace starsink::sink
