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

  /// Takes out what is stored already, and what the writer rejected. If a rejection stops the sink, it cuts the batch
  /// short before that transaction and returns the error.
  std::optional<Error> sift(Batch& batch);
  /// Under exactly-once, takes out what is stored already or whose partition has been given up, and returns the
  /// progress to store with the rest.
  Ledger::Changes screen(Batch& batch, const Piece& piece);
  /// Asks the host about a bad transaction, and returns an error if that stops the sink.
  std::optional<Error> judge(Batch& batch, TxnNumber txn, const Entry& row, const std::string& reason,
                             ErrorKind kind = ErrorKind::kBadData);

 private:
  Context& context_;
  const Ledger* ledger_;
  const LogDictionary& dictionary_;
};

}  // namespace starsink::sink
