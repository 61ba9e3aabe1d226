#include "sink/rows/table_budget.h"

#include <algorithm>

#include "base/assertion.h"

namespace starsink::sink {

using transport::Duration;
using transport::Task;

namespace {

constexpr Duration kFirstHold = std::chrono::minutes(5);
constexpr Duration kLongestHold = std::chrono::hours(24);

}  // namespace

TableCapacity TableBudget::capacity() const {
  const std::lock_guard lock(mutex_);
  return capacity_;
}

void TableBudget::set_capacity(TableCapacity capacity) {
  const std::lock_guard lock(mutex_);
  capacity_ = std::move(capacity);
}

size_t TableBudget::limit(transport::Instant now) const {
  const std::lock_guard lock(mutex_);
  return limit_locked(now);
}

size_t TableBudget::limit_locked(transport::Instant now) const {
  return now < lowered_at_ + hold_ ? std::min(capacity_.max_open, lowered_) : capacity_.max_open;
}

bool TableBudget::lower(size_t tables, transport::Instant begun, transport::Instant now) {
  const std::lock_guard lock(mutex_);
  if (begun < lowered_at_) return true;
  const size_t before = limit_locked(now);
  // One stall may have any cause, so it only halves the limit. A second one soon after shows that the tables open at
  // that moment, in all subtasks, were too many, so the limit drops to at most half their number.
  const bool recurs = now < lowered_at_ + 2 * hold_;
  lowered_ = std::max<size_t>(1, (recurs ? std::min(before, tables + open_) : before) / 2);
  // The full capacity is tried again after `hold_`, which grows each time that such a try stalls.
  if (!recurs) hold_ = kFirstHold;
  if (recurs && now >= lowered_at_ + hold_) hold_ = std::min(4 * hold_, kLongestHold);
  lowered_at_ = now;
  return lowered_ < before;
}

OpenTables::~OpenTables() {
  const std::lock_guard lock(budget_.mutex_);
  STARSINK_ASSERT(budget_.open_ >= held_);
  budget_.open_ -= held_;
  budget_.waiting_.remove(this);
}

Task<> OpenTables::acquire(transport::Io& io, size_t tables) {
  {
    const std::lock_guard lock(budget_.mutex_);
    budget_.waiting_.push_back(this);
  }
  while (!try_acquire(tables, io.now())) co_await transport::sleep(io, kGatePause);
}

bool OpenTables::try_acquire(size_t tables, transport::Instant now) {
  const std::lock_guard lock(budget_.mutex_);
  if (budget_.waiting_.front() != this || (budget_.open_ > 0 && budget_.open_ + tables > budget_.limit_locked(now)))
    return false;
  budget_.waiting_.pop_front();
  budget_.open_ += held_ = tables;
  return true;
}

}  // namespace starsink::sink
