#include "sink/row_log.h"

#include <fmt/core.h>

#include <algorithm>

#include "sink/json_scanner.h"

namespace starsink::sink {
namespace {

size_t rounded_for_entries(size_t size) { return (size + alignof(Entry) - 1) / alignof(Entry) * alignof(Entry); }

}  // namespace

RowLog::RowLog(size_t limit, std::function<void()> on_full_block)
    : limit_(limit),
      block_size_(rounded_for_entries(std::clamp<size_t>(limit / 16, 256, size_t{1} << 20))),
      on_full_block_(std::move(on_full_block)) {}

void RowLog::change_block(size_t text_size) {
  if (text_size > kMaxRowBytes) {
    throw Error(ErrorKind::kBadData, fmt::format("a row of {} bytes is past the limit of 1 GiB; split it", text_size));
  }
  if (writing_) {
    writing_->closed.store(true, std::memory_order_release);
    writing_.reset();
    text_ = entries_ = nullptr;
    on_full_block_();
  }

  auto block = std::make_unique<Block>();
  // A block that would hold only a row or two is cut to size, so that half-empty blocks do not fill the buffer.
  const size_t needed = rounded_for_entries(text_size + 2 * sizeof(Entry));
  block->size = needed > block_size_ / 2 ? needed : block_size_;

  std::unique_lock lock(mutex_);
  room_.wait(lock, [&] { return used_ < limit_ || failed_; });
  throw_if_failed();
  if (block->size == block_size_ && !pool_.empty()) {
    block->bytes = std::move(pool_.back());
    pool_.pop_back();
  } else {
    while (!pool_.empty() && used_ + block->size + pool_.size() * block_size_ > limit_) pool_.pop_back();
    block->bytes = std::make_unique_for_overwrite<char[]>(block->size + kJsonPadding);
  }
  used_ += block->size;
  lock.unlock();

  writing_ = BlockRef(block.release(), [this](Block* done) { recycle(done); });
  text_ = writing_->bytes.get();
  entries_ = text_ + writing_->size;
  written_ = 0;
  lock.lock();
  unread_.push_back(writing_);
}

void RowLog::recycle(Block* block) {
  const std::unique_ptr<Block> owned(block);
  const std::lock_guard lock(mutex_);
  used_ -= block->size;
  if (block->size == block_size_) pool_.push_back(std::move(block->bytes));
  room_.notify_one();
}

std::vector<RowLog::Unread> RowLog::read() {
  std::vector<Unread> runs;
  const std::lock_guard lock(mutex_);
  while (!unread_.empty()) {
    const bool closed = unread_.front()->closed.load(std::memory_order_acquire);
    const size_t published = unread_.front()->published.load(std::memory_order_acquire);
    runs.push_back({unread_.front(), read_, published});
    read_ = closed ? 0 : published;
    if (!closed) break;
    unread_.pop_front();
  }
  return runs;
}

void RowLog::fail(const Error& error, bool known) {
  const std::lock_guard lock(mutex_);
  if (failed_) return;
  failure_ = error;
  reported_ = known;
  failed_.store(true, std::memory_order_release);
  room_.notify_all();
}

void RowLog::throw_failure() const {
  reported_ = true;
  throw Error(failure_.value());
}

std::optional<Error> RowLog::unreported_failure() const { return failed() && !reported_ ? failure_ : std::nullopt; }

}  // namespace starsink::sink
