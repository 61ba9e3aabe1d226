#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sink/protocol/progress_store.h"

namespace starsink::sink {

/// Implements exactly-once for one subtask. It claims source partitions, and commits their positions together with the
/// rows in such a way that only a partition's owner can commit. docs/guarantees.md gives the steps and their reasons.
/// Calls must not overlap.
class Ledger {
 public:
  using Partitions = ProgressStore::Partitions;
  using StillAssigned = std::function<bool(const std::string&)>;
  /// The progress to store for each partition; nullopt deletes the stored progress.
  using Changes = std::map<std::string, std::optional<Progress>>;

  struct ClaimedPartition {
    uint64_t epoch = 0;
    Progress stored;
    StillAssigned still_assigned;
    /// Another writer has taken the partition, and `still_assigned` returned false. Its rows are left out.
    bool given_up = false;
  };

  Ledger(Session& session, CommitProtocol& protocol, TableAdmin& admin);

  /// Takes the partitions over from any other writer, and reads their stored progress.
  Task<> claim(Partitions partitions, StillAssigned still_assigned);
  void release(const std::string& partition) { claimed_.erase(partition); }
  /// Returns null unless this writer has claimed the partition.
  [[nodiscard]] const ClaimedPartition* claimed(const std::string& partition) const;

  /// Runs `CommitProtocol::attempt` with `changes` in the same transaction. After a failure the caller must call
  /// `claimed` again, because a partition may have been given up, or its stored position may have moved.
  Task<MaybeFailure> attempt(std::vector<Load*> loads, Changes changes, Duration timeout, Backoff& backoff);
  /// The label of the last attempt.
  [[nodiscard]] const std::string& label() const { return label_; }

  /// Checks the claims, so that an idle writer also notices a takeover. Throws kTakenOver if another process owns a
  /// partition. Partitions with a `still_assigned` callback are checked only when they commit.
  Task<> watch();
  /// Turns the stored partitions that are not listed into tombstones, and removes those that have expired.
  Task<> retire_unlisted(std::function<bool(const std::string&)> listed);
  /// Deletes the stored state of the partitions.
  Task<> forget(Partitions partitions);
  /// Deletes this writer's row from the writers table. The writer must not commit under the same id afterwards.
  Task<> close();

 private:
  class OwnerFence;
  /// Computes the progress to store from a partition's name and its stored progress.
  using ProgressUpdate = std::function<std::optional<Progress>(const std::string&, const Progress&)>;
  /// For each partition that this writer has lost: the new owner's epoch, or nullopt if the claims were deleted.
  using Losses = std::map<std::string, std::optional<uint64_t>>;

  Task<> open_store();
  Task<> acquire(Partitions partitions, Backoff& backoff);
  Task<ProgressStore::Claims> insert_claims(const Partitions& partitions, Backoff& backoff);
  Task<> settle_previous_owners(const Partitions& partitions, const ProgressStore::Claims& claims);
  [[nodiscard]] Losses losses(const Partitions& partitions, const ProgressStore::Claims& claims) const;
  Partitions partitions_to_reclaim(const Losses& lost);
  Task<> take_new_id(Backoff& backoff);
  Task<> store(Partitions partitions, ProgressUpdate change);
  Task<> store_unowned(Partitions partitions, ProgressUpdate change);
  [[nodiscard]] Claim own_claim(const std::string& partition) const;

  Session& session_;
  CommitProtocol& protocol_;
  TableAdmin& admin_;
  std::optional<ProgressStore> store_;
  bool store_exists_ = false;
  std::map<std::string, ClaimedPartition> claimed_;
  /// The epochs of this writer's deleted claims. A new claim gets a higher one, so a late delete cannot remove it.
  std::map<std::string, uint64_t> deleted_epochs_;
  std::string writer_;
  uint64_t last_label_ = 0;
  uint64_t last_committed_ = 0;
  std::string label_;
};

}  // namespace starsink::sink
