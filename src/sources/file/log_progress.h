#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "change/change_sink.h"
#include "formats/format.h"
#include "sources/file/log_stream.h"
#include "starsink/writer.h"

namespace starsink::sources::file {

/// What is stored with a log position, such as an LSN, to tell the stream from any other. A stream is known by its
/// head: its first transaction, and those that follow it at consecutive positions, as the parts of a snapshot do.
struct LogNote {
  uint64_t first = 0;  ///< The position of the first transaction. Release 1.0.0 stored no head, so it may be 0.
  uint64_t last = 0;   ///< The position of the head's last transaction.
  uint64_t first_hash = 0;
  uint64_t hash = 0;      ///< Of the whole head.
  uint64_t follower = 0;  ///< A hash of the path, if the stream was being followed.
  bool mixed = false;     ///< Positions in the input have gone back, so the stored ones were made up.

  static LogNote of(const Position& position);
  [[nodiscard]] std::string text() const;
  bool operator==(const LogNote&) const = default;
};

/// Follows the transactions of a format with `Format::log_positions`. It gives each its position, notices those that
/// the database sends twice, and notices a stream that is not the one whose position is stored.
class LogProgress {
 public:
  LogProgress(const config::Settings& settings, const LogStream& stream);

  /// Checks the stream against a stored position. If that is a table's, it matters only once the table gets a row.
  void expect(const Position& stored, const std::optional<TableName>& table);

  void begin_file() { previous_in_file_ = 0; }
  /// Call before each record is decoded.
  void add_record(std::string_view text);
  /// The calls below throw FatalDataError if the stored position cannot be trusted for this stream.
  void begin(std::optional<uint64_t> position);
  void add_change(const Change& change);
  void add_truncate(const SourceTable& table);
  /// The open transaction has a record that cannot be read, so it cannot be compared with a repeat.
  void add_unreadable();
  /// Call for each change that is to be written to the sink.
  void use_tables(const Shape& shape, ChangeSink& sink);
  /// Returns the position to store, or nullopt if the whole transaction is to be dropped.
  std::optional<Position> end();

  /// Whether this run has had the open transaction before.
  [[nodiscard]] bool repeats() const { return repeated_ != nullptr || is_old_; }
  /// Whether older rows have been written since this run had it, so that keyed tables need it again.
  [[nodiscard]] bool needs_rewriting() const { return repeats() && note_.mixed; }
  /// The lowest position that the open transaction, or else the next, can get.
  [[nodiscard]] uint64_t lowest_position() const { return std::max(open_.value_or(0), last_given_ + 1); }

 private:
  struct Expectation {
    uint64_t position;
    LogNote note;
    std::optional<TableName> table;
    bool matters;
    std::string doubt;
  };
  struct Transaction {
    uint64_t position = 0;
    uint64_t first_change = 0;  ///< A hash of the first change's values.
    uint64_t changes = 0;       ///< A hash of all of them.
    bool damaged = false;
  };

  void add_hash(uint64_t hash);
  [[nodiscard]] bool differs(uint64_t Transaction::* hash) const;
  void check_begin(uint64_t position);
  void extend_head(uint64_t position);
  void go_back();
  void doubt(Expectation& expected, const std::string& reason) const;
  [[noreturn]] void refuse(const std::string& reason, const std::optional<TableName>& table = {}) const;

  const config::Settings& settings_;
  const formats::LogPositions& log_;
  const std::string partition_;
  std::vector<Expectation> expected_;
  std::set<std::string> source_tables_;  ///< Those whose targets have been looked up.
  std::deque<Transaction> recent_;       ///< By rising position.
  bool forgot_some_ = false;
  LogNote note_;
  std::string note_text_;
  uint64_t first_ = 0;       ///< The position of this run's first transaction.
  uint64_t highest_ = 0;     ///< The highest position that has ended.
  uint64_t last_given_ = 0;  ///< It differs from `highest_` only if the input is mixed.
  uint64_t previous_in_file_ = 0;

  // The open transaction.
  std::optional<uint64_t> open_;
  Transaction transaction_;
  uint64_t text_hash_ = 0;
  bool in_head_ = false;
  bool is_old_ = false;                    ///< It was loaded so long ago that it cannot be compared.
  const Transaction* repeated_ = nullptr;  ///< The transaction that it repeats, judging by what has been read of it.
};

}  // namespace starsink::sources::file
