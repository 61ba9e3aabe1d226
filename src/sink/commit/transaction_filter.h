#pragma once

#include <optional>
#include <string>

#include "sink/buffer/batch.h"
#include "sink/protocol/ledger.h"

namespace starsink::sink {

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
  /// Passes a bad transaction to `Hooks::on_rejected` and records the verdict. Returns an error if that is kStop.
  std::optional<Error> reject(Batch& batch, TxnNumber txn, const Entry& row, const std::string& reason,
                              ErrorKind kind = ErrorKind::kBadData);

 private:
  Context& context_;
  const Ledger* ledger_;
  const LogDictionary& dictionary_;
};

}  // namespace starsink::sink
