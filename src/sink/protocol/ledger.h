#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sink/protocol/progress_store.h"

namespace starsink::sink {

/// Exactly-once for one subtask: its claims on partitions, and commits that only their owner can make. The steps and
/// their reasons are in docs/guarantees.md. One call at a time.
class Ledger {
 public:
  using Partitions = ProgressStore::Partitions;
  using StillAssigned = std::function<bool(const std::string&)>;
  /// By partition, the progress to store; without a value, to delete.
  using Changes = std::map<std::string, std::optional<Progress>>;

  struct Holding {
    uint64_t epoch = 0;
    Progress stored;
    StillAssigned still_assigned;
    bool given_up = false;
  };

  Ledger(Session& session, CommitProtocol& protocol, TableAdmin& admin);

  Task<> claim(Partitions partitions, StillAssigned still_assigned);
  void release(const std::string& partition) { held_.erase(partition); }
  /// Null unless the partition has been claimed.
  [[nodiscard]] const Holding* holding(const std::string& partition) const;

  /// CommitProtocol::attempt, with the changes in the same transaction. After a failure, look at the holdings again: a
  /// partition may have been given up, or its stored position may have moved.
  Task<Outcome> attempt(std::vector<Load*> loads, Changes changes, Duration timeout, Backoff& backoff);
  /// The label of the last attempt.
  [[nodiscard]] const std::string& label() const { return label_; }

  /// Throws kTakenOver if another process has taken the job, so that an idle one notices too.
  Task<> watch();
  /// Turns the stored partitions that are not listed into tombstones, and removes those that have expired.
  Task<> retire_unlisted(std::function<bool(const std::string&)> listed);
  /// Removes all that is stored for the partitions.
  Task<> forget(Partitions partitions);
  /// This writer's last act.
  Task<> close();

 private:
  class OwnerFence;
  /// From a partition and its stored progress, the progress to store.
  using Amendment = std::function<std::optional<Progress>(const std::string&, const Progress&)>;
  /// By partition that is no longer ours: its owner's epoch, or nullopt if its claims have been removed.
  using Losses = std::map<std::string, std::optional<uint64_t>>;

  Task<> open_store();
  Task<> take(Partitions partitions, Backoff& backoff);
  Task<ProgressStore::Claims> bid(const Partitions& partitions, Backoff& backoff);
  Task<> settle_rivals(const Partitions& partitions, const ProgressStore::Claims& claims);
  [[nodiscard]] Losses losses(const Partitions& partitions, const ProgressStore::Claims& claims) const;
  Partitions worth_claiming_again(const Losses& lost);
  Task<> take_new_id(Backoff& backoff);
  Task<> store(Partitions partitions, Amendment change);
  Task<> borrow(Partitions partitions, Amendment change);
  [[nodiscard]] Claim own_claim(const std::string& partition) const;

  Session& session_;
  CommitProtocol& protocol_;
  TableAdmin& admin_;
  std::optional<ProgressStore> store_;
  bool store_exists_ = false;
  std::map<std::string, Holding> held_;
  /// Of the claims that we deleted, so that a delete that lands late cannot hit a new one.
  std::map<std::string, uint64_t> deleted_epochs_;
  std::string writer_;
  uint64_t last_label_ = 0;
  uint64_t last_committed_ = 0;
  std::string label_;
};

}  // namespace starsink::sink
