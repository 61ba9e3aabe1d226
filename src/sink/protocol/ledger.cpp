#include "sink/protocol/ledger.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/assertion.h"
#include "base/exceptions.h"
#include "base/text.h"

namespace starsink::sink {
namespace {

/// After this many failed attempts in a row, a writer takes a new id. That bounds the labels that a successor must
/// settle.
constexpr uint64_t kAttemptWindow = 8;

Failure contested(const std::string& partition) {
  return {Cause::kServer, fmt::format("another writer has claimed partition {}", printable(partition))};
}

}  // namespace

class Ledger::OwnerFence final : public Fence {
 public:
  OwnerFence(Ledger& ledger, Partitions partitions) : ledger_(ledger), partitions_(std::move(partitions)) {}

  // A transaction that passes this check began before any later claim was visible. The writer that makes such a claim
  // therefore finds this transaction's label, and settles it.
  Task<MaybeFailure> check() override {
    if (partitions_.empty()) co_return MaybeFailure();
    const auto claims = co_await ledger_.store_->claims(partitions_);
    lost = ledger_.losses(partitions_, claims);
    if (lost.empty()) co_return MaybeFailure();
    co_return contested(lost.begin()->first);
  }

  Task<bool> finds_committed(bool /*unlikely*/) override {
    const uint64_t stored = co_await ledger_.store_->last_label(ledger_.writer_);
    co_return stored == ledger_.last_label_;
  }

  Losses lost;

