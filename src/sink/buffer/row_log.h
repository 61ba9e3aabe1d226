#pragma once

#include <atomic>
#include <bit>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <string_view>
#include <vector>

#include "base/assertion.h"
#include "base/plain_text.h"
#include "sink/rows/extent.h"
#include "sink/rows/key.h"
#include "starsink/error.h"

namespace starsink::sink {

using BlockMemory = std::unique_ptr<char[], void (*)(char*)>;

/// When the reader first saw a row, for `Stats::oldest_row_age`.
using SeenAt = std::chrono::steady_clock::time_point;
/// Stands for no row. It is later than any time, so that the oldest of several rows is their minimum.
inline constexpr SeenAt kNoRow = SeenAt::max();

enum class EntryKind : uint8_t {
  // Rows. Their text is a JSON object and a newline.
  kUpsert,
  kUpdate,
  kRemove,
  // Other parts of a source transaction.
  kTruncate,
  kUnread,  ///< Text: the input that `Writer::reject` was given.
  kReject,  ///< Text: the reason.
  kEnd,     ///< key.low, text and place: the Position. Attached: a Completion that the reader deletes, or null.
  kAbort,
  // Outside transactions.
  kAlter,      ///< Attached: a SchemaChange.
  kLayout,     ///< Attached: the RowLayout with the next number.
  kPartition,  ///< Text: the name of the partition with the next number.
};

/// The index record of one row or event. It locates its text by a relative offset, so both can move to a spill file.
struct Entry {
  Key key;
  uint64_t place = 0;
  int32_t text_distance = 0;
  uint32_t text_size = 0;
  uint32_t layout = 0;
  uint32_t partition : 24 = 0;
  EntryKind kind : 4 = EntryKind::kUpsert;
  bool txn_end : 1 = false;
  bool has_position : 1 = false;
  bool moved : 1 = false;    ///< Marks both halves of a key change: the delete of the old key, and the update after it.
  bool per_row : 1 = false;  ///< With txn_end: this ends an independent record, not a source transaction.

  [[nodiscard]] std::string_view text() const {
    return {reinterpret_cast<const char*>(this) + text_distance, text_size};
  }

  void attach(const void* object) { key.high = std::bit_cast<uintptr_t>(object); }
  template <typename T>
  [[nodiscard]] T* attached() const {
    return std::bit_cast<T*>(static_cast<uintptr_t>(key.high));
  }
};

/// A block is filled with texts from the front and with entries from the back.
struct Block {
  BlockMemory bytes{nullptr, nullptr};
  size_t size = 0;
  std::atomic<size_t> published{0};  ///< The number of entries that may be read.
  std::atomic<bool> closed{false};

  [[nodiscard]] const Entry& entry(size_t index) const {
    return *(reinterpret_cast<const Entry*>(bytes.get() + size) - 1 - index);
  }
};

using BlockRef = std::shared_ptr<Block>;

/// The buffer between a writer's thread and its committer's thread: a queue of pooled blocks. The writer takes a lock
/// only to change blocks. The reader can see each entry as soon as it is published, even if the writer never calls
/// again. A block counts against the limit until its last reference is released, which must happen before the log is
/// destroyed.
class RowLog {
 public:
  /// `on_full_block` tells the reader that there is a block's worth to read.
  RowLog(size_t limit, std::function<void()> on_full_block);

  // For the writer.

