#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "starsink/error.h"
#include "starsink/export.h"
#include "starsink/mark.h"
#include "starsink/position.h"
#include "starsink/schema.h"
#include "starsink/value.h"

namespace starsink {

class Writer;

namespace sink {
class Context;
class Worker;
class WriterTable;
}  // namespace sink

/// How long a call may wait before it throws kUnavailable. No value, or a huge one, means no limit.
using Timeout = std::optional<std::chrono::milliseconds>;

/// A handle to a target table. It is cheap to copy and valid as long as the sink. It works only with the writer that
/// returned it.
class STARSINK_API Table {
 public:
  /// The schema that the next row must fit, including changes that are queued but not yet applied. The reference is
  /// valid until the next `Writer::alter` of this table.
  [[nodiscard]] const TableSchema& schema() const;
  bool operator==(const Table& other) const { return table_ == other.table_; }

 private:
  friend class Writer;
  explicit Table(sink::WriterTable* table, uint64_t template_id = 0) : table_(table), template_id_(template_id) {}
  sink::WriterTable* table_;
  uint64_t template_id_;  // Set by Writer::expect_fields.
};

/// A partition of the source: a number, or a name from `Writer::partition`. A named one works only with the writer
/// that returned it. Number 3 and name "3" are the same partition.
class Partition {
 public:
  constexpr Partition(uint32_t number = 0) : value_(number) {}  // NOLINT(google-explicit-constructor)

 private:
  friend class Writer;
  uint32_t value_;
  const Writer* named_by_ = nullptr;
};

/// One column's value in a row.
struct Cell {
  size_t column = 0;  ///< An index into the columns of `Table::schema()`.
  Value value;
};

/// A row, given as the text of one JSON object or as cells. It is a view; the writer copies the data during the call.
class Row {
 public:
  // NOLINTBEGIN(google-explicit-constructor)
  Row(std::string_view json) : json_(json) {}
  Row(const char* json) : json_(json) {}
  Row(const std::string& json) : json_(json) {}
  Row(std::span<const Cell> cells) : cells_(cells), is_cells_(true) {}
  Row(const std::vector<Cell>& cells) : cells_(cells), is_cells_(true) {}
  // NOLINTEND(google-explicit-constructor)

  [[nodiscard]] bool is_cells() const { return is_cells_; }
  [[nodiscard]] std::string_view json() const { return json_; }
  [[nodiscard]] std::span<const Cell> cells() const { return cells_; }

 private:
  std::string_view json_;
  std::span<const Cell> cells_;
  bool is_cells_ = false;
};

/// Says which source transaction a row belongs to, and where the row came from.
struct Tags {
  /// The row joins this partition's open transaction. Without a partition, the call is a whole transaction by itself,
  /// in the partition named "default".
  std::optional<Partition> partition;
  bool txn_end = false;  ///< The row ends its partition's transaction. Without a partition, the call throws kUsage.
  uint64_t place = 0;    ///< A line number or the like, which error messages and `Hooks::on_rejected` report.
};

/// Reports the outcome of a source transaction: nullptr once it is visible, or else the reason why it is not, or may
/// not be. If the call that was given the completion returns, the completion is called exactly once. If that call
/// throws, the completion is never called.
/// It runs on the subtask's commit thread, so it must be quick, must not throw, and must not call the sink.
using Completion = std::function<void(const Error* error)>;

/// One field of the rows that `Writer::try_upsert` is to take.
struct ExpectedField {
  size_t column = 0;            ///< An index into the columns of `Table::schema()`.
  size_t max_bytes = SIZE_MAX;  ///< A row is declined if this field's JSON text is longer.

  bool operator==(const ExpectedField&) const = default;
};

/// Writes rows into one subtask of a sink. Use it from one thread at a time; only `flush`, `request_flush`,
/// `buffer_use` and `throw_if_failed` are safe from any thread.
///
/// A call that writes blocks while the buffer is full. When it returns, the row is queued but not yet stored. A row
/// that does not fit its table throws kBadData and changes nothing. Once the subtask has failed, calls throw that
/// failure.
class STARSINK_API Writer {
 public:
  ~Writer();

  // Tables. These calls wait for the server the first time that they meet a table.

