#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "change/change.h"
#include "config/format_choices.h"
#include "formats/record.h"

namespace starsink::formats {

using config::Format;

enum class Transactions {
  kDefault,  ///< Marked where the format has boundaries; events, json and csv are per row.
  kMarked,
  kPerRow,
};

/// The version that this build writes to, and reads from, a dead-letter file.
inline constexpr int kDeadLetterVersion = 1;

struct DecoderOptions {
  Format format = Format::kEvents;
  Transactions transactions = Transactions::kDefault;
  std::string table;  ///< The source table id of records that name none. If empty, their topic is.
  /// The input may fall silent without ending. Debezium rows outside BEGIN and END then commit one by one, unless
  /// `transactions` is kMarked, instead of waiting for a row with another transaction id.
  bool endless = false;
  bool need_positions = false;  ///< wal2json must carry LSNs.
  size_t max_nesting = 128;     ///< Of one value.
  /// Maxwell leaves out unchanged columns (a minimal binlog row image) rather than NULL ones.
  bool absent_unchanged = false;
  std::string unavailable_value = "__debezium_unavailable_value";
  std::optional<char> csv_delimiter;  ///< If unset, it is found from the header.
  std::string csv_null = "\\N";       ///< Unquoted, it is NULL, as an empty field is.
  bool csv_header = true;             ///< Without one, fields are the target's columns in order.
};

/// What a record is to a delete before it that has `Change::may_move`.
enum class Sequel {
  kUnrelated,
  kTombstone,  ///< It says nothing new, and the next record decides.
  kNewKey,     ///< The row again under its new key, less values that only the stored row has.
};

/// Turns the records of one ordered stream (a file, a request, a Kafka partition) into events. For one thread.
class Decoder {
 public:
  virtual ~Decoder() = default;

  /// Emits the record's events, or throws kBadData having emitted none of its changes; the caller adds the place, and
  /// may go on with the next record. Throws kConfig if the stream was made with, or is read with, the wrong options.
  /// Confluent's framing is removed here.
  virtual void decode(const Record& record, Handler& handler) = 0;
  /// Emits nothing. A malformed record is unrelated.
  virtual Sequel sequel(const Record& /*deletion*/, const Record& /*next*/) { return Sequel::kUnrelated; }
  /// In place of `decode` for both records of a kNewKey: emits one update.
  virtual void decode_key_change(const Record& /*deletion*/, const Record& /*creation*/, Handler& /*handler*/) {}
  /// The input has ended. Ends a transaction whose end is only implied; a marked one stays open.
  virtual void finish(Handler& /*handler*/) {}
  /// Whether a later record will end the current partition's transaction. A bad record is part of it if so, and is
  /// a transaction of its own if not.
  [[nodiscard]] virtual bool in_transaction() const { return false; }
  /// Makes ready for another input. Shapes are kept, with their memos.
  virtual void reset() {}
};

std::unique_ptr<Decoder> make_decoder(const DecoderOptions& options);

/// A Kafka key or value less Confluent's five-byte prefix, if it has one. Throws kBadData on Avro and Protobuf.
std::string_view strip_confluent_framing(std::string_view bytes);

}  // namespace starsink::formats