  /// Returns space for a text. Blocks while the log is full.
  [[gnu::always_inline]] char* reserve(Extent& extent, size_t text_size) {
    const bool fits = extent.block == block_number_ && text_size <= static_cast<size_t>(extent.end - extent.next);
    if (!fits || sizeof(Entry) > static_cast<size_t>(entries_ - text_)) renew(extent, text_size);
    return extent.next;
  }
  /// Publishes an entry whose text is at the start of the space that was last reserved in `extent`.
  [[gnu::always_inline]] void publish(Extent& extent, const Entry& entry, size_t text_size) {
    char* const place = entries_ -= sizeof(Entry);
    STARSINK_DEBUG_ASSERT(extent.block == block_number_ && extent.next + text_size <= extent.end && text_ <= place);
    // Copying the entry whole would stall the processor, because its small fields have only just been written.
    static_assert(sizeof(Entry) == 40, "a new field must be copied here too");
    new (place) Entry{.key = entry.key,
                      .place = entry.place,
                      .text_distance = static_cast<int32_t>(extent.next - place),
                      .text_size = static_cast<uint32_t>(text_size),
                      .layout = entry.layout,
                      .partition = entry.partition,
                      .kind = entry.kind,
                      .txn_end = entry.txn_end,
                      .has_position = entry.has_position,
                      .moved = entry.moved,
                      .per_row = entry.per_row};
    extent.next += text_size;
    writing_->published.store(++written_, std::memory_order_release);
  }
  /// Appends an entry that is not a row.
  [[gnu::always_inline]] void append(const Entry& entry, std::string_view text = {}) {
    put_bytes(reserve(text.size()), text);
    publish(entry, text.size());
  }
  char* reserve(size_t text_size) { return reserve(events_, text_size); }
  [[gnu::always_inline]] void publish(const Entry& entry, size_t text_size) { publish(events_, entry, text_size); }
  /// Like `publish`, for an entry that the reader must not miss. Once the log has failed, it publishes nothing and
  /// returns false. Otherwise any `read` that follows `fail` is sure to find the entry.
  [[nodiscard]] bool publish_unless_failed(const Entry& entry, size_t text_size) {
    Gate expected = Gate::kOpen;
    if (!gate_.compare_exchange_strong(expected, Gate::kPublishing, std::memory_order_acquire)) return false;
    publish(entry, text_size);
    gate_.store(Gate::kOpen, std::memory_order_release);
    return true;
  }

  // For the reader.

  struct Unread {
    BlockRef block;
    size_t from = 0;
    size_t to = 0;
  };
  /// Returns the entries that have been published since the last call, in order.
  std::vector<Unread> read();
  void set_oldest_row(SeenAt seen) { oldest_row_.store(seen, std::memory_order_relaxed); }

  // For any thread.

  /// Makes `throw_if_failed` and any wait for space throw `error`, unless the log has already failed. `known` says that
  /// the program is aware of the failure, so `unreported_failure` does not return it.
  void fail(const Error& error, bool known = false);
  /// Gives the stored failure the `may_have_committed` and `label` of `error`. A thread that stops the subtask cannot
  /// know these, so the reader supplies them when it ends.
  void copy_doubt(const Error& error);
  [[nodiscard]] bool failed() const { return failed_.load(std::memory_order_acquire); }
  void throw_if_failed() const {
    if (failed()) throw_failure();
  }
  [[nodiscard]] std::optional<Error> failure() const;
  /// Returns the failure, unless a call has already thrown it.
  [[nodiscard]] std::optional<Error> unreported_failure() const;
  [[nodiscard]] size_t used() const { return used_.load(std::memory_order_relaxed); }
  /// Of the rows that have been read and are not stored.
  [[nodiscard]] SeenAt oldest_row() const { return oldest_row_.load(std::memory_order_relaxed); }
  [[nodiscard]] size_t limit() const { return limit_; }

 private:
  enum class Gate : uint8_t { kOpen, kPublishing, kClosed };

  /// Gives the extent a new range that fits a text and its entry, in a new block if need be.
  void renew(Extent& extent, size_t text_size);
  void change_block(size_t text_size);
  void recycle(Block* block);
  [[noreturn]] void throw_failure() const;

  const size_t limit_;
  const size_t block_size_;
  const std::function<void()> on_full_block_;

  mutable std::mutex mutex_;
  std::condition_variable room_;
  std::vector<BlockMemory> pool_;  // Guarded by mutex_.
  std::atomic<size_t> used_{0};    // Changed under mutex_.
  std::optional<Error> failure_;   // Guarded by mutex_, and set before failed_.
  std::atomic<bool> failed_{false};
  mutable std::atomic<bool> reported_{false};
  std::deque<BlockRef> unread_;  // Guarded by mutex_.
  size_t read_ = 0;              // How many entries of the first block in unread_ have been read.
  std::atomic<SeenAt> oldest_row_{kNoRow};

  alignas(64) BlockRef writing_;
  char* text_ = nullptr;     // The start of the free space in `writing_`.
  char* entries_ = nullptr;  // Its end.
  size_t written_ = 0;
  uint64_t block_number_ = 1;
  Extent events_;
  std::atomic<Gate> gate_{Gate::kOpen};  // Orders `publish_unless_failed` against `fail`.
};

}  // namespace starsink::sink
