#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "config/loader.h"
#include "config/settings.h"
#include "formats/decoder.h"
#include "formats/framing/framer.h"
#include "formats/log_order.h"
#include "formats/source_times.h"

namespace starsink::formats {

/// Describes the positions of a format whose transactions carry their place in the database's log, such as an LSN.
/// A file source resumes such a format by these positions, and not by the offset in the file.
struct LogPositions {
  std::string_view
      partition;  ///< The name under which the position is stored, for all files together. A colon and more may follow.
  /// The position of a record that begins or ends a transaction. Nullopt for any other record, and for a malformed one.
  std::optional<uint64_t> (*of_marker)(std::string_view record);
  /// Whether a record begins a transaction, with or without a position.
  bool (*begins)(std::string_view record);
  /// A position as the database prints it.
  std::string (*text)(uint64_t position);
  std::string_view remedy;  ///< The error message for a row that has no position.
};

/// All that code outside a format may know about it. Each format defines one, and registry.cpp lists them.
struct Format {
  std::string_view name;  ///< The value of `source.format`.
  std::unique_ptr<Decoder> (*make_decoder)(const DecoderOptions& options);

  /// Records are delimited rows, and not JSON values.
  bool delimited = false;
  /// Each file may start with a header, which the decoder finds with the help of the target's columns.
  bool has_header = false;
  /// Every transaction is marked, even one of a single row. In other formats an unmarked record stands for itself.
  bool marks_every_transaction = false;
  /// The decoder refuses transaction markers unless it is given Transactions::kMarked.
  bool markers_are_opt_in = false;
  /// With Transactions::kMarked, records name partitions whose transactions may interleave.
  bool has_partitions = false;
  /// The decoder emits deletes with `Change::may_move`, which wait for the next record.
  bool delays_deletes = false;
  /// The producer can write its transaction markers to a Kafka topic of their own.
  bool has_transaction_topic = false;
  const LogPositions* log_positions = nullptr;
  const LogOrder* log_order = nullptr;
  const RawLineBreaks* raw_breaks = nullptr;
  ReadSourceTime source_time = nullptr;
};

/// For `Format::make_decoder`.
template <typename Concrete>
std::unique_ptr<Decoder> construct(const DecoderOptions& options) {
  return std::make_unique<Concrete>(options);
}

std::span<const Format* const> all_formats();
/// `name` must be that of a format.
const Format& format_named(std::string_view name);
inline const Format& format_of(const config::Settings& settings) { return format_named(settings.source.format); }

inline std::unique_ptr<Decoder> make_decoder(const DecoderOptions& options) {
  return format_named(options.format).make_decoder(options);
}

/// Returns `options` with the check of `source.encoding`, which the loader cannot make because it does not link ICU.
config::LoadOptions with_encoding_check(config::LoadOptions options = {});

DecoderOptions decoder_options(const config::Settings& settings);
FramerOptions framer_options(const config::Settings& settings);

/// A stored position as text for the user: as the database prints it if it is a log position, and otherwise a number.
std::string position_text(std::string_view partition, uint64_t offset);

}  // namespace starsink::formats
