#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sink/bodies/load_plan.h"
#include "sink/protocol/session.h"
#include "sink/rows/key.h"

namespace starsink::sink {

/// Reads stored rows by their keys, many in one query, and holds only about `budget` bytes of them at a time.
///
/// Nothing but the server knows how long a stored value is. So a query that could pass the budget asks only for short
/// rows, and if that leaves a key without a row, another query finds out the sizes.
class ReadBack {
 public:
  using Values = std::vector<std::string_view>;  ///< JSON texts, by column.
  using Row = std::vector<std::string>;          ///< Likewise. A column that was not read has an empty text.

  ReadBack(const LoadPlan& plan, Session& session, size_t budget)
      : plan_(plan), session_(session), budget_(budget), keys_(*plan.schema), wanted_(plan.listed.size()) {}

  /// Has the column read for all requests. The key columns are read in any case.
  void want(size_t column) { wanted_[column] = true; }
  /// Adds a request, whose rows are held at the same time whatever their size. Requests are numbered from 0.
  void add_request() { requests_.emplace_back(); }
  /// Adds a key to the last request.
  void ask_for(const Values& key);
  /// Reads the request's rows unless they are held, and may drop those of earlier requests. Requests must be taken in
  /// order, after the last has been added.
  Task<> hold(size_t request);
  /// Returns null if the table has no row with this key, which must be one of the held request's.
  const Row* find(const Values& key) { return held(keys_.make(key)); }
  /// Forgets the requests and the wanted columns.
  void clear();

 private:
  struct WantedKey {
    Key key;
    std::string condition;
    size_t measured_bytes = 0;  ///< The size of its row's values in `Columns::lengths`, once that is known.
  };
  /// The columns to read, by what can be known of their sizes.
  struct Columns {
    std::vector<size_t> read;
    std::vector<std::string> lengths;  ///< SQL for the size of each column that can be long.
    std::vector<size_t> nested;        ///< No function gives the size of an ARRAY, a MAP or a STRUCT.
    size_t short_bytes = 0;            ///< The most that a row takes without those two kinds.
    size_t long_bytes = 0;             ///< The most that the columns of `lengths` add.
  };

  [[nodiscard]] Columns classify() const;
  [[nodiscard]] std::span<std::vector<WantedKey>> between(size_t first, size_t end);
  [[nodiscard]] size_t count_keys(size_t first, size_t end);
  /// The end of the requests from `first` on that fit `budget`, as far as their sizes are known. It takes at least one.
  [[nodiscard]] size_t end_of_fitting(size_t first, const Columns& columns, size_t budget) const;
  /// Selects the key columns and then `terms`, of the rows that these requests ask for and that pass `filter`.
  Task<transport::SqlReply> select(size_t first, size_t end, const std::vector<std::string>& terms, std::string filter);
  /// Makes a row of the key columns at the start of a query's row.
  [[nodiscard]] Row key_in(const transport::SqlRow& found) const;
  Task<> read(size_t first, size_t end, const Columns& columns, std::string filter);
  /// Sets `measured_bytes` for the requests from `first` on.
  Task<> measure(size_t first, const Columns& columns);
  [[nodiscard]] const Row* held(const Key& key) const;

  const LoadPlan& plan_;
  Session& session_;
  const size_t budget_;
  KeyMaker keys_;
  std::vector<bool> wanted_;
  std::vector<std::vector<WantedKey>> requests_;
  std::vector<std::pair<Key, Row>> rows_;
  size_t held_end_ = 0;  ///< One past the last request whose rows are in `rows_`.
  bool is_measured_ = false;
  bool has_met_long_rows_ = false;
  std::optional<size_t> nested_bytes_;  ///< The most that a row's nested values took in the last piece.
};

}  // namespace starsink::sink
