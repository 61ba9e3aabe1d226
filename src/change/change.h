#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "change/source_type.h"
#include "starsink/schema.h"
#include "starsink/value.h"

namespace starsink {

struct SourceTable {
  /// "database.table"; for PostgreSQL "schema.table"; the topic, when a Kafka record names no table.
  std::string id;
  std::string database;  ///< Empty if the id has no dot.
  std::string name;
  std::string catalog;  ///< If `database` is a schema, the database that holds it. Empty if the source does not say.

  /// The id with the catalog in front, which tells apart the tables of two databases that have the same schema.
  [[nodiscard]] std::string full_id() const { return catalog.empty() ? id : catalog + '.' + id; }
  /// Splits at the last dot.
  static SourceTable parse(std::string_view id);
  static SourceTable of(std::string_view database, std::string_view name);
  bool operator==(const SourceTable&) const = default;
};

/// What the source gave its stored rows when it added a column. If nothing is set, that is NULL, or the stream has no
/// way to say.
struct Backfill {
  std::string json;          ///< The value, if it is a constant.
  std::optional<Wire> wire;  ///< How `json` is written, if not as in the column's rows.
  bool unknown = false;      ///< They got values that the stream does not give, such as the time or a serial number.

  bool operator==(const Backfill&) const = default;
};

struct SourceColumn {
  std::string name;
  SourceType type;
  /// The DEFAULT as unquoted text, or "CURRENT_TIMESTAMP". Only DDL gives one, and only if it is a constant or that.
  std::optional<std::string> default_value;
  Backfill backfill;

  bool operator==(const SourceColumn&) const = default;
};

/// What consecutive rows of a table have in common. A decoder keeps a bounded number of shapes, so a pointer to one is
/// valid only during the call that passes it.
struct Shape {
  uint64_t id = 0;  ///< Never used twice in a process.
  SourceTable table;
  std::vector<SourceColumn> columns;  ///< No two have the same name.
  /// The source's key columns; empty if the table has none, and nullopt if the source does not say.
  std::optional<std::vector<std::string>> key;
  std::string server;  ///< The name of the server that the rows come from. Empty if the source does not say.
  /// The change sink caches here what it has computed for rows of this shape.
  mutable std::shared_ptr<void> memo;
};

/// Whether the source left the value out because it did not change. `Value()` is such a value.
inline bool is_unchanged(Value value) { return value.kind() == Value::Kind::kJson && value.view().empty(); }

/// Whether the value is null or was left out.
inline bool is_blank(Value value) {
  if (value.kind() != Value::Kind::kJson) return value.kind() == Value::Kind::kNull;
  return value.view().empty() || value.view().front() == 'n';
}

/// A row before or after a change. `values[i]` belongs to `shape->columns[i]`. A JSON format gives each value as valid
/// JSON text, exactly as it was written. Other sources may give any kind of value.
struct Image {
  const Shape* shape = nullptr;
  std::span<const Value> values;

  explicit operator bool() const { return shape != nullptr; }
};

enum class Op { kInsert, kUpdate, kUpsert, kDelete };

/// Where the source's own log has a change. A producer that sends the change again gives it the same texts.
struct LogPlace {
  std::string_view position;  ///< Several rows may share it.
  std::string_view row;       ///< Tells some of those apart. May be empty.
  std::string_view time;      ///< When the source made the change. May be empty.
  /// `position` and `time` are integers that do not fall from one change of a key to the next.
  bool rises = false;
  bool is_unique = false;  ///< No other row has the same place.
};

/// Where a change stands, for a source that may send a snapshot of a table among its changes.
struct Stage {
  enum class Kind {
    kChange,
    kFirstRow,  ///< Of its table's snapshot. A source need not mark the first and the last row.
    kRow,
    kLastRow,
    kRowAmongChanges,  ///< The table's changes may come between this snapshot's rows.
    kIncrementalRow,   ///< Likewise, and nothing marks where the snapshot begins.
  };
  Kind kind = Kind::kChange;
  /// An integer that rises with the log, or within `file`. All rows of one snapshot have the same. May be empty.
  std::string_view position;
  std::string_view file;            ///< A name that ends with a rising number. May be empty.
  std::string_view time;            ///< An integer, in milliseconds if there is a position. May be empty.
  std::string_view topic;           ///< Tells servers apart, where the rows do not name theirs.
  std::string_view earlier_commit;  ///< The position at which an earlier transaction committed. May be empty.
  bool ends_all_tables = false;     ///< It is the last row of the last table of its snapshot.
  bool may_be_partial = false;      ///< Its snapshot is of a kind that can have a filter.
};

struct Change {
  Op op = Op::kUpsert;
  Image after;   ///< Absent only in a delete.
  Image before;  ///< Always in a delete; in an update if the source gave it. It may hold no more than the key.
  bool has_unchanged = false;     ///< Some values of `after` are empty: keep the stored ones.
  bool absent_unchanged = false;  ///< Columns that `after` lacks keep their stored values.
  bool may_omit_nulls = false;    ///< The source has not shown whether it leaves out NULL columns.
  bool all_columns = false;       ///< `after` names every column of the source table, so one that it lacks was dropped.
  /// A delete from a Kafka tombstone that precedes the topic's first row, so that the table id is only the topic's
  /// name. The sink skips it unless it is routed to an existing table from which it can delete.
  bool tentative = false;
  /// A delete that may be the first half of a key change, whose second half needs the stored row. The stream may delay
  /// it, and ask `Decoder::classify_after_delete` about the next records.
  bool may_move = false;
  /// A hash of the source's own id for the transaction, or 0 if it has none. It links the changes of a transaction that
  /// the stream commits one by one.
  uint64_t transaction = 0;
  const LogPlace* logged = nullptr;  ///< Null if the record does not say, as in a snapshot.
  const Stage* stage = nullptr;      ///< Null if the format has no snapshots.
  /// A log position or a time, by which it compares with its source's changes in other inputs; 0 if it has neither.
  uint64_t moment = 0;
  /// A row with no values, which may be only an unused row of a spreadsheet. A target that cannot hold it skips it.
  bool may_be_filler = false;

