#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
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
};

/// A source transaction that will not be stored. The views are valid only during the call of the hook.
struct Rejection {
  std::string_view partition;
  std::string_view reason;
  /// Calls its argument for each row. The rows of each table come in the order in which they were written.
  std::function<void(const std::function<void(const RejectedRow&)>&)> for_each_row;
  /// kConfig if the rows are valid, but the transaction writes more tables than the cluster can have open.
  ErrorKind kind = ErrorKind::kBadData;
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
};

}  // namespace starsink
