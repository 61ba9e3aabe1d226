#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "sink/protocol/column_watch.h"
#include "sink/protocol/load.h"
#include "sink/protocol/session.h"

namespace starsink::sink {

using starrocks::LoadTransaction;

/// The label of a transaction that loads rows, written "PREFIX-WRITER-NUMBER". Other processes of the job build and
/// parse these labels to end a writer's open transactions, so the form must never change.
struct NumberedLabel {
  std::string writer;  ///< A `Session::random_id`.
  uint64_t number = 0;

  /// Returns nullopt for a label of another form, or with another prefix.
  static std::optional<NumberedLabel> parse(std::string_view label, const std::string& prefix);
  [[nodiscard]] std::string text(std::string_view prefix) const;
};

/// The steps that stored positions add to an attempt.
class Fence {
 public:
  virtual ~Fence() = default;
  /// Checks that the writer still owns its partitions. It is called after begin, and a failure ends the attempt.
  virtual Task<MaybeFailure> check() { co_return MaybeFailure(); }
  /// Called once the rows are loaded. A failure ends the attempt.
  virtual Task<MaybeFailure> before_commit() { co_return MaybeFailure(); }
  /// Returns whether the attempt committed, or throws if that cannot be told. It is called if the server does not know
  /// the label.
  /// `unlikely` says that the server's replies all point to a failure.
  virtual Task<bool> finds_committed(bool unlikely) = 0;
};

/// Runs StarRocks transactions, multi-table and per-table alike, and is the only code that tracks their state. It
/// reaches the network and the clock only through Io, so the simulation can replay any failure from a seed.
class CommitProtocol {
 public:
  explicit CommitProtocol(Session& session);

  /// Returns a label that has never been used. The ledger numbers the labels of exactly-once commits itself.
  std::string new_label();

  /// Makes one attempt to commit the loads, under a label that has never been used. If it returns no failure, the rows
  /// are visible. If it returns a failure, the rows are not stored and never will be. It throws if it cannot learn the
  /// outcome in time.
  Task<MaybeFailure> attempt(LoadTransaction transaction, std::span<Load* const> loads, Duration timeout, Fence* fence,
                             Backoff& backoff);

  /// Has the server validate one table's rows, by preparing a transaction and then rolling it back.
  Task<MaybeFailure> trial_load(std::string database, Load& load, Backoff& backoff);

  enum class FinalState {
    kVisible,
    kNotCommitted,
    /// The server has no transaction of this label, but has stopped its load task. Before 4.1.6 a multi-table label
    /// becomes a transaction only as it commits.
    kUnregistered,
    kForgotten,  ///< The server does not know the label.
  };
  /// Rolls a label back or waits for its commit, until its state can no longer change, and returns that state. The
  /// label may be another writer's.
  Task<FinalState> settle(const LoadTransaction& transaction, Backoff& backoff);
  /// Like `settle`, with a back-off of its own, for a caller that does not need the outcome.
  Task<> settle_label(LoadTransaction transaction);

  /// Returns the label's state. While that is COMMITTED the rows are not readable yet, so it keeps polling.
  Task<std::string> published_state(const LoadTransaction& transaction, Backoff& backoff);

  /// The labels with users' rows whose commit has been sent, and whose outcome is not known.
  [[nodiscard]] const std::set<std::string>& labels_in_doubt() const { return labels_in_doubt_; }

 private:
  /// The state that the concurrent loads of one transaction share.
  struct Loading {
    MaybeFailure failure;  ///< The failure to report. Once it is set, no further body is sent.
    size_t unplanned = 0;  ///< The number of loads that the server has not planned yet.
    transport::Signal planned;
  };

  void note_new_label(const std::string& label);
  [[nodiscard]] Failure failure_under_load(const starrocks::LoadReply& reply, std::string_view call,
                                           const LoadTransaction& transaction) const;
  Task<MaybeFailure> load_all(const LoadTransaction& transaction, std::span<Load* const> loads, std::string begun_at);
  Task<> load_table(const LoadTransaction& transaction, Load& load, std::string back_end, Loading& loading);
  Task<MaybeFailure> send_bodies(const LoadTransaction& transaction, Load& load, std::string back_end,
                                 const MaybeFailure& abandoned, const std::function<void()>& on_planned);
  Task<> check_columns(const LoadTransaction& transaction, std::span<Load* const> loads, Loading& loading);
  Task<MaybeFailure> commit(const LoadTransaction& transaction, transport::Instant deadline, Backoff& backoff);
  Task<FinalState> stop(const LoadTransaction& transaction, Backoff& backoff);

  Session& session_;
  starrocks::Client& client_;
  ColumnWatch watch_;
  NumberedLabel last_issued_;
  NumberedLabel last_begun_;
  std::set<std::string> labels_in_doubt_;
};

}  // namespace starsink::sink
