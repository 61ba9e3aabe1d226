#pragma once

#include <list>
#include <memory>
#include <vector>

#include "sink/bodies/table_load.h"
#include "sink/protocol/load_permit.h"

namespace starsink::sink {

/// What goes under one label if all is well: a whole batch in multi-table mode, else one table's rows from some
/// batches.
struct Shipment {
  std::vector<TableRows>& tables;
  std::vector<SchemaStep> steps;
  TxnRange range;
  std::vector<Batch*> batches;
  size_t parallel_shipments = 1;
};

/// The piece's transactions that have rows, in order.
std::vector<TxnNumber> transactions_with_rows(const Shipment& shipment, const Piece& piece);
Batch& batch_of(const Shipment& shipment, TxnNumber txn);
/// Of a transaction that has rows.
const Entry& first_row(const Shipment& shipment, TxnNumber txn);

/// The loads of one attempt. DDL stays off their tables while the permit is held.
struct PreparedLoads {
  explicit PreparedLoads(LoadSetting common) : setting(std::move(common)) {}

  LoadPermit permit;
  LoadSetting setting;
  std::list<TableLoad> tables;
};

class LoadMaker {
 public:
  LoadMaker(Session& session, const LogDictionary& dictionary)
      : session_(session), dictionary_(dictionary), deduplicator_(dictionary, session.context.config.buffer_size) {}

  /// A load for each table that has rows in the piece.
  Task<std::unique_ptr<PreparedLoads>> prepare(const Shipment& shipment, Piece piece);

 private:
  Session& session_;
  const LogDictionary& dictionary_;
  Deduplicator deduplicator_;
  SpareVectors<std::string_view> spare_pieces_;
};

}  // namespace starsink::sink
