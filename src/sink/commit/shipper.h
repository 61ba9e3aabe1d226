#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sink/commit/batch_splitter.h"
#include "sink/commit/diagnosis.h"
#include "sink/commit/positions.h"
#include "sink/commit/rejector.h"

namespace starsink::sink {

/// How far a subtask's rows have got to StarRocks. Source transactions from `end` on have no row there.
struct CommitFrontier {
  TxnNumber end = 0;
  std::string label;  ///< Names a StarRocks transaction that may hold some of the last rows before `end`.
  bool outcome_known = true;
};

/// Why a schema change has not been made.
struct FailedChange {
  Error error;
  bool refused = false;  ///< StarRocks cannot make it. Otherwise something stood in the way, such as a missing grant.
};

/// Commits a shipment: it runs the schema steps in order, retries failures, and searches for bad source transactions.
class Shipper {
 public:
  /// `ledger` is null under at-least-once.
  Shipper(Session& session, CommitProtocol& protocol, TableAdmin& admin, Ledger* ledger, TransactionFilter& filter,
          Positions& positions, const LogDictionary& dictionary);

  /// Returns when every source transaction is visible or has been set aside.
  Task<> ship(Shipment& shipment);

  /// The least time between batches. It grows while the server reports overload, and shrinks as commits succeed.
  [[nodiscard]] Duration min_interval() const { return min_interval_; }
  /// Counts commits of unknown outcome as if they had succeeded.
  [[nodiscard]] CommitFrontier frontier() const;

  /// Until `end_tentative_change`, a schema change that fails for good does not fail the subtask.
  void begin_tentative_change() { change_is_tentative_ = true; }
  std::optional<FailedChange> end_tentative_change();

 private:
  /// The state of one `deliver`.
  struct Delivery {
    std::vector<BatchSlice> pending;  ///< The last is the next.
    std::vector<TxnNumber> bad;       ///< The transactions that halving has singled out.
  };

  Task<> run_change(Shipment& shipment, const SchemaStep& step);
  Task<> run_truncate(Shipment& shipment, const SchemaStep& step);
  [[nodiscard]] std::vector<EntryRun> truncates_of(const Shipment& shipment, std::span<const SchemaStep> steps) const;
  Task<bool> passes_trial(Shipment& shipment, TxnNumber txn, std::span<const EntryRun> truncates);
  Task<> deliver(Shipment& shipment, TxnRange whole);
  Task<> deliver_next(Shipment& shipment, Delivery& delivery, Backoff& backoff);
  void announce(const Shipment& shipment, const BatchSlice& slice, bool visible) const;
  void announce(const Shipment& shipment, const SchemaStep& step) const;
  Task<std::optional<Refusal>> commit(Shipment& shipment, BatchSlice slice, Backoff& backoff);
  Task<> throttle_progress_commits(const Shipment& shipment);
  void report(const PreparedLoads& loads, const std::string& label, transport::Instant started);

  Session& session_;
  CommitProtocol& protocol_;
  TableAdmin& admin_;
  Ledger* ledger_;
  TransactionFilter& filter_;
  Positions& positions_;
  const LogDictionary& dictionary_;
  LoadFactory load_factory_;
  Diagnosis diagnosis_;
  Rejector rejector_;
  bool change_is_tentative_ = false;
  std::optional<FailedChange> failed_change_;
  bool has_committed_ = false;
  CommitFrontier committed_;
  TxnNumber attempted_end_ = 0;  ///< One past the last source transaction that any attempt has had rows of.
  Duration min_interval_{};
  BatchSplitter splitter_;
};

}  // namespace starsink::sink
