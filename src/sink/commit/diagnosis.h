#pragma once

#include <optional>
#include <string>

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
};

/// Finds the bad row in a source transaction that fails when it is committed alone.
class Diagnosis {
 public:
  Diagnosis(Session& session, CommitProtocol& protocol, LoadFactory& load_factory, const LogDictionary& dictionary)
      : session_(session), protocol_(protocol), load_factory_(load_factory), dictionary_(dictionary) {}

  /// Returns nullopt if nothing shows that a row is at fault.
  Task<std::optional<Finding>> explain(const Shipment& shipment, TxnNumber txn, TableRange tables, Refusal refusal);

 private:
  Task<MaybeFailure> trial_load(TableLoad& load, size_t first, size_t end);

  Session& session_;
  CommitProtocol& protocol_;
  LoadFactory& load_factory_;
  const LogDictionary& dictionary_;
};

}  // namespace starsink::sink