  /// Throws kConfig if the table is missing, is in a second database in multi-table mode, or does not support its
  /// settings.
  Table table(std::string_view database, std::string_view name);
  /// Creates the database and the table unless they exist. Columns that the table's settings exclude are left out.
  Table create_table(const TableSchema& schema);
  /// Queues a schema change and returns. The change runs after the transactions that have ended and before all others;
  /// rows of open transactions are adapted to it. Later rows must fit the new schema. Throws kConfig, and changes
  /// nothing, if StarRocks cannot make the change.
  void alter(Table table, const SchemaChange& change);
  /// Picks up the columns that another client has added to the table or widened, and returns whether there are any.
  /// Existing columns keep their indexes. The writer calls this itself when a JSON row does not fit. It queries the
  /// server, but after a burst of calls only twice a second. Throws kConfig if the table has changed in a way that the
  /// writer cannot follow.
  bool refresh(Table table);

  // Rows. Under exactly-once, a row that no key identifies throws kUsage unless its partition is claimed, because
  // writing it again after a restart would store it twice.

  /// Inserts a row, or replaces the row with the same key. Columns left out get their DEFAULT, or NULL.
  void upsert(Table table, Row row, const Tags& tags = {});
  /// Changes a row of a keyed table. Columns left out keep their values, which may take a query. If a value is needed
  /// and no row has that key, the transaction is rejected.
  void update(Table table, Row row, const Tags& tags = {});
  /// Like `update`, for a row that is stored under `old_key`. If the key changes, the old row is deleted.
  void update(Table table, Row old_key, Row row, const Tags& tags = {});
  /// Deletes a row from a primary-key table. Only the key columns of `key` are read.
  void remove(Table table, Row key, const Tags& tags = {});
  /// Empties the table when this source transaction ends, and drops the transaction's earlier rows for the table.
  /// Readers may see the empty table before the transaction's later rows.
  void truncate(Table table, const Tags& tags = {});

  // Source transactions.

  /// Returns the partition with this name. Throws kUsage unless the name is UTF-8 of up to 60,000 bytes.
  Partition partition(std::string_view name);
  /// Ends the partition's transaction, which may be empty. A claimed partition must give a position. Under
  /// exactly-once it is stored with the rows, and a transaction at or below the stored position is skipped. Under
  /// at-least-once it is stored just after them, and only the tables whose key cannot undo a repeat skip what they
  /// hold.
  void end_transaction(Partition partition, std::optional<Position> position = {}, Completion done = {});
  /// Like `end_transaction`, for a source that has no transactions. Such records keep their order within each table,
  /// but a batch with more tables than the cluster can have open is committed a few tables at a time. Rows without a
  /// partition are treated the same way.
  void end_record(Partition partition, std::optional<Position> position = {}, Completion done = {});
  /// Discards the rows of the partition's open transaction.
  void abort_transaction(Partition partition);

  // Positions. These calls wait for the server.

  /// Returns the partition's stored position, or nullopt if it has none, and has its positions stored from now on.
  /// Under exactly-once it takes the partition over from any other writer, and if another takes it later, the subtask
  /// fails with kTakenOver. Throws kBadData, and changes nothing, if the partition has an open transaction.
  std::optional<Position> claim(const std::string& partition);
  /// Commits the partition's ended transactions and gives up the claim. The position stays stored. Throws kBadData,
  /// and changes nothing, if the partition has an open transaction.
  void release(const std::string& partition);

  /// Returns once every source transaction that had ended is visible, or throws the reason why not. It does not throw
  /// for a transaction that `Hooks::on_rejected` refused, or whose partition was given up; the transaction's completion
  /// reports those.
  /// When the timeout runs out, the call throws kUnavailable; the subtask goes on committing.
  void flush(Timeout timeout = {});

  // The remaining calls serve starsink's own sources. They are not in the manual, and may change in any release.

