#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/state/row_identity.h"
#include "pipeline/state/sqlite_file.h"

namespace starsink::pipeline {

/// Orders dead letters and changes, across runs.
struct Stamp {
  int64_t moment = 0;  ///< Of the source transaction, in nanoseconds since 1970 unless the clock has gone back.
  int64_t place = 0;

  auto operator<=>(const Stamp&) const = default;  // NOLINT(modernize-use-nullptr): a false alarm.
};

/// What a change did to the row with one key. The index stores these numbers.
struct KeyChange {
  enum class Kind : uint8_t {
    kWhole = 0,      ///< It replaced or deleted the row.
    kColumns = 1,    ///< It set `columns`, and kept the others.
    kMovedAway = 2,  ///< Likewise, and it gave the row another key.
  };
  Digest key;
  Stamp stamp;
  Kind kind = Kind::kWhole;
  std::string columns;  ///< From `column_list`.
};

/// What has last happened to a whole table. The index stores these numbers.
enum class TableMark : uint8_t {
  kWritten = 0,
  kUnlisted = 1,  ///< A key was changed, and the index does not say which.
  kEmptied = 2,
};

/// The stretch of a partition's input that a letter was made from.
struct LetterOrigin {
  std::string letter;
  uint64_t first_place = 0;
  uint64_t last_place = 0;
  uint64_t offset = 0;  ///< Of the transaction's position. It is 0 if there is none, or if an edit would change it.
};

/// How a letter's row reaches its table. The index stores these numbers.
enum class Way : uint8_t { kLetter = 0, kInput = 1 };

/// Stands for the equal rows that a letter has for a keyless table.
struct RowCopy {
  std::string letter;
  std::string table;
  Digest row;
};

/// The rows that a letter has been fed back with to one table.
struct Feeding {
  std::string letter;
  TableName table;
  /// No key undoes a repeat of them. So they stay when the input comes again, and must not be fed twice.
  bool keyless = false;
  /// Set while it is not known whether they were stored. They were if the table has this position in the partition.
  std::string partition;
  uint64_t offset = 0;
};

/// A letter that was fed back to a keyed table, after which the input has come again.
struct UndoneLetter {
  std::string letter;
  std::string table;
  uint64_t time = 0;  ///< When it was fed; see `LetterHeader::time`.
};

/// Remembers which keys the dead letters hold, and which changes have overtaken them. It lies beside the dead-letter
/// file and not in it, so that it stays true while that file is edited, copied or moved. The only row values
/// in it are those that were fed back to keyed tables.
///
/// Calls throw kIo. Make those that change it inside `transact`. Not thread-safe.
class LetterIndex {
 public:
  /// Creates the index if it is missing. Throws kConfig if the file is not an index that this release can read.
  explicit LetterIndex(const std::string& path);
  /// For a dry run: it takes no write lock, and any change throws. Refuses the files that the constructor refuses.
  /// Returns null if the file has no content yet.
  static std::unique_ptr<LetterIndex> open_to_read(const std::string& path);

  /// If `durable`, returns once the changes are on disk. Otherwise they survive only the end of the process.
  void transact(const std::function<void()>& work, bool durable = true);
  /// The latest moment of anything in the index.
  int64_t latest_moment();

  // Letters.

