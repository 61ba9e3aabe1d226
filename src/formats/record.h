#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "starsink/error.h"

namespace starsink::formats {

/// One JSON value, or one CSV row.
struct Record {
  std::string_view text;  ///< Empty for a Kafka record with a null value.
  uint64_t line = 0;      ///< The line on which the record starts, counted from 1.
  /// The offset just past the record, in the input after decompression and conversion to UTF-8. It rises with each
  /// record, and depends neither on how the bytes arrived nor on whether a line break follows.
  uint64_t end = 0;
  std::string_view key;            ///< Kafka only.
  std::string_view topic;          ///< Kafka only.
  uint64_t blank_lines_above = 0;  ///< CSV only: those between the previous record and this one.
  /// Set if the record was too long to keep: the XXH3 hash of its text. `text` then only says so.
  std::optional<uint64_t> omitted_hash;
};

/// Returns whether to go on. The record is valid only during the call.
using RecordVisit = std::function<bool(const Record&)>;
/// Visits the records of one input that are at hand, and never waits for more. A visit may start another scan.
using RecordScan = std::function<void(const RecordVisit&)>;

/// Rejects the input as bad data. The caller that knows the place adds it to the message.
[[noreturn]] inline void refuse(const std::string& reason) { throw Error(ErrorKind::kBadData, reason); }

inline void refuse_if_omitted(const Record& record) {
  if (record.omitted_hash) refuse(std::string(record.text));
}

}  // namespace starsink::formats
