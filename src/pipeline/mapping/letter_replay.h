#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "pipeline/state/letter_keeper.h"
#include "pipeline/state/subtask.h"

namespace starsink::pipeline {

/// Feeds one partition's dead letters back without undoing anything newer. It leaves out the rows and columns that
/// later changes have overtaken, and throws FatalDataError where it cannot tell.
class LetterReplay {
 public:
  /// `partition` must outlive the replay, and may change between letters.
  LetterReplay(Subtask& subtask, const std::string& partition) : subtask_(subtask), partition_(partition) {}

  /// The next transaction is this letter.
  void begin(const LetterHeader& header) { header_ = header; }
  /// Call before a line of the letter is rejected without going through `remainder`.
  void open(uint64_t place);
  /// Returns what is left to apply of a change, or nullopt. It is valid until the next call.
  std::optional<Change> remainder(const TableMapping& mapping, const Change& change, uint64_t place);
  /// Whether the letter's TRUNCATE of an existing table is still to be applied.
  bool truncates(const TableMapping& mapping, uint64_t place);
  /// Ends the letter. Returns `done`, extended to release the letter once its outcome is known.
  Completion commit(Completion done);
  void abort();

 private:
  /// What has happened to one key since the letter was written.
  struct Newer {
    bool any = false;
    bool whole = false;
    bool moved_away = false;
    std::string columns;  ///< For `lists_column`.
  };
  /// What the letter does to one table.
  struct TableChanges {
    RowIdentity identity;
    bool was_fed = false;
    bool was_emptied = false;
    bool written = false;
    bool truncated = false;
    std::vector<KeyChange> unrecorded;
  };

  TableChanges& table_of(const TableMapping& mapping);
  Newer newer_than_letter(const std::string& table, const Digest& key);
  void note_left_out(const TableMapping& mapping);
  std::optional<Change> trim(const TableMapping& mapping, TableChanges& table, Change change);
  /// Marks the image's overtaken values as unchanged. Returns how many others it has outside the key.
  static size_t blank_out(const TableMapping& mapping, const RowIdentity& identity, const Newer& newer, Image& image,
                          std::vector<Value>& values);
  /// Records the letter's own changes, which overtake older letters.
  void record(TableChanges& table);

  Subtask& subtask_;
  JobState& job_ = subtask_.job;
  const std::string& partition_;
  LetterHeader header_;
  std::optional<FedLetter> letter_;
  uint64_t first_place_ = 0;
  std::map<std::string, TableChanges> tables_;
  std::vector<Value> after_;
  std::vector<Value> before_;
};

}  // namespace starsink::pipeline
