#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "change/change.h"
#include "change/letter_header.h"
#include "change/log_moment.h"
#include "starsink/error.h"
#include "starsink/writer.h"

namespace starsink {

/// What becomes of a source transaction that has a bad row.
enum class BadRows {
  kAsConfigured,  ///< It goes to the dead-letter file. If the pipeline has none, the run stops.
  kStop,          ///< The run stops, even if the pipeline has a dead-letter file.
  kRefuse,        ///< Only that transaction fails, and the source reports the failure to whoever sent it.
};

struct ChangeSinkOptions {
  size_t subtask = 0;
  std::string partition;  ///< The name under which the position is stored.
  ChangeTraits traits;
  BadRows bad_rows = BadRows::kAsConfigured;
  /// Each partition is one file, and places are its lines. An edit of the file changes the later positions.
  bool reads_files = false;
  /// The partitions with this option are parts of one stream, each read after the last was closed. So one may have
  /// changes that the producer has sent in an earlier one.
  bool continues_stream = false;
  /// A later run gets the changes again unless their position was stored, so a table can be parked.
  bool can_be_read_again = false;
  /// Turns `ChangeTags::place` into text such as "changes.ndjson:17". It is called from any thread, also after the
  /// source is gone, so it must own what it uses.
  std::function<std::string(uint64_t place)> describe = [](uint64_t place) { return "line " + std::to_string(place); };
  /// Reads where the current change or statement stands in its database's log, which is too slow for every row. Set if
  /// a table's statements may come by another partition than its rows.
  std::function<std::optional<LogMoment>()> log_moment;
};

struct ChangeTags {
  uint64_t place = 0;  ///< Where the change came from, for messages.
  /// An earlier run has stored the change. The sink counts it and learns the table's columns from it, but writes
  /// nothing and changes no table.
  bool already_stored = false;
  /// The lowest position at which the change's transaction can end, or 0 if that is not known. A target whose own
  /// position has reached it is treated as if `already_stored` were set.
  uint64_t offset = 0;
  /// For a TRUNCATE or a step of DDL: a hash of the record that has the statement.
  uint64_t statement = 0;
};

/// The key of a mark which says that `ChangeSink::recall` is of use for a partition, from the mark's offset on.
inline constexpr const char* kRecallMark = "recall";

/// Takes the changes of one source partition, in order, and stores each source transaction whole or not at all. It
/// knows nothing of records or formats. A source gets one from `SourceContext::open`, and a stage that rewrites
/// changes implements one by wrapping another.
///
/// Only one thread at a time may use the sinks and the writer of one subtask. Calls block while the buffer is full.
/// A bad row fails its transaction as `ChangeSinkOptions::bad_rows` says; without a dead-letter file, the call throws
/// kBadData. Errors name the table but not the place, which the caller adds with PlacedError. Destroying the sink
/// drops its open transaction. Transactions that were committed are still stored.
class ChangeSink {
 public:
  virtual ~ChangeSink() = default;

  /// Starts a transaction; the previous one must have been committed or aborted. A source whose input does not mark
  /// the start may leave this call out.
  virtual void begin() = 0;
  /// Says that the next transaction is this dead letter, so that what is newer than it can be spared.
  virtual void begin_letter(const LetterHeader& /*header*/) {}
  virtual void write(const Change& change, ChangeTags tags) = 0;
  /// Offers an upsert as JSON text that has not been parsed, and that need not be valid or of this shape. Returns false
  /// after doing nothing if the text cannot be stored as it is. A stage that needs the values keeps this default.
  virtual bool try_upsert(const Shape& /*shape*/, std::string_view /*json*/, uint64_t /*place*/) { return false; }
  /// Shows a change from before the place at which reading has resumed, so that it is known if the producer sends it
  /// again. It has no other effect.
  virtual void recall(const Change& /*change*/) {}
  virtual void truncate(const SourceTable& table, ChangeTags tags) = 0;
  virtual void alter(const Ddl& ddl, ChangeTags tags) = 0;
  /// Marks the open transaction as bad. `input` is the text that could not be turned into changes, if there is any.
  /// Under `dead-letter.scope: row`, only that text is set aside.
  virtual void reject(const std::string& reason, std::optional<std::string_view> input, uint64_t place) = 0;

  /// Ends the transaction, which may be empty, and returns before it is stored. A position needs a claimed partition
  /// (`Writer::resume`), and must be higher than the last one given to this sink. `done` reports when the transaction
  /// is visible, and only then may the source acknowledge it upstream. `autocommit` says that the source has no
  /// transactions of its own, so that this one need not keep its order with those of other tables; see
  /// `Writer::end_record`.
  virtual void commit(std::optional<Position> position, Completion done, bool autocommit) = 0;
  /// Drops the open transaction, if there is one.
  virtual void abort() = 0;
  /// Whether the open transaction has anything to store, or was rejected.
  [[nodiscard]] virtual bool has_changes() const = 0;
  /// Makes the next transactions those of another partition, which continues this one, as the next file of an input
  /// does. No transaction may be open.
  virtual void move_to(const std::string& partition) = 0;

  /// Writes input that belongs to no transaction to the dead-letter file, in its turn. The pipeline must have such a
  /// file.
  virtual void set_aside(const std::string& reason, std::string_view input, uint64_t place) = 0;
  /// Whether the routes send this shape's table anywhere.
  virtual bool has_target(const Shape& shape) = 0;
  virtual bool routes_to(const Shape& shape, const TableName& table) = 0;
  /// Whether every target of the shape exists, and replaces a row that it is given again.
  virtual bool undoes_repeats(const Shape& shape) = 0;
  /// Whether some target of the shape exists, in which a row may replace an earlier one.
  virtual bool has_keyed_target(const Shape& shape) = 0;
  /// Looks up the table's first target, and returns the columns that rows can give to it. Returns none if there is no
  /// target or it does not exist. If the pipeline file does not name the progress database, the target's database
  /// becomes it; see `Writer::knows_progress_database`.
  virtual std::vector<std::string> look_up_target(const SourceTable& table) = 0;
  /// Whether the shape's first target stores all its columns as text. Nullopt if there is none, or it does not exist.
  virtual std::optional<bool> stores_only_text(const Shape& shape) = 0;
};

/// Bad data that stops the run even if there is a dead-letter file, because every later row would be bad too.
class FatalDataError : public Error {
 public:
  explicit FatalDataError(const std::string& message) : Error(ErrorKind::kBadData, message) {}
};

/// Whether the error concerns only the rows at hand, so that the run can go on without their transaction.
inline bool is_bad_row(const Error& error) {
  return error.kind() == ErrorKind::kBadData && dynamic_cast<const FatalDataError*>(&error) == nullptr;
}

/// An error whose message starts with the place in the input where it occurred.
class PlacedError : public Error {
 public:
  PlacedError(const std::string& place, const Error& cause)
      : Error(cause.kind(), place + ": " + cause.what()), cause_(cause) {
    set_table(cause.table());
  }

  [[nodiscard]] const Error& cause() const { return cause_; }

 private:
  Error cause_;
};

}  // namespace starsink
