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
#include "formats/record.h"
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
  /// `history` is what `changed_history` last gave for the stream.
  LogProgress(const config::Settings& settings, const LogStream& stream, std::string_view history);

  [[nodiscard]] const std::string& partition() const { return partition_; }
  [[nodiscard]] const LogRange& range() const { return range_; }
  /// Whether the stored positions were made up; see `LogNote::mixed`.
  [[nodiscard]] bool was_mixed() const { return was_mixed_; }

  /// Checks the stream against a stored position. If that is a table's, it matters only once the table gets a row.
  void expect(const Position& stored, const std::optional<TableName>& table);

  void begin_file() {
    previous_in_file_ = 0;
    file_is_known_ = false;
  }
  /// Call before each record is decoded.
  void add_record(const formats::Record& record);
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
  [[nodiscard]] uint64_t highest() const { return highest_; }

  /// If the next transaction is at this position, and belongs between two files that have been loaded: that gap.
  [[nodiscard]] std::optional<LogRange> gap_around(uint64_t position) const;
  /// Whether a target of the shape had a position of its own at or beyond this one when the run began.
  bool has_position_in(const Shape& shape, ChangeSink& sink, uint64_t position) const;
  /// As `LogHistory::changed_since` and `add_change`.
  [[nodiscard]] bool changed_since(std::string_view table, uint64_t position, bool truncated) const;
  void note_change(std::string_view table, uint64_t position, bool truncates);
  /// Whether the last transaction began a file, so that the history must be stored along with it.
  [[nodiscard]] bool began_file() const { return began_file_; }
  /// The text to store, unless it is the same as before.
  std::optional<std::string> changed_history();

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
  void check_history(uint64_t position);
  void extend_history(uint64_t position);
  void extend_head(uint64_t position);
  void go_back();
  void doubt(Expectation& expected, const std::string& reason) const;
  [[noreturn]] void refuse(const std::string& reason, const std::optional<TableName>& table = {}) const;

  const config::Settings& settings_;
  const formats::LogPositions& log_;
  const std::string partition_;
  const LogRange range_;
  const uint64_t furthest_stored_;
  const bool was_mixed_;
  LogHistory history_;
  bool history_is_void_;  ///< Several streams have come under this name, so the history says nothing.
  bool history_changed_ = false;
  bool file_is_known_ = false;  ///< The current file has had a transaction of the history.
  bool began_file_ = false;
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
  uint64_t follows_ = 0;  ///< The position of the transaction before it in its file, or 0.
  bool in_head_ = false;
  bool is_old_ = false;                    ///< It was loaded so long ago that it cannot be compared.
  const Transaction* repeated_ = nullptr;  ///< The transaction that it repeats, judging by what has been read of it.
};

}  // namespace starsink::sources::file
