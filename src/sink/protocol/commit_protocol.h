#pragma once

#include <functional>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "sink/protocol/backoff.h"
#include "sink/protocol/column_watch.h"
#include "sink/protocol/labels.h"
#include "sink/protocol/load.h"
#include "sink/protocol/session.h"

namespace starsink::sink {

using starrocks::Transaction;

/// Exactly-once's part in an attempt.
class Fence {
 public:
  virtual ~Fence() = default;
  /// Asked once the transaction has begun. A failure ends the attempt.
  virtual Task<Outcome> check() = 0;
  /// Asked when the server has forgotten a settled label: did it commit?
  virtual Task<bool> finds_committed() = 0;
};

/// The commit protocol, for multi-table and per-table transactions alike: the one owner of a transaction's state.
/// It sees the world only through Io, so a seed can replay any failure.
class CommitProtocol {
 public:
  explicit CommitProtocol(Session& session) : session_(session), client_(session.client), watch_(session) {}

  /// One try, under a label that has never been used. No failure means that the rows are visible. After a failure they
  /// are not stored and never will be. If neither can be learned in time, it throws.
  Task<Outcome> attempt(Transaction transaction, std::span<Load* const> loads, Duration timeout, Fence* fence,
                        Backoff& backoff);

  /// Has the server judge one table's rows without storing them.
  Task<Outcome> rehearse(Transaction transaction, Load& load, Backoff& backoff);

  enum class Fate { kVisible, kNotCommitted, kForgotten };
  /// Makes sure that a label, ours or another writer's, can no longer change, and says how it ended.
  Task<Fate> settle(const Transaction& transaction, Backoff& backoff);
  /// Like `settle`, with a back-off of its own, for a caller that does not need the outcome.
  Task<> settle_label(Transaction transaction);

  /// The labels with users' rows whose commit has been sent, and whose outcome is not known.
  [[nodiscard]] const std::set<std::string>& labels_in_doubt() const { return labels_in_doubt_; }

 private:
  /// The loads of one transaction, under way side by side.
  struct Loading {
    Outcome failure;       ///< The one to act on. Once there is one, no further body is sent.
    size_t unplanned = 0;  ///< Tables whose load the server has yet to plan.
    transport::Signal planned;
  };

  void note_new_label(const std::string& label);
  [[nodiscard]] Failure failure_under_load(const starrocks::Reply& reply, std::string_view call,
                                           const Transaction& transaction) const;
  Task<Outcome> load_all(const Transaction& transaction, std::span<Load* const> loads, std::string begun_at);
  Task<> load_table(const Transaction& transaction, Load& load, std::string back_end, Loading& loading);
  Task<Outcome> send_bodies(const Transaction& transaction, Load& load, std::string back_end, const Outcome& abandoned,
                            const std::function<void()>& on_planned);
  Task<> check_columns(const Transaction& transaction, std::span<Load* const> loads, Loading& loading);
  Task<Outcome> commit(const Transaction& transaction, transport::Instant deadline, Backoff& backoff);
  Task<bool> stop(const Transaction& transaction, Backoff& backoff);
  Task<std::string> published_state(const Transaction& transaction, Backoff& backoff);

  Session& session_;
  starrocks::Client& client_;
  ColumnWatch watch_;
  NumberedLabel last_label_;
  std::set<std::string> labels_in_doubt_;
};

}  // namespace starsink::sink
