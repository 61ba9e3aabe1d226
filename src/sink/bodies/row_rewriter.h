#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include "base/json_cursor.h"
#include "sink/bodies/load_plan.h"
#include "sink/bodies/read_back.h"
#include "sink/protocol/session.h"
#include "sink/rows/key.h"

namespace starsink::sink {

/// A row that could not be rewritten, and its source transaction.
struct BadRow {
  const Entry* row = nullptr;
  TxnNumber txn = 0;
};

inline constexpr std::string_view kNoRowToUpdate =
    "the update leaves columns unchanged, but no stored row has its key; load the existing rows first, or have the "
    "source send whole rows (in PostgreSQL, REPLICA IDENTITY FULL)";

/// Builds the JSON of rows that cannot be sent as they were written. These are rows from before a schema change, and
/// rows that take some columns from an earlier row, the stored row or a default.
class RowRewriter {
 public:
  /// `budget` is about how many bytes of rows it may read back or write at a time.
  RowRewriter(const LoadPlan& plan, const Selection& selection, Session& session, size_t budget);

  /// Not to be called while `is_writing`.
  void add(const Entry& row, TxnNumber txn);
  /// Whether enough rows have been added for one query.
  [[nodiscard]] bool full() const;
  /// Whether `write` has stopped at its budget, and must be called again for the other rows.
  [[nodiscard]] bool is_writing() const { return written_ > 0; }
  /// Appends the added rows to `out`, or at least one of them. The first large row and all after it go to `later`, as
  /// further bodies. Throws kBadData if a row cannot be completed, and sets `bad_row`, unless the row would be valid in
  /// a load of its own.
  Task<> write(std::string& out, std::deque<std::string>& later);
  /// Instead of writing the added rows, returns whether one has a stored AUTO_INCREMENT number that it would lose if
  /// the load left the numbers to the server.
  Task<bool> has_number_at_stake();
  /// Instead of writing the added rows, adds to `found` the updates behind them that have no row to update. It finds
  /// only those that stay bad whichever other rows are rejected.
  Task<> find_rowless_updates(std::unordered_set<const Entry*>& found);

  std::optional<BadRow> bad_row;

 private:
  using Values = std::vector<std::string_view>;
  struct Draft {
    BadRow source;
    std::vector<const Entry*> chain;  ///< The row and the earlier rows that it takes values from, latest first.
    std::vector<Values> keys;  ///< The keys that the stored row may have, likeliest first; empty if it is not needed.
    Values freed_key;  ///< The key that the row takes from another, if no position shows whether it has done so before.
    bool starts_whole = false;  ///< The oldest row of the chain replaces the stored one.
  };

  void read_into(Values& values, const Entry& row);
  Values values_of(const Entry& row);
  [[nodiscard]] bool needs_a_row(const Draft& draft) const;
  std::vector<const Entry*> trace(Draft& draft);
  bool want_stored_values(const Draft& draft);
  void forget_drafts();
  const std::vector<std::string>* look_up(const Draft& draft);
  const std::vector<std::string>* find_stored(const Draft& draft);
  size_t count_applied(const Draft& draft, const std::vector<std::string>* stored);
  Values merge(const Draft& draft);
  void demand_not_moved_yet(const Draft& draft, const Values& stated, const std::vector<std::string>& stored);
  void fill_defaults(Values& values, const Draft& draft);
  void append_json(std::string& out, const Values& values, bool removes) const;
  [[noreturn]] void refuse_missing_input(const Draft& draft, const Column& field);
  [[noreturn]] void refuse_new_row(const Draft& draft, const Column& number);
  [[noreturn]] void refuse(const Draft* draft, std::string_view why);

  const LoadPlan& plan_;
  const Selection& selection_;
  Session& session_;
  const size_t budget_;
  KeyMaker keys_;
  ReadBack stored_;  ///< It has one request for each draft.
  std::vector<JsonMember> fields_;
  std::vector<Draft> drafts_;
  size_t written_ = 0;                     ///< How many of the drafts have been written.
  std::vector<std::string> defaults_;      ///< Each column's default as JSON, filled in when a row first needs it.
  std::vector<size_t> timestamp_columns_;  ///< The columns of the load that default to CURRENT_TIMESTAMP.
  bool lists_row_number_ = false;
};

}  // namespace starsink::sink
