#include <fmt/format.h>

#include "sandbox/data/decimal.h"
#include "sandbox/data/sets.h"
#include "sandbox/data/store.h"
#include "sandbox/deviations.h"
#include "sandbox/text.h"

namespace starsink::sandbox {
namespace {

Value sum_of(const Value& a, const Value& b, const Type& type) {
  if (type.is_floating()) return convert(std::get<double>(a) + std::get<double>(b), type);
  const auto sum = Decimal::or_zero(*printed(a)).plus(Decimal::or_zero(*printed(b)));
  return sum ? convert(sum->text(), type) : Value();
}

/// Merges a new value into the stored one, as an aggregate table does.
Value aggregated(const Column& column, const Value& stored, const Value& added) {
  using enum Column::Aggregation;
  if (column.aggregation == kReplace || is_null(stored)) return added;
  if (is_null(added)) return stored;
  switch (column.aggregation) {
    case kSum:
      return sum_of(stored, added, column.type);
    case kMin:
    case kMax:
      return is_less(added, stored, column.type) == (column.aggregation == kMin) ? added : stored;
    case kBitmapUnion:
    case kHllUnion:
      return set_union(std::get<std::string>(stored), std::get<std::string>(added));
    default:
      return added;
  }
}

/// Applies the rows of one batch in order.
class BatchWriter {
 public:
  BatchWriter(const Sqlite& sqlite, const Table& table, const RowBatch& batch, const Options& options)
      : sqlite_(sqlite),
        table_(table),
        batch_(batch),
        options_(options),
        planned_(planned_positions()),
        insert_(sqlite, insert_sql()) {}

  void write(RowBatch::Row& row) {
    if (row.deleted && deviates(options_, "deletes-ignored")) return;
    const bool altered = &table_ != batch_.table.get();
    Values values = altered ? reshaped(row.values) : std::move(row.values);
    if (altered && !table_.has_partition_for(values)) return;
    if ((!batch_.updated.empty() || batch_.condition) && !row.deleted && !merge_with_stored(values)) return;
    const bool aggregates = table_.model == Table::Model::kAggregate;
    if (aggregates) aggregate_with_stored(values);
    // A unique or aggregate key may contain NULL. SQLite's REPLACE would not match such a key, and would keep both
    // rows.
    if (row.deleted || aggregates || table_.model == Table::Model::kUnique) by_key(delete_, "DELETE").run(values);
    if (!row.deleted) insert_.run(values);
  }

 private:
  /// Returns, for each column of the table, its index in the batch's rows, or nothing if it was added later.
  std::vector<std::optional<std::size_t>> planned_positions() const {
    std::map<int, std::size_t> by_id;
    for (const auto& column : batch_.table->columns) by_id.emplace(column.id, by_id.size());
    std::vector<std::optional<std::size_t>> positions;
    for (const auto& column : table_.columns) {
      positions.push_back(by_id.contains(column.id) ? std::optional(by_id[column.id]) : std::nullopt);
    }
    return positions;
  }

  std::string insert_sql() const {
    std::vector<std::string> parameters;
    for (std::size_t i = 0; i < table_.columns.size(); ++i) {
      if (table_.columns[i].generated_as.empty()) parameters.push_back(fmt::format("?{}", i + 1));
    }
    return fmt::format("REPLACE INTO {} VALUES({})", table_.stored_name(), join(parameters, ","));
  }

  Sqlite::Statement& by_key(std::optional<Sqlite::Statement>& statement, std::string_view verb) {
    if (statement) return *statement;
    std::vector<std::string> terms;
    while (terms.size() < table_.key_count) terms.push_back(Table::stored_column(terms.size()) + " IS ?");
    return statement.emplace(sqlite_,
                             fmt::format("{} FROM {} WHERE {}", verb, table_.stored_name(), join(terms, " AND ")));
  }

  /// Converts a row to the columns of a table that was altered after the load was planned.
  Values reshaped(const Values& row) const {
    Values values;
    for (const auto& column : table_.columns) {
      const auto planned = planned_[values.size()];
      if (!planned) {
        values.push_back(column.default_value(options_.time_zone));
      } else if (batch_.table->columns[*planned].type == column.type) {
        values.push_back(row[*planned]);
      } else {
        values.push_back(convert(row[*planned], column.type));
      }
    }
    return values;
  }

  void aggregate_with_stored(Values& values) {
    for (const Values& stored : by_key(select_, "SELECT *").run(values)) {
      for (std::size_t i = table_.key_count; i < values.size(); ++i)
        values[i] = aggregated(table_.columns[i], stored[i], values[i]);
    }
  }

  /// Applies the merge condition, and fills in the stored values that a partial update keeps. Returns false if the
  /// condition rejects the row.
  bool merge_with_stored(Values& values) {
    auto rows = by_key(select_, "SELECT *").run(values);
    if (rows.empty()) return true;
    Values& stored = rows[0];
    for (std::size_t i = 0; i < values.size(); ++i) {
      const auto planned = planned_[i];
      if (planned && planned == batch_.condition && is_less(values[i], stored[i], table_.columns[i].type)) return false;
      if (!batch_.updated.empty() && !(planned && batch_.updated[*planned])) values[i] = std::move(stored[i]);
    }
    return true;
  }

  const Sqlite& sqlite_;
  const Table& table_;
  const RowBatch& batch_;
  const Options& options_;
  std::vector<std::optional<std::size_t>> planned_;
  Sqlite::Statement insert_;
  std::optional<Sqlite::Statement> delete_;
  std::optional<Sqlite::Statement> select_;
};

}  // namespace

void write_batch(const Sqlite& sqlite, const Table& table, RowBatch& batch, const Options& options) {
  BatchWriter writer(sqlite, table, batch, options);
  for (auto& row : batch.rows) writer.write(row);
}

}  // namespace starsink::sandbox
