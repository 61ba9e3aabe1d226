#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace starsink::formats {

/// Where a record stands in its database's log. It compares with that of another record of the same producer. If the
/// two are equal, their order is not known.
using LogMoment = std::array<uint64_t, 3>;

/// What a record says about its order.
struct LogMark {
  std::optional<LogMoment> moment;
  bool is_statement = false;  ///< It is DDL or a TRUNCATE.
  std::string table;          ///< The id of the statement's table, if the record names one.
};

/// Orders the records of a producer that may send a table's statements by another way than its rows.
struct LogOrder {
  /// Reads a record without decoding its rows. Throws kBadData if it is malformed.
  LogMark (*read)(std::string_view record);
  /// A test that is quick enough for every row. If it fails, the record is no statement.
  bool (*may_be_statement)(std::string_view record);
  /// The producer writes statements to the first partition of the rows' topic.
  bool uses_first_partition = false;
};

extern const LogOrder kDebeziumOrder, kCanalOrder, kMaxwellOrder;

}  // namespace starsink::formats
