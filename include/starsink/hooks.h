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

struct CommitReport {
  std::string_view label;
  size_t tables = 0;
  uint64_t rows = 0;  ///< As sent, after keeping one row per key.
  uint64_t bytes = 0;
  std::chrono::microseconds latency{};  ///< From the first attempt until visible.
};

struct RejectedRow {
  enum class Kind { kUpsert, kUpdate, kRemove, kTruncate, kUnread };
  Kind kind = Kind::kUpsert;
  const TableName* table = nullptr;  ///< Null for kUnread.
  std::string_view text;             ///< A JSON object, or for kUnread what `Writer::reject` was given.
  std::string_view old_key;          ///< For an update that changed its key, a JSON object.
  uint64_t place = 0;
};

/// A source transaction that will not be stored. Its views last for the call.
struct Rejection {
  std::string_view partition;
  std::string_view reason;
  /// Visits its rows: each table's in the order written.
  std::function<void(const std::function<void(const RejectedRow&)>&)> for_each_row;
  /// kConfig if its rows are sound, and it only has more tables than the cluster can hold open.
  ErrorKind kind = ErrorKind::kBadData;
};

enum class Verdict {
  kStop,    ///< The subtask fails, with the rejection's kind.
  kSkip,    ///< The rows are safe elsewhere: go on, store the position, and complete the transaction without error.
  kRefuse,  ///< Go on, but do not store its position, and complete it with kBadData. A later position passes it.
};

/// What the host hears from a sink. All are optional. They run on the sink's threads, perhaps several at once, and must
/// not call the sink. An exception from one fails the subtask.
struct Hooks {
  /// The library writes no output of its own.
  std::function<void(LogLevel, std::string_view)> log;
  std::function<void(const CommitReport&)> on_commit;
  /// Each DDL statement, before it is sent; in a dry run, in place of sending it.
  std::function<void(std::string_view sql)> on_ddl;
  /// Decides on a transaction that the server, or `Writer::reject`, refused. Without it the verdict is kStop.
  std::function<Verdict(const Rejection&)> on_rejected;
  /// Words for `Tags::place` in messages, such as "changes.ndjson:17".
  std::function<std::string(std::string_view partition, uint64_t place)> describe_place;
};

}  // namespace starsink