  /// Like `table`, but returns nullopt for a missing table.
  std::optional<Table> find_table(const TableName& name);
  /// The names of the database's tables that the account can see. Queries the server every time.
  std::vector<std::string> list_tables(std::string_view database);
  /// Whether the cluster accepts the names of databases and tables in any letter case. Never blocks.
  [[nodiscard]] bool ignores_name_case() const;
  /// Like the other `create_table`, with a comment for the new table. Throws kBadData if the server refuses the names
  /// or the number of the columns.
  Table create_table(const TableSchema& schema, const std::string& comment);
  /// Like `alter`, but flushes, and waits for the change. Returns why StarRocks cannot make it: kBadData for the name
  /// or the number of the columns, else kConfig. Throws on other trouble, such as a missing table or privilege. In both
  /// cases the subtask goes on with the table as it was, except that DropTable has dropped open transactions' rows.
  std::optional<Error> try_alter(Table table, const SchemaChange& change);
  /// Whether all rows for this handle are rejected, so that the table must be looked up again. Never blocks.
  [[nodiscard]] bool is_outdated(Table table) const;
  /// How many of the sink's tables have become outdated. Never blocks.
  [[nodiscard]] uint64_t outdated_tables() const;
  /// The table's comment as it is now; empty if the account cannot see it. Queries the server.
  std::string read_comment(Table table);
  /// Replaces the table's comment at once, ahead of queued changes. Returns false if the account or the settings do not
  /// allow that.
  bool set_comment(Table table, const std::string& comment);
  /// Whether the server has a row with these values, in which column `filled` is not NULL. It does not see queued rows
  /// or changes. Returns nullopt if the account may not read the table.
  std::optional<bool> has_row(Table table, std::span<const Cell> equal = {}, std::optional<size_t> filled = {});
  /// Whether an open source transaction had a row for the table at the last `flush`.
  bool has_open_row(Table table);
  /// Whether such a row or a stored one has a value in this column that `narrower` would round or cut. That is a
  /// DECIMAL or a DATETIME with a scale, a FLOAT, a DATE, or a VARCHAR with a length in characters. Returns nullopt if
  /// the account may not read the table.
  std::optional<bool> has_finer_value(Table table, size_t column, const ColumnType& narrower);
  enum class Match { kAll, kAny };
  /// Returns a stored row that has all or any of these values, as JSON text by column. A column that cannot be read
  /// back is left empty. It does not see queued rows or changes.
  std::optional<std::vector<std::string>> find_row(Table table, std::span<const Cell> equal, Match match);
  /// Records that the caller drops this field from its rows because the table has no such column. If the table gains
  /// the column, the subtask stops rather than store rows that lack the value.
  void withhold(Table table, std::string_view field);
  /// Lets a row get a new AUTO_INCREMENT number wherever the server does not keep it by itself.
  void allow_renumbering(Table table);
  /// Says that the source may write the table's changes again. If a key change then finds rows under both keys, and no
  /// position rules a repeat out, it keeps the values under the new one. `keys_are_free` says that the source never
  /// moves a row to a key that is taken, so that this holds whatever the positions say.
  void expect_repeats(Table table, bool keys_are_free);
  /// Call before writing a row that was made from a stored row with another key. The table's key would not undo a
  /// repeat of that, so under at-least-once the table gets positions, if the account can store them. `reuses_key` says
  /// that a repeat would take another row's values, so that only whole files go on without positions.
  void keep_position(Table table, bool reuses_key = false);
  /// Flushes, and stores the table's positions now, so that a later run does not give it the changes so far again.
  /// Returns false if the partition is not claimed, or the account cannot store positions. An empty table loses its
  /// positions at the next claim, unless `may_be_emptied` says that it is right for it to be empty at this point.
  bool store_position(Table table, const std::string& partition, bool may_be_emptied);

  /// Returns a handle to the same table with which `try_upsert` takes rows that have exactly these fields, in this
  /// order, until the table's schema changes. Returns nullopt if such rows cannot be stored as they are written, or if
  /// the table has too many such handles.
  std::optional<Table> expect_fields(Table table, std::span<const ExpectedField> fields);
  /// Like `upsert`, for a row that needs no converting, so that the caller need not parse it. The row must be compact
  /// JSON with the fields given to `expect_fields`, and each value must be a scalar of its column's own JSON type that
  /// fits the column. For any other text, valid or not, the call does nothing and returns false.
  bool try_upsert(Table table, std::string_view json, const Tags& tags = {});
  /// Marks the open transaction as bad. When it ends, it goes to `Hooks::on_rejected` and none of it is stored. `text`
  /// stands for the row that could not be written, and is passed on unparsed among the transaction's rows.
  void reject(std::string_view reason, std::string_view text, const Tags& tags = {});

