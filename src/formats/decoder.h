#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "change/change.h"
#include "change/declared_columns.h"
#include "change/letter_header.h"
#include "config/settings.h"
#include "formats/record.h"

namespace starsink::formats {

using config::Transactions;

struct DecoderOptions {
  std::string format = "events";
  std::optional<Transactions> transactions;  ///< Unset: the format's default.
  std::string table;  ///< The source table id of records that name no table. If it is empty, their topic is used.
  /// The input may fall silent without ending, so a transaction must not wait for the next one to show that it ended.
  /// Debezium rows outside BEGIN and END then commit one by one, unless `transactions` is kMarked.
  bool endless = false;
  bool need_positions = false;  ///< A format with `Format::log_positions` refuses a transaction that has no position.
  size_t max_nesting = 128;     ///< How deeply one value may be nested.
  size_t cache_bytes = size_t{64} << 20;  ///< What the process's decoders share for their shapes; see ShapeCache.
  bool sanitize = false;                  ///< Messages leave out what may be a row's values.
  config::FormatSettings settings;
  DeclaredColumns* declared = nullptr;  ///< Shared with the job's other decoders. If null, the decoder has its own.
};

/// Receives the events that a decoder finds in a record. Views are valid only during the call. If a call throws, the
/// decoder emits no more events of that record, not even the end of its transaction.
class DecoderOutput {
 public:
  virtual ~DecoderOutput() = default;

  /// The following events belong to this partition; see `Format::has_partitions`. It is "0" until the first call.
  virtual void on_partition(std::string_view /*name*/) {}
  /// Called only by formats that mark the start of a transaction. `position` is its place in the database's log.
  virtual void on_begin(std::optional<uint64_t> /*position*/) {}
  virtual void on_change(const Change& change) = 0;
  /// Offers an upsert whose row has not been parsed. The row is probably valid and of this shape, but need not be.
  /// Return true after doing what `on_change` would do, or false after doing nothing; the decoder then parses the row.
  virtual bool on_unparsed_row(const Shape& /*shape*/, std::string_view /*text*/) { return false; }
  virtual void on_truncate(const SourceTable& table) = 0;
  virtual void on_ddl(const Ddl& ddl) = 0;
  /// Ends the transaction, which may be empty. Every change, truncate and DDL step belongs to a transaction.
  virtual void on_end(std::optional<uint64_t> /*position*/) {}
  /// Like `on_end`, when the current record reveals that the transaction ended with the previous record. The current
  /// record is not part of it, so an offset that is stored for it must be that of the previous record.
  virtual void on_late_end(std::optional<uint64_t> position) { on_end(position); }
  /// The open transaction was cut off and will be sent again, so its rows must be dropped.
  virtual void on_abort() {}
  /// The open transaction lacks records that will not come, so it must not be stored. Its end is reported next.
  virtual void on_incomplete(const std::string& /*reason*/) {}
  /// The next transaction is a dead letter.
  virtual void on_dead_letter(const LetterHeader& /*header*/) {}
  /// A warning for the user, for example that a title line was skipped.
  virtual void on_notice(std::string_view /*text*/) {}
  /// Whether the pipeline takes the changes of this table.
  virtual bool takes_table(const SourceTable& /*table*/) { return true; }
  /// Returns the columns of the table's target, or none if it does not exist. It may ask the server.
  virtual std::vector<std::string> target_columns(const SourceTable& /*table*/) { return {}; }
  /// See `ChangeSink::stores_only_text`.
  virtual std::optional<bool> stores_only_text(const Shape& /*shape*/) { return std::nullopt; }
  /// Runs a RecordScan of the current input. Its records may start before the current one; their `line` tells.
  virtual void look_ahead(const RecordVisit& /*visit*/) {}
};

/// How a record relates to a preceding delete that has `Change::may_move`.
enum class AfterDelete {
  kUnrelated,
  kTombstone,  ///< It is the delete's tombstone, so the next record decides.
  kNewKey,     ///< It inserts the same row under a new key, perhaps without the values that only the stored row has.
};

/// Where a record that could not be decoded stands in its source transaction.
enum class BadRecord {
  kLast,     ///< It ends the open transaction, or stands alone.
  kNotLast,  ///< A later record of the current partition ends its transaction.
  kUnknown,  ///< It may be any record of any partition's open or next transaction.
};

/// Turns the records of one ordered stream (a file, a request, a Kafka partition) into events. Not thread-safe.
class Decoder {
 public:
  virtual ~Decoder() = default;

  [[nodiscard]] virtual ChangeTraits traits() const { return {}; }

  /// Emits the record's events. A bad record throws kBadData before any of its changes is emitted; the caller adds the
  /// place to the message, and may continue with the next record. Throws kConfig if the producer's options or ours are
  /// wrong. The record may have Confluent's framing.
  virtual void decode(const Record& record, DecoderOutput& output) = 0;
  /// Emits nothing. A malformed record counts as unrelated.
  virtual AfterDelete classify_after_delete(const Record& /*deletion*/, const Record& /*next*/) {
    return AfterDelete::kUnrelated;
  }
  /// Emits one update for both records of a kNewKey. Call it instead of `decode`.
  virtual void decode_key_change(const Record& /*deletion*/, const Record& /*creation*/, DecoderOutput& /*output*/) {}
  /// Call at the end of the input. It ends a transaction whose end is implied. One that lacks its marker stays open.
  virtual void finish(DecoderOutput& /*output*/) {}
  /// Whether the current partition has a transaction that a later record will end. If so, a bad record belongs to it.
  [[nodiscard]] virtual bool in_transaction() const { return false; }
  /// Call after `decode` has failed, to go on without the record. It may emit `on_partition`. The text need not be
  /// JSON.
  virtual BadRecord skip_bad_record(std::string_view /*text*/, DecoderOutput& /*output*/) {
    return in_transaction() ? BadRecord::kNotLast : BadRecord::kLast;
  }
  /// Prepares for another input. Shapes are kept, with their memos.
  virtual void reset() {}
};

/// Removes Confluent's five-byte prefix from a Kafka key or value that has one. Throws kBadData on Avro and Protobuf.
std::string_view strip_confluent_framing(std::string_view bytes);

// A dead-letter file is in the events format, whatever the pipeline's format is.

/// The version of that file which this build reads and writes.
inline constexpr int kDeadLetterVersion = 1;
/// Whether a file is a dead-letter file, judging by its first 64 bytes or more.
bool is_dead_letter_file(std::string_view start);
/// Changes a pipeline's options into those that read a dead-letter file.
DecoderOptions for_dead_letters(DecoderOptions options);

}  // namespace starsink::formats
