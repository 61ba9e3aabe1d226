#include "sink/buffer/row_log.h"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <thread>

namespace starsink::sink {
namespace {

constexpr size_t kHugePageBytes = size_t{2} << 20;
constexpr size_t kMaxRowBytes = size_t{1} << 30;
constexpr size_t kLargestExtent = 16 << 10;
constexpr size_t kExtentsPerBlock = 8;
constexpr size_t kFewestRowsPerExtent = 8;

size_t rounded_for_entries(size_t size) { return (size + alignof(Entry) - 1) / alignof(Entry) * alignof(Entry); }

/// Allocates uninitialised bytes. If `busy` is set and the size is exactly one huge page, it asks the kernel for a huge
/// page. That saves 511 page faults, and a TLB miss for each row that is sent, but makes the whole block resident at
/// once.
BlockMemory allocate_block(size_t size, bool busy) {
  if (size != kHugePageBytes || !busy)
    return {new char[size], [](char* array) { std::default_delete<char[]>()(array); }};
  // Map twice the size, which must contain an aligned huge page, and unmap the rest.
  void* mapped = mmap(nullptr, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) throw std::bad_alloc();
  const size_t before = (size - reinterpret_cast<uintptr_t>(mapped) % size) % size;
  char* bytes = static_cast<char*>(mapped) + before;
  if (before > 0) munmap(mapped, before);
  munmap(bytes + size, size - before);
  madvise(bytes, size, MADV_HUGEPAGE);  // Only advice: a kernel without huge pages gives small ones.
  return {bytes, [](char* page) { munmap(page, kHugePageBytes); }};
}

}  // namespace

RowLog::RowLog(size_t limit, std::function<void()> on_full_block)
    : limit_(limit),
      block_size_(rounded_for_entries(std::clamp<size_t>(limit / 16, 256, kHugePageBytes))),
      on_full_block_(std::move(on_full_block)) {}

void RowLog::renew(Extent& extent, size_t text_size) {
  const auto room = [this] { return static_cast<size_t>(entries_ - text_); };
  // Give back the unused end of the old range. That frees space only if no other range follows it.
  const bool is_last = extent.block == block_number_ && extent.end == text_;
  if (extent.block == block_number_) extent.written -= static_cast<size_t>(extent.end - extent.next);
  if (is_last) text_ = extent.next;
  extent.end = extent.next;
  if (text_size + sizeof(Entry) > room()) change_block(text_size);
  if (extent.block != block_number_) {
    // The unused end of a table's last extent in a block is wasted, so each extent is a small share of what the table
    // wrote in the previous block.
    const size_t needed = extent.block + 1 == block_number_ ? extent.written : 0;
    extent = {.block = block_number_, .next_size = std::min(needed / kExtentsPerBlock, kLargestExtent)};
  }
  // Near the end of the block, leave the space for the entries of the extents that are still being filled.
  const bool reserves_ahead =
      extent.next_size >= kFewestRowsPerExtent * text_size && room() >= 4 * extent.next_size + sizeof(Entry);
  const size_t size = reserves_ahead ? extent.next_size : text_size;
  extent.next = text_;
  extent.end = text_ += size;
  extent.written += size;
}

void RowLog::change_block(size_t text_size) {
  if (text_size > kMaxRowBytes) {
    throw Error(ErrorKind::kBadData, fmt::format("a row of {} bytes is past the limit of 1 GiB; split it", text_size));
  }
  if (writing_) {
    STARSINK_ASSERT(text_ <= entries_);
    writing_->closed.store(true, std::memory_order_release);
    writing_.reset();
    text_ = entries_ = nullptr;
    ++block_number_;
    on_full_block_();
  }

  auto block = std::make_unique<Block>();
  // A block that would hold only a row or two is cut to size, so that half-empty blocks do not fill the buffer.
  const size_t needed = rounded_for_entries(text_size + 2 * sizeof(Entry));
  block->size = needed > block_size_ / 2 ? needed : block_size_;

  std::unique_lock lock(mutex_);
  room_.wait(lock, [&] { return used_ < limit_ || failed_; });
  if (failed_) {
    lock.unlock();
    throw_failure();
  }
  if (block->size == block_size_ && !pool_.empty()) {
    block->bytes = std::move(pool_.back());
    pool_.pop_back();
  } else {
    while (!pool_.empty() && used_ + block->size + pool_.size() * block_size_ > limit_) pool_.pop_back();
    block->bytes = allocate_block(block->size, used_ > 0);
  }
  used_ += block->size;
  lock.unlock();

  writing_ = BlockRef(block.release(), [this](Block* done) { recycle(done); });
  text_ = writing_->bytes.get();
  entries_ = text_ + writing_->size;
  STARSINK_ASSERT(text_size + sizeof(Entry) <= writing_->size);
  written_ = 0;
  lock.lock();
  unread_.push_back(writing_);
}

void RowLog::recycle(Block* block) {
  const std::unique_ptr<Block> owned(block);
  const std::lock_guard lock(mutex_);
  STARSINK_ASSERT(used_ >= block->size);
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
    STARSINK_ASSERT(read_ <= published);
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
  // The writer holds the gate only for a few stores, and never blocks meanwhile.
  for (Gate open = Gate::kOpen; !gate_.compare_exchange_strong(open, Gate::kClosed); open = Gate::kOpen)
    std::this_thread::yield();
  room_.notify_all();
}

void RowLog::copy_doubt(const Error& error) {
  const std::lock_guard lock(mutex_);
  const Error stored = failure_.value();
  failure_ = error.may_have_committed() ? Error::in_doubt(stored.kind(), stored.what(), std::string(error.label()))
                                        : Error(stored.kind(), stored.what());
}

std::optional<Error> RowLog::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

void RowLog::throw_failure() const {
  reported_ = true;
  throw Error(failure().value());
}

std::optional<Error> RowLog::unreported_failure() const { return reported_ ? std::nullopt : failure(); }

}  // namespace starsink::sink
