#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_cursor.h"
#include "sink/bodies/load_plan.h"
#include "sink/protocol/session.h"
#include "sink/rows/key.h"

namespace starsink::sink {

/// A row that cannot be sent as it is.
struct BadRow {
  const Entry* row = nullptr;
  TxnNumber txn = 0;
};

/// Makes the text of rows that cannot go as they were written: those from before a schema change, and those that
/// leave columns to an earlier row, the stored one or a default.
class RowRewriter {
 public:
  RowRewriter(const LoadPlan& plan, const Selection& selection, Session& session);

  void add(const Entry& row, TxnNumber txn);
  /// Whether enough rows have been added for one query.
  [[nodiscard]] bool full() const;
  /// Appends the rows that have been added to `out`; from the first large one on, they go to `later` as further bodies.
  /// Throws kBadData if one cannot be made whole; `culprit` then has it, unless it only cannot share a load with the
  /// others.
  Task<> write(std::string& out, std::deque<std::string>& later);

  std::optional<BadRow> bad_row;

 private:
  using Values = std::vector<std::string_view>;
  struct Draft {
    BadRow source;
    std::vector<const Entry*> chain;  ///< The row, and those before it that it builds on, latest first.
    std::vector<Values> keys;         ///< Under which the stored row may be, if it is needed.
  };

  void read_into(Values& values, const Entry& row);
  Values values_of(const Entry& row);
  [[nodiscard]] bool needs_a_row(const Draft& draft) const;
  Task<> fetch();
  [[nodiscard]] std::string key_condition(const Values& key) const;
  Values merge(const Draft& draft);
  void fill_defaults(Values& values, const Draft& draft);
  void append_json(std::string& out, const Values& values, bool removes) const;
  [[noreturn]] void refuse(const Draft* draft, std::string_view why);

  const LoadPlan& plan_;
  const Selection& selection_;
  Session& session_;
  KeyMaker keys_;
  std::vector<JsonMember> fields_;
  std::vector<Draft> drafts_;
  std::vector<bool> wanted_;  ///< By column: some draft needs its stored value.
  std::vector<std::pair<Key, std::vector<std::string>>> stored_;
  std::vector<std::string> defaults_;      ///< By column, as JSON, once a row has needed it.
  std::vector<size_t> timestamp_columns_;  ///< The columns of the load that default to CURRENT_TIMESTAMP.
};

}  // namespace starsink::sink
