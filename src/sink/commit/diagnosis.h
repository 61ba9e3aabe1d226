#pragma once

#include <optional>
#include <string>
#include <vector>

#include "sink/commit/shipment.h"
#include "sink/protocol/commit_protocol.h"

namespace starsink::sink {

/// A failure that the rows themselves may have caused.
struct Refusal {
  Failure failure;
  std::optional<BadRow> bad_row;
};

/// Why a source transaction cannot be stored.
struct Finding {
  TxnNumber txn = 0;
  std::string message;         ///< Names the row and the cause.
  const Entry* row = nullptr;  ///< Null if no single row is known to be at fault.
  ErrorKind kind = ErrorKind::kBadData;
  SharedTable* faulty_table = nullptr;  ///< Set if that table is at fault, and not a row.
  bool blameless = false;               ///< See `Batch::blameless`.
};

/// Finds the bad rows behind a refusal.
class Diagnosis {
 public:
  Diagnosis(Session& session, CommitProtocol& protocol, LoadFactory& load_factory, const LogDictionary& dictionary)
      : session_(session), protocol_(protocol), load_factory_(load_factory), dictionary_(dictionary) {}

  /// For a source transaction that fails when it is committed alone. Returns nothing if nothing shows that a row is at
  /// fault, and several findings only if its rows are rejected one by one.
  Task<std::vector<Finding>> explain(const Shipment& shipment, TxnNumber txn, TableRange tables, Refusal refusal);
  /// Finds in one pass the slice's updates that have no row to update, in the order of their transactions.
  Task<std::vector<Finding>> find_rowless_updates(const Shipment& shipment, BatchSlice slice,
                                                  bool before_truncates = false);

 private:
  /// Rows of a load, by their index among the selected ones, of which the server refuses at least one.
  struct RefusedRows {
    size_t first = 0;
    size_t end = 0;
    Failure failure;
  };

  Task<std::optional<RefusedRows>> find_next(TableLoad& load, size_t first, size_t stride);
  Task<std::string> with_servers_words(std::string where, Failure failure);
  [[nodiscard]] std::string place_of(const Entry& row) const;
  Task<MaybeFailure> trial_load(TableLoad& load, size_t first, size_t end);

  Session& session_;
  CommitProtocol& protocol_;
  LoadFactory& load_factory_;
  const LogDictionary& dictionary_;
};

}  // namespace starsink::sink
