#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "sink/commit/shipment.h"
#include "sink/protocol/open_loads.h"

namespace starsink::sink {

/// Two pieces that make up one, in the order in which they must be committed.
using Halves = std::pair<Piece, Piece>;

/// A source transaction with more tables than the cluster can have open.
struct TooWide : Error {
  TooWide(TxnNumber number, const std::string& message) : Error(ErrorKind::kConfig, message), txn(number) {}
  TxnNumber txn;
};

/// Keeps one subtask's multi-table transactions within the tables that the cluster can have open.
class WidthLimit {
 public:
  WidthLimit(Session& session, OpenLoads& open_loads, const LogDictionary& dictionary);

  /// Takes as much off the front of a piece as fits one label; nullopt if the piece can go as it is. Real transactions
  /// stay whole and in order. Throws TooWide if the first is too wide by itself.
  Task<std::optional<Halves>> cut(const Shipment& shipment, Piece piece);
  /// DDL is repeated until the position of its transaction is stored, so no table may run ahead of that one.
  void note_schema_step() { after_step_ = true; }
  void note_committed(const Piece& piece);
  /// Lowers the limit after an attempt with so many tables has stalled, and adds the remedy to its failure. False if
  /// the limit can go no lower. Throws TooWide if one source transaction keeps stalling for its width.
  bool note_stall(const Shipment& shipment, const Piece& piece, size_t tables, transport::Instant begun,
                  Failure& failure);

 private:
  Task<> learn_capacity(Duration tolerated_age);
  [[nodiscard]] size_t room() const;
  [[nodiscard]] TooWide too_wide(const Shipment& shipment, TxnNumber txn, size_t tables, std::string_view why) const;

  Session& session_;
  OpenLoads& open_loads_;
  TableBudget& budget_;
  const LogDictionary& dictionary_;
  const size_t own_tables_;  ///< Exactly-once opens tables of its own under each label.
  bool after_step_ = false;
  bool warned_ = false;
  int wide_stalls_ = 0;  ///< In a row, of one source transaction that is past the capacity.
};

/// How many tables may be open at once, why, and how to allow more.
std::string width_advice(const Capacity& capacity, const Config& config);

}  // namespace starsink::sink
