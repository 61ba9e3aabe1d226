#pragma once

#include <optional>

#include "sink/commit/diagnosis.h"

namespace starsink::sink {

/// A TRUNCATE runs before the rest of its source transaction, and cannot be undone. So that a transaction which is
/// refused empties no table, this has the server validate the transaction's rows first, in trial loads that store
/// nothing. Returns the refusal, if there is one. All earlier transactions must be visible.
Task<std::optional<Refusal>> try_before_truncate(Session& session, CommitProtocol& protocol, LoadFactory& load_factory,
                                                 const Shipment& shipment, TxnNumber txn);

}  // namespace starsink::sink