  /// Whether the database that stores positions is known, from `Config::database` or from a table that some writer has
  /// looked up. Until it is, exactly-once cannot claim or retire, and throws kConfig. Never blocks.
  [[nodiscard]] bool knows_progress_database() const;
  /// Like `claim`, for several partitions at once. See `ResumeOptions::still_assigned`.
  std::vector<std::optional<Position>> claim_all(const std::vector<std::string>& partitions,
                                                 std::function<bool(const std::string&)> still_assigned = {});
  /// Like `claim_all`, and also returns the tables' own positions. Under at-least-once a claim needs no database and no
  /// grant, and creates nothing until a position has to be stored.
  std::vector<StoredPositions> resume(const std::vector<std::string>& partitions, const ResumeOptions& options = {});
  /// Whether a claim by any writer of this sink has found a stored position. Never blocks.
  [[nodiscard]] bool resumed() const;
  /// Whether the table's own position had reached `offset` when the partition was claimed. The writer skips such rows
  /// and truncates itself, but the caller must leave out their schema changes. Never blocks.
  [[nodiscard]] bool holds(Partition partition, const TableName& table, uint64_t offset) const;
  /// For a source that passes over rows of this table because they lie before the partition's position. Throws kConfig
  /// if the table cannot have them: it has been dropped since, or was no target then. `may_be_empty` says that all of
  /// those rows may have been rejected, or removed by the source.
  void demand_stored(Partition partition, const TableName& table, bool may_be_empty);
  /// Call before a claimed partition's first row of a source table, whose transaction ends at `offset` or later. The
  /// positions of keyless tables then say whose rows they cover, and kConfig is thrown rather than skip any others. If
  /// it returns an offset, call it again before that source table's first row after that offset.
  std::optional<uint64_t> note_source(const std::string& partition, const std::string& source,
                                      const std::vector<TableName>& targets, uint64_t offset);
  /// Whether the table's own position says that it covers the rows of this source table; see `note_source`.
  [[nodiscard]] bool covers_source(const std::string& partition, const std::string& source, const TableName& target);
  /// The job's marks for the partition, which need not be claimed. A claim reads them anew.
  Marks read_marks(const std::string& partition);
  /// The mark is stored after a later commit, by `release`, or by `save_marks`.
  void set_mark(const std::string& partition, const std::string& key, const Position& value, MarkStorage storage);
  void save_marks();
  /// Call at the end of an input that was resumed as edited. It flushes, and throws kBadData if the input had fewer
  /// rows for a table than the table holds.
  void confirm_edited(const std::string& partition);
  /// The time on the server's clock, for a source that dates something in a position's note.
  std::chrono::sys_seconds server_time();
  /// Under exactly-once, lets this unclaimed partition write rows that no key identifies. It is for a source that never
  /// writes a row again by itself, and whose clients know that a resend may store rows twice.
  void allow_duplicates(Partition partition);
  /// Tells the job which partitions its source has. Stored partitions for which `listed` returns false become
  /// tombstones, which keep their position for `Config::tombstone_retention` and are then removed. Claiming a tombstone
  /// revives it. Under at-least-once the call does nothing, because jobs without a name share their positions.
  void retire_unlisted(std::function<bool(const std::string&)> listed);

  /// Parks the table because of this error, or returns false if `Hooks::may_park` says no, or the cause is not the
  /// table's alone. It works only under at-least-once. The caller must write nothing more to a parked table, and call
  /// `skip_parked` instead. In per-table mode the sink also parks a table whose commit fails for good. `Sink::close`
  /// throws the error of the first parked table.
  bool park(const TableName& table, const Error& error);
  /// How many tables the sink has parked. Never blocks.
  [[nodiscard]] size_t parked_count() const;
  /// The error that has parked this table, or else the first table if none is given. Never blocks.
  [[nodiscard]] std::optional<Error> parked_error(const std::optional<TableName>& table = {}) const;
  /// Says that the partition has a change for a parked table. The table gets nothing of the source transactions that
  /// have not ended yet. The partition is held: its position stays where it is, and its completions report an error.
  /// For a TRUNCATE or DDL, which has an order with other partitions, all partitions are held.
  void skip_parked(Partition partition, const TableName& table, bool is_statement);

  /// Starts a flush and returns at once.
  void request_flush();
  /// The share of the buffer in use. Writing blocks at 1.
  [[nodiscard]] double buffer_use() const;
  /// Throws the subtask's failure, if it has one. Never blocks.
  void throw_if_failed() const;

 private:
  friend class Sink;
  struct [[gnu::visibility("hidden")]] State;

  explicit Writer(sink::Context& context);
  [[nodiscard]] sink::Worker& worker() const;

  std::unique_ptr<State> state_;
};

}  // namespace starsink