  std::optional<Stamp> stamp_of(std::string_view letter);
  /// Adds a letter, or renews one that the source has sent again.
  void put(std::string_view letter, Stamp stamp);
  /// Has `record` keep the changes to this key that are newer than the letter.
  void watch(std::string_view letter, std::string_view table, const Digest& key, Stamp stamp);
  bool watches(std::string_view letter, const Digest& key);
  /// Has `record` keep the next changes to any key, for a letter whose keys cannot be read.
  void watch_all_keys();
  /// Whether the letter's rows for the table have been fed back to this cluster.
  bool was_fed(std::string_view letter, std::string_view table, std::string_view cluster);
  void note_fed(const Feeding& feeding, std::string_view cluster);
  void forget_fed(std::string_view letter, std::string_view table, std::string_view cluster);
  /// Forgets a feeding whose outcome was not known. An empty `table` stands for all.
  void forget_doubt(std::string_view letter, std::string_view table, std::string_view cluster);
  /// Forgets all letters' keyless rows in a table that has been emptied.
  void forget_keyless(std::string_view table, std::string_view cluster);
  std::vector<Feeding> feedings(std::string_view letter, std::string_view cluster);
  /// One keyless feeding of each table, and all whose outcome is not known.
  std::vector<Feeding> feedings_to_check(std::string_view cluster);

  // Letters whose input comes again.

  /// Keeps lines that are fed back. `restart` discards the table's earlier ones.
  void add_mended(const UndoneLetter& letter, const std::vector<std::string>& lines, bool restart);
  bool has_mended();
  /// Returns some of those lines from number `next` on, and advances it.
  std::vector<std::string> mended_lines(std::string_view letter, std::string_view table, int64_t& next);
  bool has_mended(std::string_view letter, std::string_view table);
  void set_undone(std::string_view letter, std::string_view table, std::string_view cluster, bool undone);
  /// Oldest first.
  std::vector<UndoneLetter> undone(std::string_view cluster);
  /// `rows` is a hash of the letter's rows.
  void put_origin(std::string_view partition, const LetterOrigin& origin, const Digest& rows);
  /// The first letter from before `moment` that has these rows, and starts between the two places. May be empty.
  std::string letter_from(std::string_view partition, const Digest& rows, uint64_t first_place, uint64_t last_place,
                          int64_t moment);
  /// By place, and then by age.
  std::vector<LetterOrigin> origins(std::string_view partition);
  int64_t copies(const RowCopy& copy, Way way);
  void set_copies(const RowCopy& copy, Way way, int64_t count);
  void forget_copies(std::string_view letter, Way way);

  // Changes.

  /// If these return false, `record` would too. They are quick, and true to the start of the last `transact`.
  [[nodiscard]] bool may_record(const std::string& table) const;
  [[nodiscard]] bool may_record(const Digest& key) const;
  /// Keeps the change if a letter may need it, and returns whether it did.
  bool record(const KeyChange& change);
  /// Forgets a change that was rejected after it had been recorded.
  void retract(const Digest& key, Stamp stamp);
  /// The recorded changes after `stamp`, oldest first.
  std::vector<KeyChange> changes_after(const Digest& key, Stamp stamp);
  void mark(std::string_view table, TableMark mark, Stamp stamp);
  /// Whether the table has got this mark since a letter with this stamp.
  bool marked_after(std::string_view table, TableMark mark, Stamp stamp);
  void insert(const KeyChange& change);

  // The dead-letter file.

  /// A named text, which is empty until it is set.
  std::string fact(std::string_view name);
  void set_fact(std::string_view name, std::string_view value);
  /// The letters that the file holds whole.
  bool is_filed(std::string_view letter);
  void note_filed(std::string_view letter);
  void clear_filed();

 private:
  explicit LetterIndex(SqliteFile file);

  void create_tables();
  /// Catches up with what has been added since the last call, also by other processes.
  void refresh();
  Stamp read_stamp(const char* sql, SqliteFile::Arguments arguments = {});
  std::vector<Feeding> read_feedings(const char* sql, SqliteFile::Arguments arguments);
  Stamp read_mark(std::string_view table, TableMark mark);

  SqliteFile file_;
  std::vector<bool> key_filter_;  ///< A Bloom filter of the watched keys.
  std::set<std::string, std::less<>> watched_tables_;
  int64_t last_watch_ = 0;    ///< The last row of `watches` that the two above have.
  int64_t changes_left_ = 0;  ///< How many more changes to any key are kept.
};

}  // namespace starsink::pipeline
