#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <set>
#include <string>
#include <vector>

// The model of the pipeline simulation: a small database that makes random changes to itself, and logs them.

namespace starsink::simulation {

class Dice {
 public:
  explicit Dice(uint64_t seed) : random_(seed) {}

  size_t below(size_t limit) { return random_() % limit; }
  bool percent(size_t share) { return below(100) < share; }

 private:
  std::mt19937_64 random_;
};

/// Every table starts with these columns. `note` and `body` are text; all others, also those that DDL adds, are
/// integers.
enum BaseColumn : size_t { kId, kNumber, kNote, kBody, kBaseColumns };
inline bool is_text_column(size_t column) { return column == kNote || column == kBody; }

using SourceRow = std::vector<std::optional<std::string>>;

struct Layout {
  std::string table;
  bool keyed = true;
  std::vector<std::string> columns{"id", "n", "note", "body"};
};

struct SourceTable {
  Layout layout;
  std::vector<SourceRow> rows;
};

struct RowChange {
  SourceRow before;     ///< Empty in an insert.
  SourceRow after;      ///< Empty in a delete.
  bool spoils = false;  ///< The transaction's flaw shows in this row.
};

struct Statement {
  enum class Kind { kInsert, kUpdate, kDelete, kTruncate, kAlter };
  Kind kind = Kind::kInsert;
  Layout layout;
  std::vector<RowChange> changes;
  std::string sql;  ///< Only for kAlter.
};

/// What can be wrong with the logged text of a transaction.
enum class Flaw { kNone, kBadValue, kMalformed, kRefusedByServer };

struct Transaction {
  size_t number = 0;
  std::vector<Statement> statements;
  Flaw flaw = Flaw::kNone;
};

/// What a format can say, and so what the database may do.
struct Abilities {
  bool truncates = false;
  bool alters = false;
  bool swaps_keys = false;     ///< One statement may give a row the key that another has not yet left.
  bool one_statement = false;  ///< A transaction is a single statement.
};

/// It has the keyed table `items`, to which anything can happen, the keyless `lines`, which can be truncated, and the
/// keyed `notes` and keyless `log`, which only grow. Every name but `log` ends in the database's suffix.
class SourceDatabase {
 public:
  SourceDatabase(Dice& dice, size_t suffix, Abilities abilities);

  /// A row for each table, and several for `items`.
  std::vector<Transaction> fill();
  Transaction change();
  /// A transaction that adds a row to `notes`.
  Transaction add_note();
  /// A transaction whose text has this flaw. If it is `set_aside`, the tables stay as they were, and each `note` that
  /// it writes starts with "aside". Unless it is also `whole`, it only adds rows, so that any part of it may be stored.
  Transaction flawed(Flaw flaw, bool set_aside, bool whole);

  [[nodiscard]] const std::vector<SourceTable>& tables() const { return tables_; }
  [[nodiscard]] const SourceTable& items() const { return tables_[kItems]; }
  /// The ids in `items` whose latest change was set aside. Feeding dead letters back must change no others.
  [[nodiscard]] const std::set<std::string>& ids_set_aside() const { return ids_set_aside_; }
  /// How many times a row of `items` has changed its key while it lacked a change that was set aside.
  [[nodiscard]] size_t moves_past_letters() const { return moves_past_letters_; }
  [[nodiscard]] const SourceTable& notes() const { return tables_[kNotes]; }

 private:
  enum TableIndex : size_t { kItems, kLines, kNotes, kLog };

  Transaction transaction_of(std::vector<Statement> statements);
  void follow_letters(const Statement& statement);
  Statement change_rows();
  Statement insert(TableIndex table, size_t count);
  Statement update(bool moves);
  Statement swap_or_shift();
  Statement remove();
  Statement truncate(TableIndex table);
  Statement alter();
  [[nodiscard]] std::string free_item_id();
  std::string new_text(const std::string& kind);
  void set_note(SourceRow& row);

  Dice& dice_;
  const size_t suffix_;
  const Abilities abilities_;
  std::vector<SourceTable> tables_;
  std::set<std::string> ids_set_aside_;
  std::set<std::string> ids_with_letters_;  ///< Those for which a row was set aside since their last insert or delete.
  size_t moves_past_letters_ = 0;
  size_t transactions_ = 0;
  size_t serial_ = 0;
  bool sets_aside_ = false;
};

}  // namespace starsink::simulation
