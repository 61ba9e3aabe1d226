#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "change/letter_header.h"
#include "config/settings.h"
#include "config/table_settings.h"
#include "pipeline/state/letter_index.h"
#include "starsink/hooks.h"
#include "starsink/writer.h"

namespace starsink::pipeline {

/// A dead letter that is being fed back.
struct FedLetter {
  LetterHeader header;
  LetterIndex* index = nullptr;  ///< Null if no index knows the letter. Use it only through `LetterKeeper::use_index`.
  Stamp stamp;
  uint64_t offset = 0;  ///< Of its position in the input that feeds it, or 0.
};

/// Passes `take` what a row does to each key that it touches. Returns false if the row has no key that can be read.
/// `wanted` spares the work for a key that nobody needs.
bool for_each_key_change(RowIdentity& identity, const RejectedRow& row, Stamp stamp,
                         const std::function<bool(const Digest&)>& wanted, const std::function<void(KeyChange)>& take);

/// Keeps a job's dead letters: writes each to the file once, and records in the index which later changes overtake its
/// rows. A change is recorded before it is sent, so that a crash cannot hide it. Thread-safe.
class LetterKeeper {
 public:
  /// `settings` must outlive the keeper. Throws kConfig if the dead-letter file cannot be written.
  explicit LetterKeeper(const config::Settings& settings);

  /// Call before a line from `event_line` goes to `Writer::reject`, with the table's name in that line.
  void note_schema(const TableName& name, const TableSchema& schema);
  /// Writes the letter, and returns once it is on disk. `place` describes `Rejection::place`. The text of a kUnread
  /// row must be a line from `event_line` or `unparsed_line`.
  void keep(const Rejection& rejection, std::string_view place);
  /// Call before the row at this place is rejected, with a hash of its place in the source's log. If the producer sends
  /// the transaction again, its letter then stands for that copy too.
  void note_logged(const std::string& partition, uint64_t place, uint64_t logged);
  /// For a transaction that comes again, and that a keyless table's position has passed. Returns whether it was set
  /// aside whole. If so, it must be rejected with `kSetAsideBefore`, or the other tables would store their part of it.
  bool repeats_letter(std::string_view partition, const Position& position);
  static constexpr std::string_view kSetAsideBefore = "an earlier run has set this transaction aside";
  /// Call once the table's position has passed a row that comes again, so that nothing in the table is undone.
  void note_held(const std::string& partition, const TableName& table);
  /// The tables whose positions have passed a transaction that comes again, and that is set aside whole.
  struct PassedBy {
    std::vector<std::string> tables;
    bool has_bad_row = false;  ///< A row for one of them is bad, so it cannot have stored its part.
  };
  /// Call before that transaction ends. If the bad row's table was parked in an earlier run, the others have stored
  /// their parts, which the letter must then leave out.
  void note_passed(const std::string& partition, uint64_t offset, PassedBy passed);
  /// Implements `Hooks::on_table_write`.
  void note_write(const TableWrite& write);

  // Feeding back.

  /// Declares that the partition's rows from `place` on belong to this letter, until `close_letter`.
  FedLetter open_letter(const std::string& partition, uint64_t place, LetterHeader header);
  /// Call before the letter's transaction ends with this position.
  void place_letter(const std::string& partition, uint64_t place, uint64_t offset);
  /// Whether the letter's rows for the table have been fed back. Of a letter without an index, only keyless rows count.
  bool was_fed(const FedLetter& letter, std::string_view table);
  /// Whether the outcome of another copy of this letter is still unknown.
  bool is_in_flight_twice(const FedLetter& letter);
  void close_letter(const std::string& partition, uint64_t place);
  void use_index(const FedLetter& letter, const std::function<void(LetterIndex&)>& use);
  /// Forgets what a fed letter's rows were recorded to change, because they have been rejected again.
  void retract_fed(const Rejection& rejection);

  /// Has `use` work on this job's own index, if there is one.
  void use_own_index(const std::function<void(LetterIndex&)>& use);

  // Letters whose input comes again.