 private:
  Ledger& ledger_;
  Partitions partitions_;
};

Ledger::Ledger(Session& session, CommitProtocol& protocol, TableAdmin& admin)
    : session_(session), protocol_(protocol), admin_(admin), writer_(session.random_id()) {}

const Ledger::ClaimedPartition* Ledger::claimed(const std::string& partition) const {
  const auto found = claimed_.find(partition);
  return found == claimed_.end() ? nullptr : &found->second;
}

Claim Ledger::own_claim(const std::string& partition) const {
  return {claimed_.at(partition).epoch, writer_, session_.context.config.label_prefix, kAttemptWindow};
}

Task<> Ledger::open_store() {
  if (store_) co_return;
  ProgressStore store(session_, session_.context.database());
  store_exists_ = co_await store.create_tables(admin_);
  store_.emplace(std::move(store));
}

// Claiming.

Task<> Ledger::claim(Partitions partitions, StillAssigned still_assigned) {
  co_await open_store();
  still_assigned = guard_callback("the still_assigned callback", std::move(still_assigned));
  for (const auto& partition : partitions) claimed_[partition] = {.still_assigned = still_assigned};
  if (partitions.empty() || !store_exists_) co_return;
  if (session_.context.config.dry_run) {
    auto stored = co_await store_->progress(partitions);
    for (const auto& partition : partitions) claimed_[partition].stored = stored[partition];
    co_return;
  }

  Backoff backoff(session_);
  co_await acquire(partitions, backoff);
  const ProgressUpdate revive = [&](const std::string& partition, const Progress& stored) {
    session_.context.log(LogLevel::kInfo,
                         fmt::format("partition {} is back, and resumes from its tombstone", printable(partition)));
    return Progress{stored.position, std::nullopt, stored.partial_commits};
  };
  std::erase_if(partitions, [&](const std::string& partition) { return !claimed_.at(partition).stored.retired_at; });
  co_await store(partitions, revive);
}

/// Repeats the claims until this writer owns each partition or has given it up. Throws kTakenOver if it must stop.
Task<> Ledger::acquire(Partitions partitions, Backoff& backoff) {
  while (!partitions.empty()) {
    const auto claims = co_await insert_claims(partitions, backoff);
    const Losses lost = losses(partitions, claims);
    std::erase_if(partitions, [&](const std::string& partition) { return lost.contains(partition); });

    if (!partitions.empty()) {
      co_await settle_previous_owners(partitions, claims);
      auto stored = co_await store_->progress(partitions);
      std::string settled_claims;
      for (const auto& partition : partitions) {
        claimed_.at(partition).stored = stored[partition];
        for (const Claim& claim : claims.at(partition)) {
          if (claim < own_claim(partition)) settled_claims += store_->claim_row(partition, claim, true);
        }
      }
      // This only cleans up. If the delete fails, the next owner settles those claims again.
      if (!settled_claims.empty()) co_await store_->put(ProgressStore::kClaims, settled_claims);
    }

    partitions = partitions_to_reclaim(lost);
    if (!partitions.empty()) co_await backoff.after(contested(partitions.front()));
  }
}

/// Inserts a claim with the next epoch for each partition. Returns all the partitions' claims as soon as each partition
/// shows this writer's claim or a higher one.
Task<ProgressStore::Claims> Ledger::insert_claims(const Partitions& partitions, Backoff& backoff) {
  auto claims = co_await store_->claims(partitions);
  std::string rows;
  for (const auto& partition : partitions) {
    const auto deleted = deleted_epochs_.extract(partition);
    uint64_t& epoch = claimed_.at(partition).epoch;
    epoch = std::max({epoch, deleted ? deleted.mapped() : 0,
                      claims[partition].empty() ? 0 : claims[partition].back().epoch}) +
            1;
    rows += store_->claim_row(partition, own_claim(partition), false);
  }
  while (true) {
    const MaybeFailure failure = co_await store_->put(ProgressStore::kClaims, rows);
    if (!failure) break;
    co_await backoff.after(*failure);
  }
  const auto is_decided = [&](const std::string& partition) {
    return !claims[partition].empty() && claims[partition].back() >= own_claim(partition);
  };
  while (true) {
    claims = co_await store_->claims(partitions);
    if (std::ranges::all_of(partitions, is_decided)) co_return claims;
    co_await backoff.poll("a claim to become visible");
  }
}

/// Rolls back, or waits for, every transaction that an earlier owner of the partitions may have open.
Task<> Ledger::settle_previous_owners(const Partitions& partitions, const ProgressStore::Claims& claims) {
  std::map<std::string, Claim> previous_owners;
  for (const auto& partition : partitions) {
    for (const Claim& claim : claims.at(partition)) {
      if (claim.writer != writer_) previous_owners.emplace(claim.writer, claim);
    }
  }
  for (const auto& [writer, claim] : previous_owners) {
    // The last committed label is included, in case that transaction's tables become visible one by one.
    const uint64_t first = co_await store_->last_label(writer);
    transport::TaskGroup labels;
    for (uint64_t number = first; number <= first + claim.attempt_window; ++number) {
      const LoadTransaction transaction{store_->database(), NumberedLabel{writer, number}.text(claim.label_prefix)};
      labels.spawn(protocol_.settle_label(transaction));
    }
    co_await labels.join();
  }
}

// Losing.

Ledger::Losses Ledger::losses(const Partitions& partitions, const ProgressStore::Claims& claims) const {
  Losses lost;
  for (const auto& partition : partitions) {
    const auto partition_claims = claims.find(partition);
    if (partition_claims == claims.end() || partition_claims->second.empty() ||
        partition_claims->second.back() < own_claim(partition)) {
      lost[partition] = std::nullopt;
    } else if (partition_claims->second.back() != own_claim(partition)) {
      lost[partition] = partition_claims->second.back().epoch;
    }
  }
  return lost;
}

Ledger::Partitions Ledger::partitions_to_reclaim(const Losses& lost) {
  Partitions again;
  for (const auto& [partition, owners_epoch] : lost) {
    ClaimedPartition& owned = claimed_.at(partition);
    // A dead writer's claim can arrive late, so an equal epoch does not prove that a live writer has taken over.
    if (owned.still_assigned ? owners_epoch && owned.still_assigned(partition) : owners_epoch == owned.epoch) {
      again.push_back(partition);
    } else if (owned.still_assigned && owners_epoch) {
      owned.given_up = true;
    } else {
      throw Error(
          ErrorKind::kTakenOver,
          fmt::format(
              "partition {} of job '{}' has been {}; this process stops, and what it had not committed is not stored",
              printable(partition), printable(session_.context.config.job_name),
              owners_epoch ? "taken over by another process" : "reset or removed"));
    }
  }
  return again;
}

Task<> Ledger::watch() {
  Partitions watched;
  for (const auto& [partition, owned] : claimed_) {
    if (!owned.still_assigned) watched.push_back(partition);
  }
  if (watched.empty() || session_.context.config.dry_run) co_return;
  const auto claims = co_await store_->claims(watched);
  Backoff backoff(session_);
  co_await acquire(partitions_to_reclaim(losses(watched, claims)), backoff);
}

// Committing.

Task<MaybeFailure> Ledger::attempt(std::vector<Load*> loads, Changes changes, Duration timeout, Backoff& backoff) {
  co_await open_store();
  label_ = NumberedLabel{writer_, ++last_label_}.text(session_.context.config.label_prefix);
  // A successor settles only the labels within this window.
  STARSINK_ASSERT(last_label_ - last_committed_ <= kAttemptWindow);
  Partitions partitions;
  std::string rows;
  for (const auto& [partition, progress] : changes) {
    const ClaimedPartition* owned = claimed(partition);
    STARSINK_ASSERT(owned != nullptr && owned->epoch > 0 && !owned->given_up);
    const std::optional<Position>& stored = owned->stored.position;
    STARSINK_ASSERT(!progress || !stored || (progress->position && progress->position->offset >= stored->offset));
    partitions.push_back(partition);
    rows += store_->progress_row(partition, progress);
  }
  TextLoad progress_load(store_->table_name(ProgressStore::kProgress), rows);
  TextLoad writer_load(store_->table_name(ProgressStore::kWriters), store_->writer_row(writer_, last_label_));
  if (!changes.empty()) loads.push_back(&progress_load);
  loads.push_back(&writer_load);

  OwnerFence fence(*this, partitions);
  const LoadTransaction transaction{store_->database(), label_};
  const MaybeFailure failure = co_await protocol_.attempt(transaction, loads, timeout, &fence, backoff);
  if (!failure) {
    last_committed_ = last_label_;
    for (const auto& [partition, progress] : changes) claimed_.at(partition).stored = progress.value_or(Progress());
    co_return failure;
  }
  if (failure->cause == Cause::kPermanent && !failure->faulty_table) co_return failure;
  co_await acquire(partitions_to_reclaim(fence.lost), backoff);
  if (last_label_ - last_committed_ >= kAttemptWindow) co_await take_new_id(backoff);
  co_return failure;
}

Task<> Ledger::take_new_id(Backoff& backoff) {
  Partitions partitions;
  for (const auto& [partition, owned] : claimed_) {
    if (!owned.given_up) partitions.push_back(partition);
  }
  // Check ownership first, or the claims under the new id would take partitions back from a rightful successor.
  if (!partitions.empty()) {
    const auto claims = co_await store_->claims(partitions);
    partitions_to_reclaim(losses(partitions, claims));
    std::erase_if(partitions, [&](const std::string& partition) { return claimed_.at(partition).given_up; });
  }
  co_await close();
  writer_ = session_.random_id();
  last_label_ = last_committed_ = 0;
  co_await acquire(partitions, backoff);
}

Task<> Ledger::close() {
  if (last_committed_ > 0) co_await store_->put(ProgressStore::kWriters, store_->writer_row(writer_, std::nullopt));
}

// Tombstones.

/// Commits a change to the stored progress of partitions that this writer owns.
Task<> Ledger::store(Partitions partitions, ProgressUpdate change) {
  for (Backoff backoff(session_);;) {
    Changes changes;
    for (const auto& partition : partitions) {
      if (!claimed_.at(partition).given_up) changes[partition] = change(partition, claimed_.at(partition).stored);
    }
    if (changes.empty()) co_return;
    const std::vector<Load*> no_rows;
    const MaybeFailure failure =
        co_await attempt(no_rows, changes, session_.context.config.transaction_timeout, backoff);
    if (!failure) co_return;
    co_await backoff.after(*failure);
  }
}

/// Like `store`, but claims the partitions only for that commit. A partition that another writer claims in the meantime
/// is left to that writer.
Task<> Ledger::store_unowned(Partitions partitions, ProgressUpdate change) {
  Partitions temporary;
  for (const auto& partition : partitions) {
    const ClaimedPartition brief{.still_assigned = [](const std::string&) { return false; }};
    if (claimed_.emplace(partition, brief).second) temporary.push_back(partition);
  }
  Backoff backoff(session_);
  co_await acquire(temporary, backoff);
  co_await store(partitions, change);

  std::string spent_claims;
  for (const auto& partition : temporary) {
    const ClaimedPartition& owned = claimed_.at(partition);
    if (!owned.given_up && !owned.stored.position && !owned.stored.retired_at) {
      spent_claims += store_->claim_row(partition, own_claim(partition), true);
      deleted_epochs_[partition] = owned.epoch;
    }
    claimed_.erase(partition);
  }
  while (!spent_claims.empty()) {
    const MaybeFailure failure = co_await store_->put(ProgressStore::kClaims, spent_claims);
    if (!failure) break;
    co_await backoff.after(*failure);
  }
}

Task<> Ledger::retire_unlisted(std::function<bool(const std::string&)> listed) {
  if (session_.context.config.dry_run) co_return;
  co_await open_store();
  listed = guard_callback("the callback of Writer::retire_unlisted", std::move(listed));
  const std::chrono::sys_seconds now = co_await session_.server_time();
  const auto has_expired = [&](std::chrono::sys_seconds since) {
    return now - since >= session_.context.config.tombstone_retention;
  };
  const Partitions whole_job;
  const auto all = co_await store_->progress(whole_job);
  Partitions due;
  for (const auto& [partition, progress] : all) {
    if (!listed(partition) && (!progress.retired_at || has_expired(*progress.retired_at))) due.push_back(partition);
  }

  std::map<std::string, bool> removed;
  const ProgressUpdate retire = [&](const std::string& partition, const Progress& stored) {
    const auto since = stored.retired_at.value_or(now);
    removed[partition] = has_expired(since) || (!stored.position && stored.partial_commits.empty());
    return removed[partition] ? std::nullopt : std::optional(Progress{stored.position, since, stored.partial_commits});
  };
  co_await store_unowned(due, retire);
  for (const auto& [partition, gone] : removed) {
    session_.context.log(LogLevel::kInfo,
                         fmt::format("the source no longer lists partition {}; {}", printable(partition),
                                     gone ? "its tombstone has expired, and is removed"
                                          : "it is retired, and keeps its position as a tombstone"));
  }
}

Task<> Ledger::forget(Partitions partitions) {
  co_await open_store();
  const ProgressUpdate remove = [](const std::string&, const Progress&) { return std::nullopt; };
  co_await store_unowned(std::move(partitions), remove);
}

}  // namespace starsink::sink
