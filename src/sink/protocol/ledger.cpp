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
  Task<Outcome> check() override {
    if (partitions_.empty()) co_return Outcome();
    const auto claims = co_await ledger_.store_->claims(partitions_);
    lost = ledger_.losses(partitions_, claims);
    if (lost.empty()) co_return Outcome();
    co_return contested(lost.begin()->first);
  }

  Task<bool> finds_committed() override {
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

const Ledger::Holding* Ledger::holding(const std::string& partition) const {
  const auto found = held_.find(partition);
  return found == held_.end() ? nullptr : &found->second;
}

Claim Ledger::own_claim(const std::string& partition) const {
  return {held_.at(partition).epoch, writer_, session_.context.config.label_prefix, kAttemptWindow};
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
  for (const auto& partition : partitions) held_[partition] = {.still_assigned = still_assigned};
  if (partitions.empty() || !store_exists_) co_return;
  if (session_.context.config.dry_run) {
    auto stored = co_await store_->progress(partitions);
    for (const auto& partition : partitions) held_[partition].stored = stored[partition];
    co_return;
  }

  Backoff backoff(session_);
  co_await take(partitions, backoff);
  const Amendment revive = [&](const std::string& partition, const Progress& stored) {
    session_.context.log(LogLevel::kInfo,
                         fmt::format("partition {} is back, and resumes from its tombstone", printable(partition)));
    return Progress{stored.position, std::nullopt, stored.leads};
  };
  std::erase_if(partitions, [&](const std::string& partition) { return !held_.at(partition).stored.retired_at; });
  co_await store(partitions, revive);
}

/// Repeats the claims until this writer owns each partition or has given it up. Throws kTakenOver if it must stop.
Task<> Ledger::take(Partitions partitions, Backoff& backoff) {
  while (!partitions.empty()) {
    const auto claims = co_await bid(partitions, backoff);
    const Losses lost = losses(partitions, claims);
    std::erase_if(partitions, [&](const std::string& partition) { return lost.contains(partition); });

    if (!partitions.empty()) {
      co_await settle_rivals(partitions, claims);
      auto stored = co_await store_->progress(partitions);
      std::string settled_claims;
      for (const auto& partition : partitions) {
        held_.at(partition).stored = stored[partition];
        for (const Claim& claim : claims.at(partition)) {
          if (claim < own_claim(partition)) settled_claims += store_->claim_row(partition, claim, true);
        }
      }
      // This only cleans up. If the delete fails, the next owner settles those claims again.
      if (!settled_claims.empty()) co_await store_->put(ProgressStore::kClaims, settled_claims);
    }

    partitions = worth_claiming_again(lost);
    if (!partitions.empty()) co_await backoff.after(contested(partitions.front()));
  }
}

/// Inserts a claim with the next epoch for each partition. Returns all the partitions' claims as soon as each partition
/// shows this writer's claim or a higher one.
Task<ProgressStore::Claims> Ledger::bid(const Partitions& partitions, Backoff& backoff) {
  auto claims = co_await store_->claims(partitions);
  std::string rows;
  for (const auto& partition : partitions) {
    const auto deleted = deleted_epochs_.extract(partition);
    uint64_t& epoch = held_.at(partition).epoch;
    epoch = std::max({epoch, deleted ? deleted.mapped() : 0,
                      claims[partition].empty() ? 0 : claims[partition].back().epoch}) +
            1;
    rows += store_->claim_row(partition, own_claim(partition), false);
  }
  while (true) {
    const Outcome failure = co_await store_->put(ProgressStore::kClaims, rows);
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
Task<> Ledger::settle_rivals(const Partitions& partitions, const ProgressStore::Claims& claims) {
  std::map<std::string, Claim> rivals;
  for (const auto& partition : partitions) {
    for (const Claim& claim : claims.at(partition)) {
      if (claim.writer != writer_) rivals.emplace(claim.writer, claim);
    }
  }
  for (const auto& [writer, claim] : rivals) {
    // The last committed label is included, in case that transaction's tables become visible one by one.
    const uint64_t first = co_await store_->last_label(writer);
    transport::TaskGroup labels;
    for (uint64_t number = first; number <= first + claim.attempt_window; ++number) {
      const Transaction transaction{store_->database(), NumberedLabel{writer, number}.text(claim.label_prefix)};
      labels.spawn(protocol_.settle_label(transaction));
    }
    co_await labels.join();
  }
}

// Losing.

Ledger::Losses Ledger::losses(const Partitions& partitions, const ProgressStore::Claims& claims) const {
  Losses lost;
  for (const auto& partition : partitions) {
    const auto bids = claims.find(partition);
    if (bids == claims.end() || bids->second.empty() || bids->second.back() < own_claim(partition)) {
      lost[partition] = std::nullopt;
    } else if (bids->second.back() != own_claim(partition)) {
      lost[partition] = bids->second.back().epoch;
    }
  }
  return lost;
}

Ledger::Partitions Ledger::worth_claiming_again(const Losses& lost) {
  Partitions again;
  for (const auto& [partition, owners_epoch] : lost) {
    Holding& held = held_.at(partition);
    // A dead writer's claim can arrive late, so an equal epoch does not prove that a live writer has taken over.
    if (held.still_assigned ? owners_epoch && held.still_assigned(partition) : owners_epoch == held.epoch) {
      again.push_back(partition);
    } else if (held.still_assigned && owners_epoch) {
      held.given_up = true;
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
  for (const auto& [partition, held] : held_) {
    if (!held.still_assigned) watched.push_back(partition);
  }
  if (watched.empty() || session_.context.config.dry_run) co_return;
  const auto claims = co_await store_->claims(watched);
  Backoff backoff(session_);
  co_await take(worth_claiming_again(losses(watched, claims)), backoff);
}

// Committing.

Task<Outcome> Ledger::attempt(std::vector<Load*> loads, Changes changes, Duration timeout, Backoff& backoff) {
  co_await open_store();
  label_ = NumberedLabel{writer_, ++last_label_}.text(session_.context.config.label_prefix);
  // A successor settles only the labels within this window.
  STARSINK_ASSERT(last_label_ - last_committed_ <= kAttemptWindow);
  Partitions partitions;
  std::string rows;
  for (const auto& [partition, progress] : changes) {
    const Holding* owned = holding(partition);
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
  const Transaction transaction{store_->database(), label_};
  const Outcome failure = co_await protocol_.attempt(transaction, loads, timeout, &fence, backoff);
  if (!failure) {
    last_committed_ = last_label_;
    for (const auto& [partition, progress] : changes) held_.at(partition).stored = progress.value_or(Progress());
    co_return failure;
  }
  if (failure->cause == Cause::kPermanent) co_return failure;
  co_await take(worth_claiming_again(fence.lost), backoff);
  if (last_label_ - last_committed_ >= kAttemptWindow) co_await take_new_id(backoff);
  co_return failure;
}

Task<> Ledger::take_new_id(Backoff& backoff) {
  Partitions partitions;
  for (const auto& [partition, held] : held_) {
    if (!held.given_up) partitions.push_back(partition);
  }
  // Check ownership first, or the claims under the new id would take partitions back from a rightful successor.
  if (!partitions.empty()) {
    const auto claims = co_await store_->claims(partitions);
    worth_claiming_again(losses(partitions, claims));
    std::erase_if(partitions, [&](const std::string& partition) { return held_.at(partition).given_up; });
  }
  co_await close();
  writer_ = session_.random_id();
  last_label_ = last_committed_ = 0;
  co_await take(partitions, backoff);
}

Task<> Ledger::close() {
  if (last_committed_ > 0) co_await store_->put(ProgressStore::kWriters, store_->writer_row(writer_, std::nullopt));
}

// Tombstones.

/// Commits a change to the stored progress of partitions that this writer owns.
Task<> Ledger::store(Partitions partitions, Amendment change) {
  for (Backoff backoff(session_);;) {
    Changes changes;
    for (const auto& partition : partitions) {
      if (!held_.at(partition).given_up) changes[partition] = change(partition, held_.at(partition).stored);
    }
    if (changes.empty()) co_return;
    const std::vector<Load*> no_rows;
    const Outcome failure = co_await attempt(no_rows, changes, session_.context.config.transaction_timeout, backoff);
    if (!failure) co_return;
    co_await backoff.after(*failure);
  }
}

/// Like `store`, but claims the partitions only for that commit. A partition that another writer claims in the meantime
/// is left to that writer.
Task<> Ledger::borrow(Partitions partitions, Amendment change) {
  Partitions borrowed;
  for (const auto& partition : partitions) {
    const Holding brief{.still_assigned = [](const std::string&) { return false; }};
    if (held_.emplace(partition, brief).second) borrowed.push_back(partition);
  }
  Backoff backoff(session_);
  co_await take(borrowed, backoff);
  co_await store(partitions, change);

  std::string spent_claims;
  for (const auto& partition : borrowed) {
    const Holding& held = held_.at(partition);
    if (!held.given_up && !held.stored.position && !held.stored.retired_at) {
      spent_claims += store_->claim_row(partition, own_claim(partition), true);
      deleted_epochs_[partition] = held.epoch;
    }
    held_.erase(partition);
  }
  while (!spent_claims.empty()) {
    const Outcome failure = co_await store_->put(ProgressStore::kClaims, spent_claims);
    if (!failure) break;
    co_await backoff.after(*failure);
  }
}

Task<> Ledger::retire_unlisted(std::function<bool(const std::string&)> listed) {
  if (session_.context.config.dry_run) co_return;
  co_await open_store();
  listed = guard_callback("the callback of Writer::retire_unlisted", std::move(listed));
  const auto now = std::chrono::floor<std::chrono::seconds>(session_.io.wall_time());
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
  const Amendment retire = [&](const std::string& partition, const Progress& stored) {
    const auto since = stored.retired_at.value_or(now);
    removed[partition] = has_expired(since) || (!stored.position && stored.leads.empty());
    return removed[partition] ? std::nullopt : std::optional(Progress{stored.position, since, stored.leads});
  };
  co_await borrow(due, retire);
  for (const auto& [partition, gone] : removed) {
    session_.context.log(LogLevel::kInfo,
                         fmt::format("the source no longer lists partition {}; {}", printable(partition),
                                     gone ? "its tombstone has expired, and is removed"
                                          : "it is retired, and keeps its position as a tombstone"));
  }
}

Task<> Ledger::forget(Partitions partitions) {
  co_await open_store();
  const Amendment remove = [](const std::string&, const Progress&) { return std::nullopt; };
  co_await borrow(std::move(partitions), remove);
}

}  // namespace starsink::sink