  [[nodiscard]] const Shape& shape() const { return *(after ? after : before).shape; }
};

/// One step of a DDL statement.
struct Ddl {
  enum class Kind {
    kCreateTable,   ///< `columns` and `key`, if they are known. `other` is the table that it is made LIKE, if any.
    kAddColumn,     ///< `columns[0]`.
    kModifyColumn,  ///< `columns[0]`.
    kRenameColumn,  ///< `renames`, which happen at once.
    kDropColumn,    ///< `name`.
    kDropTable,
    kUnsupported,   ///< `statement` changes the table in a way that cannot be applied.
    kDropDatabase,  ///< `table.database`.
    kRenameTable,   ///< `other` gets the name of `table`.
    kSetKey,        ///< `key` becomes the primary key.
    kRemoveRows,    ///< `statement` removes some rows, and the stream does not say which.
    kReplaceRows,   ///< Likewise, and it may bring others.
    kMirrorRows,    ///< pt-online-schema-change begins to copy the changes of `table` to `other`.
  };
  Kind kind = Kind::kUnsupported;
  SourceTable table;
  std::vector<SourceColumn> columns;
  std::vector<std::string> key;
  std::string name;
  std::vector<RenameColumn> renames;
  SourceTable other;
  std::string statement;  ///< The start of its text, for messages.
  /// In the first step of an ALTER TABLE: all its text, for `ChangeTraits::parse_alter`.
  std::string sql;
  /// A CREATE TABLE or a rename is written as an online schema change writes it, which people seldom do.
  bool in_tool_style = false;
  /// A hash of the step, its statement and the time of that. It is the same whenever the statement is read again.
  uint64_t stamp = 0;
};

class Preview;

/// What holds for all the changes of one stream. The source or its decoder states these facts, and the pipeline acts on
/// them without knowing which source or format it is.
struct ChangeTraits {
  /// The changes come from a dead-letter file, so their table names and values are already those of the target.
  bool from_dead_letters = false;
  /// A database produced the changes, so a column that the target lacks is a new column and not a typing error.
  bool from_database = false;
  /// A column that an update lacks is either a large value that did not change, or a column that was dropped.
  bool omits_only_large_values = false;
  /// A column that a row lacks is NULL.
  bool omits_nulls = false;
  /// Where the source logs only a row's key, the old image has null, 0, "" or the DEFAULT in the other columns.
  bool pads_old_rows = false;
  /// The producer sends DDL, but not that of triggers.
  bool omits_triggers = false;
  /// The producer may send old rows again after newer ones.
  bool repeats = false;
  /// Rows arrive in the source's order, so a row of a new shape shows that the table's schema has changed.
  bool ordered = true;
  /// The changes are only being tried out. Where one would need DDL, the pipeline throws DdlNeeded instead.
  bool trial = false;
  /// Shows the changes that are to come. Null if the source cannot; otherwise it outlives every call to the sink.
  Preview* preview = nullptr;
  /// While a statement is written: the partitions whose earlier rows are all stored, and whose later rows all wait. It
  /// is null if the source cannot tell; otherwise it outlives every call to the sink.
  const std::set<std::string>* in_step = nullptr;
  /// Gives the steps of a `Ddl::sql` again, without their stamps. Null if no step has one.
  std::vector<Ddl> (*parse_alter)(std::string_view sql, std::string_view database) = nullptr;
};

/// See `ChangeTraits::trial`.
struct DdlNeeded {};

}  // namespace starsink
