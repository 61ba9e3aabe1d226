#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "starsink/error.h"
#include "starsink/schema.h"

namespace starsink {

enum class LogLevel { kDebug, kInfo, kWarning, kError };

/// Describes one StarRocks transaction that has become visible.
struct CommitReport {
  std::string_view label;
  size_t tables = 0;
  uint64_t rows = 0;  ///< The rows that were sent, after only the last row of each key was kept.
  uint64_t bytes = 0;
  std::chrono::microseconds latency{};  ///< From the first attempt until the rows were visible.
};

/// One row of a rejected source transaction. kUnread stands for input that was passed to `Writer::reject`.
struct RejectedRow {
  enum class Kind { kUpsert, kUpdate, kRemove, kTruncate, kUnread };
  Kind kind = Kind::kUpsert;
  const TableName* table = nullptr;  ///< Null for kUnread.
  std::string_view text;             ///< A JSON object; for kUnread, the text given to `Writer::reject`.
  std::string_view old_key;          ///< The former key as a JSON object, if an update changed the key.
  uint64_t place = 0;

  // The remaining fields serve starsink's own dead-letter file, and may change in any release.

  const TableSchema* schema = nullptr;  ///< What the row was written for. Null for kUnread.
  bool partial = false;                 ///< The columns that `text` lacks keep their stored values.
  std::string_view partition;
  /// Orders source transactions: about when this one was sealed into a batch, in nanoseconds of the steady clock. It
  /// rises with each transaction of a subtask.
  uint64_t moment = 0;
};

using RowVisitor = std::function<void(const RejectedRow&)>;

/// The rows of a source transaction that will not be stored. That is all of them, unless the server refuses a row in
/// per-table mode: each table then commits by itself, and one that refuses reports only its own rows. A TRUNCATE that
/// has run is not among them. The views are valid only during the call of the hook.
struct Rejection {
  std::string_view partition;
  std::string_view reason;
  /// Calls its argument for each row. The rows of each table come in the order in which they were written.
  std::function<void(const RowVisitor&)> for_each_row;
  /// kConfig if the rows are valid, but the transaction writes more tables than the cluster can have open.
  ErrorKind kind = ErrorKind::kBadData;

  // The remaining fields serve starsink's own dead-letter file, and may change in any release.

  uint64_t moment = 0;             ///< As in RejectedRow.
  uint64_t place = 0;              ///< Of the row at fault, or else of another row of the transaction.
  std::optional<uint64_t> offset;  ///< Of the transaction's position, if it has one.
  std::string_view note;           ///< Likewise.
  size_t number = 0;               ///< Tells apart the rows of one transaction and table that are rejected one by one.
  /// Set if this table is at fault and not a row; see `Hooks::rejects_for_tables`. `kind` is then kConfig or kDenied.
  const TableName* faulty_table = nullptr;
};

/// Changes that are on their way to one table. See `Hooks::on_table_write`.
struct TableWrite {
  bool visible = false;  ///< If false, they are about to be sent, and some may yet be rejected.
  RejectedRow last;      ///< The last of them, without its text. A DROP TABLE counts as a kTruncate.
  std::function<void(const RowVisitor&)> for_each_row;
};

/// What the sink does with a rejected source transaction.
enum class Verdict {
  kStop,    ///< The subtask fails, with the rejection's kind.
  kSkip,    ///< The program has kept the rows. The sink stores the position, and reports success to the completion.
  kRefuse,  ///< The sink goes on without storing the position, and reports kBadData to the completion. The position
            ///< of a later transaction still moves the partition past this one.
};

/// Optional callbacks through which a sink reports to the program. They run on the sink's threads, possibly on several
/// at once, and must not call the sink. If a hook throws, the subtask fails with that `Error`, or with kInternal for
/// any other exception.
struct Hooks {
  /// Receives every log message. The library writes no log of its own.
  std::function<void(LogLevel, std::string_view)> log;
  std::function<void(const CommitReport&)> on_commit;
  /// Receives each DDL statement before it is sent. A dry run calls the hook and does not send the statement.
  std::function<void(std::string_view sql)> on_ddl;
  /// Decides what happens to a transaction that the server or `Writer::reject` refused. The default is kStop.
  std::function<Verdict(const Rejection&)> on_rejected;
  /// Turns `Tags::place` into text for error messages, such as "changes.ndjson:17".
  std::function<std::string(std::string_view partition, uint64_t place)> describe_place;

  // The remaining hooks serve starsink's own dead-letter file, and may change in any release.

  /// Whether a bad row of this partition is rejected alone, so that the rest of its transaction is stored. The verdict
  /// on it must not be kRefuse. `Writer::reject` without a text still rejects the whole transaction.
  std::function<bool(std::string_view partition)> rejects_rows_alone;
  /// Called before changes are sent to a table, again before each smaller part of them, and once rows are visible.
  std::function<void(const TableWrite&)> on_table_write;

  /// Serves starsink's own trial loads, and may change too. If set, it takes the messages about stalled requests in
  /// place of `log`.
  std::function<void(LogLevel, std::string_view)> log_stall;
  /// Whether a table may be parked now, instead of failing the subtask; see `Writer::park`. It serves starsink's own
  /// sources, and may change in any release.
  std::function<bool()> may_park;
  /// Trouble with one table does not fail the subtask, but sends the transactions that write to it to `on_rejected`.
  /// The table becomes outdated (`Writer::is_outdated`) if it is gone or has changed, and after a verdict of kSkip.
  bool rejects_for_tables = false;
};

}  // namespace starsink
