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
#include "starsink/schema.h"

namespace starsink {

class Writer;

namespace sink {
class Intake;
class OpenTable;
class PlainRows;
struct LogTags;
}  // namespace sink

using Timeout = std::optional<std::chrono::milliseconds>;

/// A target table as one writer sees it. A cheap handle, valid as long as the sink, for that writer only.
class STARSINK_API Table {
 public:
  /// The schema that the next row must fit, changes not yet carried out included. Valid until the next `alter`;
  /// see also `refresh`.
  [[nodiscard]] const TableSchema& schema() const;
  bool operator==(const Table&) const = default;

 private:
  friend class Writer;
  explicit Table(sink::OpenTable* table) : table_(table) {}
  sink::OpenTable* table_;
};

/// A source partition: a number, or a name from `Writer::partition`, for that writer only. Number 3 and name "3" are
/// the same partition.
class Partition {
 public:
  constexpr Partition(uint32_t number = 0) : value_(number) {}  // NOLINT(google-explicit-constructor)

 private:
  friend class Writer;
  uint32_t value_;
  const Writer* named_by_ = nullptr;
};

/// One value of a row: a column's index in `Table::schema()`, and its value as JSON text, such as `12`, `"a"` or
/// `null`.
struct Cell {
  size_t column = 0;
  std::string_view json;
};

/// A view of a row: the text of one JSON object, or cells. The writer copies it.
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

struct Tags {
  Partition partition;
  bool txn_end = false;  ///< This row ends its partition's source transaction.
  uint64_t place = 0;    ///< Where the row came from, such as a line number, for messages.
};

/// How far a partition has come. Offsets rise from one transaction to the next.
struct Position {
  uint64_t offset = 0;
  std::string note;  ///< Opaque UTF-8 text of up to 60,000 bytes, stored with the offset.

  bool operator==(const Position&) const = default;
};

/// Called once: with nullptr when the transaction is visible, else with the reason why it is not, or may not be.
/// Runs on the subtask's own thread, so it must be quick, must not throw, and must not call the sink.
using Completion = std::function<void(const Error* error)>;

/// One subtask's entrance. Use it from one thread at a time; only `flush`, `request_flush`, `buffer_use` and
/// `throw_if_failed` are safe from any thread.
///
/// Calls that write block while the buffer is full. Returning means queued, not stored. A row that does not fit its
/// table throws kBadData and changes nothing. Once the subtask has failed, calls throw that failure.
class STARSINK_API Writer {
 public:
  ~Writer();

  // Tables. These calls block on the server the first time that they meet a table.

  /// Throws kConfig if the table is missing, lies in a second database in multi-table mode, or cannot serve its
  /// settings.
  Table table(std::string_view database, std::string_view name);
  /// Like `table`, but a missing table is no error.
  std::optional<Table> find_table(const TableName& name);
  /// The names of the database's tables that the account can see. Asks the server every time.
  std::vector<std::string> list_tables(std::string_view database);
  /// Whether the cluster takes the names of databases and tables in any letter case. Never blocks.
  [[nodiscard]] bool ignores_name_case() const;
  /// Creates the database and the table unless they exist, less the columns that its settings exclude.
  Table create_table(const TableSchema& schema);
  /// Queues a change, to run after the transactions that have ended and before all others, whose rows are reshaped.
  /// Later rows must fit the new schema. Throws kConfig, and changes nothing, if StarRocks cannot make the change.
  void alter(Table table, const SchemaChange& change);
  /// Takes over the columns that somebody else has added to the table or widened, and says whether there are any. A
  /// JSON row that does not fit does this by itself. Columns keep their indexes. It asks the server, but after a burst
  /// of calls only twice a second. Throws kConfig if the table has changed in a way that cannot be followed.
  bool refresh(Table table);
  /// Says that rows are written without this field of their source, for want of a column. If the table gains one, the
  /// subtask stops rather than store such rows.
  void withhold(Table table, std::string_view field);
  /// Empties the table when this source transaction ends, and drops its earlier rows. Not atomic with its later rows.
  void truncate(Table table);
  void truncate(Table table, const Tags& tags);

  // Rows. Without tags, a row is a source transaction of its own, in the partition named "default".

  /// Stores a row. Columns left out get their DEFAULT, or NULL.
  void upsert(Table table, Row row);
  void upsert(Table table, Row row, const Tags& tags);
  /// Deletes from a primary-key table. Only the row's key columns are read.
  void remove(Table table, Row key);
  void remove(Table table, Row key, const Tags& tags);
  /// Changes a row of a keyed table. Columns left out keep their values, which may take a query; if there is no such
  /// row, this one is rejected.
  void update(Table table, Row row);
  void update(Table table, Row row, const Tags& tags);
  /// Like `update`, for a row that was stored under `old_key`, which is deleted if it differs from the new key.
  void update(Table table, Row old_key, Row row);
  void update(Table table, Row old_key, Row row, const Tags& tags);

  // Source transactions.

  Partition partition(std::string_view name);
  /// Ends the partition's transaction, which may be empty. Under exactly-once, a claimed partition must give a
  /// position, which is stored with the rows, and a transaction at or below the stored position is skipped.
  void end_transaction(Partition partition, std::optional<Position> position = {}, Completion done = {});
  /// Like `end_transaction`, for a source that has no transactions. Such records keep their order within each table,
  /// but a batch with more tables than the cluster can have open is committed some tables at a time. So are untagged
  /// rows.
  void end_record(Partition partition, std::optional<Position> position = {}, Completion done = {});
  /// Forgets the rows of the partition's open transaction.
  void abort_transaction(Partition partition);
  /// Condemns the partition's open transaction: when it ends, it goes to `Hooks::on_rejected` and none of it is stored.
  /// `text` takes its place among the transaction's rows, unread; it stands for a row that could not be written.
  void reject(std::string_view reason, std::string_view text, const Tags& tags);

  // Exactly-once. These calls block on the server, and throw kUsage under at-least-once.

  /// Takes the partitions over from any other writer, and returns where each must resume; nullopt if it is new.
  /// Losing one later fails the subtask with kTakenOver, unless `still_assigned` is given: then the partition is
  /// claimed again while that returns true, and is otherwise given up, with its rows. It is called on the subtask's own
  /// thread.
  std::vector<std::optional<Position>> claim_all(const std::vector<std::string>& partitions,
                                                 std::function<bool(const std::string&)> still_assigned = {});
  std::optional<Position> claim(const std::string& partition);
  /// Commits the partition's ended transactions, forgets its open one, and lets go of it. Its position stays stored.
  void release(const std::string& partition);
  /// Tells the job which partitions its source has now. Stored ones for which `listed` is false become tombstones,
  /// which keep their position for `Config::tombstone_retention` and are then removed. Claiming one revives it.
  void retire_unlisted(std::function<bool(const std::string&)> listed);

  // Flow.

  /// Returns once every source transaction that had ended is visible, or throws the reason why not. One that was
  /// refused, or whose partition was given up, is told of only through its completion.
  void flush();
  /// Starts a flush and returns at once.
  void request_flush();
  /// The share of the buffer in use. Writing blocks at 1.
  [[nodiscard]] double buffer_use() const;
  void throw_if_failed() const;

 private:
  friend class Sink;
  friend class sink::PlainRows;
  explicit Writer(std::unique_ptr<sink::Intake> intake);
  sink::OpenTable& own(Table table) const;
  uint32_t resolve(Partition partition);
  sink::LogTags origin(const Tags& tags);
  void end(Partition partition, std::optional<Position>& position, Completion& done, bool per_row);
  std::unique_ptr<sink::Intake> intake_;
};

}  // namespace starsink