  /// Declares that the partition is one file, which is about to be read from its start.
  void begin_file(const std::string& partition);
  /// Where this job's earlier letters are from.
  std::vector<LetterOrigin> origins(const std::string& partition);
  /// A letter of this job's own index, for `use_index`.
  FedLetter own_letter(const std::string& id);
  bool has_mended();
  /// The letters whose mended rows must be fed again, through `kRedoPartition`, and then be given to `close_undone`.
  std::vector<UndoneLetter> undone();
  void close_undone(const std::vector<UndoneLetter>& letters);
  static constexpr std::string_view kRedoPartition = "(mended letters)";
  /// Ends the name of the partition that takes a partition's lines which belong to no transaction.
  static constexpr std::string_view kUnparsedSuffix = " (unparsed)";

 private:
  using KeyVisitor = std::function<void(const RowIdentity&, const KeyChange&)>;

  /// Returns null if there is no such index and `create` is false.
  LetterIndex* index_at(const std::string& path, bool create);
  const FedLetter* fed_letter(std::string_view partition, uint64_t place) const;
  [[nodiscard]] Stamp stamp_at(uint64_t moment, uint64_t place) const;
  /// Returns null for a line of an unknown table.
  [[nodiscard]] const TableSchema* schema_of(const RejectedRow& row) const;
  RowIdentity identity_for(const TableSchema& schema);
  /// Visits the keys of a letter's rows. Returns false if some cannot be read.
  bool for_each_key(const Rejection& rejection, const KeyVisitor& visit);
  /// The tables that have stored their part of the rejection's transaction; see `note_passed`.
  std::set<std::string> take_stored_parts(LetterIndex& index, const Rejection& rejection, std::string_view place);
  bool has_only_keyed_rows(const Rejection& rejection) const;
  void write_letter(LetterIndex& index, const Rejection& rejection, std::string_view place);
  /// The id of the letter for a new rejection. A transaction that comes again gets that of its earlier letter.
  std::string id_for(LetterIndex& index, const Rejection& rejection, std::string_view place, bool all_keyed);
  /// Returns a name that the producer's other copies of the rejection get too, or nothing; see `note_logged`. It leaves
  /// out the keyless rows, which a later copy lacks, and `is_whole` says whether there are none.
  std::string take_copy_name(const Rejection& rejection, bool& is_whole);
  /// `is_part` says that the letter has more rows than this rejection.
  void register_letter(LetterIndex& index, const std::string& id, const Rejection& rejection, bool is_part);
  void renew_letter(LetterIndex& index, const std::string& id, std::string_view partition, Stamp earlier);
  /// The index that records whether the letter was fed back. May be null.
  LetterIndex* feeding_index(const FedLetter& letter, bool create);
  void note_gap();
  void record_rows(LetterIndex& index, const TableWrite& write);
  void note_fed(const TableWrite& write);

  const config::Settings& settings_;
  const config::TableEntries entries_{settings_.sink};
  const std::string index_path_;  ///< Empty if the job has no dead-letter file.
  int64_t clock_offset_ = 0;      ///< Turns the sink's moments into those of the index.
  int64_t started_ = 0;           ///< The index's moment at which this run began.

  std::mutex mutex_;  ///< Guards the members below, and the indexes themselves.
  std::map<std::string, std::unique_ptr<LetterIndex>> indexes_;
  std::vector<std::unique_ptr<LetterIndex>> discarded_;
  std::map<std::string, TableSchema, std::less<>> schemas_;
  std::map<std::string, std::string> merge_conditions_;
  std::set<std::pair<std::string, std::string>> held_;           ///< The partitions and tables from `note_held`.
  std::map<std::string, int64_t, std::less<>> file_starts_;      ///< The moments of `begin_file`.
  std::map<std::pair<std::string, uint64_t>, uint64_t> logged_;  ///< From `note_logged`.
  std::map<std::pair<std::string, uint64_t>, PassedBy> passed_;  ///< By partition and offset, until it is kept.
  bool gap_noted_ = false;
  std::multiset<std::string> fed_ids_;
  std::map<std::string, std::map<uint64_t, FedLetter>, std::less<>> fed_;  ///< By partition and first place.
};

}  // namespace starsink::pipeline
