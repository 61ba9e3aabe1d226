#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/mapping/known_row.h"
#include "pipeline/state/subtask.h"

namespace starsink::pipeline {

/// The source rows that have one key of a target. There can be several until the source transaction ends.
struct KeySlot {
  /// A row that has left the key; see KnownRow.
  struct Departure {
    uint64_t owner = 0;
    uint64_t birth = 0;
  };

  std::string id;
  std::vector<KnownRow> rows;  ///< Those that are known to have the key. The last is the one that was written.
  bool complete = false;       ///< No other row has the key. If false, the row that had it before may still have it.
  std::optional<KnownRow> former;  ///< That row, if this run wrote it.
  std::vector<Departure> past;     ///< The last of those, if the key is not the source's. They show what is a repeat.
  bool is_current = false;         ///< The key has been written in this scope.
  uint64_t opened_at = 0;          ///< When that first happened.

  /// Whether rows with different keys in the source have this key.
  [[nodiscard]] bool has_rivals() const;
  void note_departure(Departure departure);
};

/// A source that inserts one key over and over has no key of its own, and only its last rows matter.
inline constexpr size_t kMostRowsInSlot = 16;

/// Tells one partition which rows have a key: from its own writes, which it keeps in bounded memory, or from the table.
/// A scope is one source transaction, which a stream without markers commits in several parts.
class KeySlots {
 public:
  explicit KeySlots(Subtask& subtask) : subtask_(subtask) {}

  /// Call before each write, and `end_transaction` after the last.
  void touch() {
    if (started_at_ == 0) started_at_ = ++subtask_.keys.clock;
  }
  [[nodiscard]] bool in_transaction() const { return started_at_ != 0; }
  void end_transaction();
  void end_scope();
  /// Identifies the open scope.
  uint64_t scope() {
    if (!map_) open_scope();
    return scope_;
  }
  /// Says that the rows of the open transaction will not be stored.
  void distrust();

  /// Whether the scope has recorded a row of the target. If so, it must record all later ones.
  [[nodiscard]] bool follows(const Target& target) const {
    for (const auto& followed : followed_) {
      if (followed.get() == &target) return true;
    }
    return false;
  }
  /// Says that a row is written to the target without being recorded.
  void skip(Target& target) const { target.keys.unrecorded_at = subtask_.keys.clock; }
  /// Forgets the target's rows. `emptied` says that the open transaction also removes the stored ones.
  void forget(Target& target, bool emptied);

  /// Notes a whole row that was inserted, or that replaced the one with its key. It is only copied, and gets its slot
  /// if the scope goes on to load one of the target's, which most never do. The scope must not follow the target yet.
  void defer(const std::shared_ptr<Target>& target, Cells row, size_t key_size, bool inserted);
  [[nodiscard]] bool has_deferred_insert(const Target& target) const;

  KeySlot load(const std::shared_ptr<Target>& target, Cells key);
  void save(const KeySlot& slot);
  /// Whether the open transaction has written a row to the target that passes the test, or may have.
  bool may_have_written(const Target& target, const std::function<bool(const PackedRow&)>& test);
  /// Returns a target in which rivals have a key that the scope has written, and one of those rows.
  std::optional<std::pair<std::shared_ptr<Target>, KnownRow>> find_rivals();

  /// Whether the table still shows which row had the key before the scope.
  [[nodiscard]] bool is_unstored(const KeySlot& slot) const { return slot.opened_at == started_at_; }
  /// Whether each row of the target is either stored or recorded.
  [[nodiscard]] bool has_recorded_all(const Target& target) const { return target.keys.unrecorded_at < started_at_; }
  [[nodiscard]] bool has_recorded_deletes(const Target& target) const { return target.keys.removed_at < scope_; }
  /// Returns a stored row with these values. It may miss the changes of transactions that ended recently.
  std::optional<PackedRow> peek(const Target& target, Cells values, Writer::Match match = Writer::Match::kAll);
  /// Like `peek`, and sees the table as it was at the start of the open transaction.
  std::optional<PackedRow> look_up(const Target& target, Cells values, Writer::Match match = Writer::Match::kAll);

 private:
  struct Deferring {
    std::shared_ptr<Target> target;
    bool has_inserts = false;
  };

  void open_scope();
  void record_deferred();
  void record_rows(std::string_view bytes, const std::vector<Deferring>& targets);
  [[nodiscard]] std::string block_id(uint64_t block) const;
  KeySlot read(const Target& target, Cells key, uint64_t opened_at);
  void write(const KeySlot& slot);
  void follow_schema(Target& target);

  Subtask& subtask_;
  std::shared_ptr<ScratchMap> map_;  ///< Null until the scope records a row.
  std::vector<std::shared_ptr<Target>> followed_;
  std::vector<const Target*> emptied_;
  std::vector<Deferring> deferring_;
  std::string deferred_;          ///< The last deferred rows.
  uint64_t deferred_blocks_ = 0;  ///< How many blocks of earlier ones are in `map_`.
  uint64_t scope_ = 0;
  uint64_t started_at_ = 0;
  uint64_t scope_mark_ = 0;                   ///< The size of `map_` at the start of the scope.
  std::optional<uint64_t> transaction_mark_;  ///< Likewise, before the open transaction's first row.
  bool flushed_ = false;
  std::string buffer_;
};

}  // namespace starsink::pipeline
