#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "change/source_type.h"

namespace starsink {

struct SourceTable {
  /// "database.table"; for PostgreSQL "schema.table"; the topic, when a Kafka record names no table.
  std::string id;
  std::string database;  ///< Empty if the id has no dot.
  std::string name;

  /// Splits at the last dot.
  static SourceTable parse(std::string_view id);
  static SourceTable of(std::string_view database, std::string_view name);
  bool operator==(const SourceTable&) const = default;
};

struct SourceColumn {
  std::string name;
  SourceType type;
  /// The DEFAULT as unquoted text, or "CURRENT_TIMESTAMP". Only DDL gives one, and only if it is a constant or that.
  std::optional<std::string> default_value;

  bool operator==(const SourceColumn&) const = default;
};

/// What consecutive rows of a table have in common. A decoder keeps a bounded number of shapes, so a pointer to one is
/// good only during the handler's call.
struct Shape {
  uint64_t id = 0;  ///< Never used twice in a process.
  SourceTable table;
  std::vector<SourceColumn> columns;  ///< No two have the same name.
  /// The source's key columns; empty if it says that there are none, nullopt if it does not say.
  std::optional<std::vector<std::string>> key;
  /// The handler's own, to hold what it has worked out for rows of this shape. Destroyed with the shape.
  mutable std::shared_ptr<void> memo;
};

/// A row before or after a change. `values[i]` is the valid JSON text of `shape->columns[i]`, exactly as it was
/// written, or empty if the source left that value out as unchanged.
struct Image {
  const Shape* shape = nullptr;
  std::span<const std::string_view> values;

  explicit operator bool() const { return shape != nullptr; }
};

enum class Op { kInsert, kUpdate, kUpsert, kDelete };

struct Change {
  Op op = Op::kUpsert;
  Image after;   ///< Absent only in a delete.
  Image before;  ///< Always in a delete; in an update if the source gave it. It may hold no more than the key.
  bool has_unchanged = false;     ///< Some values of `after` are empty: keep the stored ones.
  bool absent_unchanged = false;  ///< Columns that `after` lacks keep their stored values.
  bool all_columns = false;       ///< `after` names every column of the source table, so one that it lacks was dropped.
  /// A delete made from a tombstone on a topic whose other records are yet to be seen, so that its table id is only
  /// the topic. Skip it unless that leads to an existing table which it can delete from.
  bool tentative = false;
  /// A delete that may be the first half of a key change, whose second half needs the stored row. A handler may put it
  /// off and ask `Decoder::sequel` about the records that follow.
  bool may_move = false;

  [[nodiscard]] const Shape& shape() const { return *(after ? after : before).shape; }
};

/// One step of a DDL statement.
struct Ddl {
  enum class Kind {
    kCreateTable,   ///< `columns` and `key`.
    kAddColumn,     ///< `columns[0]`.
    kModifyColumn,  ///< `columns[0]`.
    kRenameColumn,  ///< `name` becomes `new_name`.
    kDropColumn,    ///< `name`.
    kDropTable,
    kUnsupported,  ///< `statement` changes the table in a way that cannot be followed, such as a new key or name.
  };
  Kind kind = Kind::kUnsupported;
  SourceTable table;
  std::vector<SourceColumn> columns;
  std::vector<std::string> key;
  std::string name;
  std::string new_name;
  std::string statement;
};

/// Receives a decoder's events. Views are good only during the call. If a call throws, the rest of that record's
/// events are lost, its transaction end included, so a handler that means to go on catches its own errors.
class Handler {
 public:
  virtual ~Handler() = default;

  /// The events that follow belong to this partition. It is "0" until the first call. Only the events format has any.
  virtual void on_partition(std::string_view /*name*/) {}
  /// Only from formats that mark a transaction's start. `position` is wal2json's commit LSN.
  virtual void on_begin(std::optional<uint64_t> /*position*/) {}
  virtual void on_change(const Change& change) = 0;
  /// Offers an upsert whose row nobody has read: it is likely, but not known, to be valid and of this shape. True if
  /// the handler found it so, and did what `on_change` would; if not, it must have done nothing.
  virtual bool on_unread_row(const Shape& /*shape*/, std::string_view /*text*/) { return false; }
  virtual void on_truncate(const SourceTable& table) = 0;
  virtual void on_ddl(const Ddl& ddl) = 0;
  /// Ends the transaction, which may be empty. Every change, truncate and DDL step belongs to one.
  virtual void on_end(std::optional<uint64_t> position) = 0;
  /// Like `on_end`, for a transaction that the current record shows to have ended before it. The current record is
  /// not part of it, so a position in the input must be the previous record's.
  virtual void on_late_end(std::optional<uint64_t> position) { on_end(position); }
  /// The open transaction was cut off and will be sent again: forget its rows.
  virtual void on_abort() = 0;
  /// The record holds nothing to store: a tombstone, a heartbeat, a header, a message.
  virtual void on_nothing() {}
  /// The next transaction comes from a dead-letter file.
  virtual void on_dead_letter(std::string_view /*reason*/) {}
  /// Something that the user should be told, such as a title line that was skipped.
  virtual void on_notice(std::string_view /*text*/) {}
  /// Asked once per CSV input, to find its header: the columns of the target, or none if it does not exist yet.
  virtual std::vector<std::string> target_columns(const SourceTable& /*table*/) { return {}; }
};

}  // namespace starsink
