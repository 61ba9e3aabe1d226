#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sandbox/data/value.h"

namespace starsink::sandbox {

/// A partition of a RANGE or LIST table. All the partitions of one START ... END ... EVERY clause count as one.
struct Partition {
  /// Values for the leading partition columns. nullopt stands for MAXVALUE, and a missing column for its lowest value.
  using Key = std::vector<std::optional<Value>>;

  std::string name;
  std::string definition;  ///< The partition's clause in CREATE TABLE.
  Key lower;
  Key upper;                     ///< The exclusive upper bound.
  std::vector<Key> list_values;  ///< The keys of a LIST partition. Empty for a RANGE one.

  bool holds(const Key& key, const std::vector<Type>& types) const;
  bool overlaps(const Partition& other, const std::vector<Type>& types) const;
};

bool is_less(const Partition::Key& a, const Partition::Key& b, const std::vector<Type>& types);

struct Partitioning {
  std::string clause;  ///< The text after PARTITION BY, without the list of partitions if `partitions` holds that.
  std::vector<std::string> columns;
  /// True if the table is partitioned by an expression, so that loads create its partitions.
  bool automatic = false;
  /// How many leading characters of a value's text select its automatic partition: 7 for one partition a month.
  std::size_t significant_characters = std::string::npos;
  /// The declared partitions. If this is unset, the table accepts every row.
  std::optional<std::vector<Partition>> partitions;
};

struct Column {
  /// How an aggregate table merges the values of rows that have the same key.
  enum class Aggregation : std::uint8_t {
    kNone,
    kSum,
    kMin,
    kMax,
    kReplace,
    kReplaceIfNotNull,
    kBitmapUnion,
    kHllUnion
  };
  static constexpr std::string_view kAggregationNames[] = {
      "", "SUM", "MIN", "MAX", "REPLACE", "REPLACE_IF_NOT_NULL", "BITMAP_UNION", "HLL_UNION"};
  static constexpr std::string_view kPlainTimestamp = "CURRENT_TIMESTAMP";

  int id = 0;  ///< ALTER TABLE keeps the id, which matches the values of a load planned before it to their columns.
  std::string name;
  Type type;
  bool nullable = true;
  /// The default, as COLUMN_DEFAULT of information_schema.columns shows it.
  std::optional<std::string> default_text;
  /// True if the default is CURRENT_TIMESTAMP, current_timestamp(n), uuid() or uuid_numeric().
  bool default_is_function = false;
  Aggregation aggregation = Aggregation::kNone;
  bool auto_increment = false;
  std::string generated_as;
  std::string comment;

  /// Whether the default is computed for each row. Other defaults are computed once, when a load is planned.
  bool default_varies() const { return default_is_function && default_text != kPlainTimestamp; }
  /// Returns the value for a row that leaves the column out.
  Value default_value(const std::string& time_zone) const;
  std::string declaration() const;
};

/// A table's definition. A stored one never changes: ALTER TABLE makes a new one with the same id.
struct Table {
  enum class Model : std::uint8_t { kPrimary, kUnique, kDuplicate, kAggregate };
  enum class Distribution : std::uint8_t { kHash, kRandom, kRange };

  std::int64_t id = 0;
  std::string database;
  std::string name;
  std::vector<Column> columns;
  Model model = Model::kDuplicate;
  std::size_t key_count = 0;  ///< Key columns come first.
  std::string comment;
  Partitioning partitioning;
  Distribution distribution = Distribution::kHash;
  std::vector<std::string> hash_columns;
  int buckets = 0;
  std::vector<std::string> sort_columns;
  std::map<std::string, std::string> properties;
  int last_column_id = 0;
  std::set<std::string> renamed_columns;  ///< The former names of renamed columns, in lower case.
  /// An id for the set of tablets that holds the rows. TRUNCATE, and an ALTER that rewrites the table, replace the set.
  int tablets = 0;
  /// The id of the tablets that a running ALTER is filling. A load that is planned meanwhile writes to both sets.
  std::optional<int> shadow_tablets;

  std::optional<std::size_t> find(std::string_view column) const;
  /// Like `find`, but throws the server's "Unknown column" error.
  std::size_t position(std::string_view column) const;
  std::vector<std::string> key_columns() const;
  std::string_view model_name() const;
  /// The value of TABLE_MODEL in information_schema.tables_config.
  std::string keys_type() const;
  std::vector<Type> partition_types() const;
  /// False if the row is outside every declared partition.
  bool has_partition_for(const std::vector<Value>& row) const;
  /// The number of bytes at which a randomly distributed table needs new buckets, or 0 if it never does.
  std::int64_t bucket_size() const;
  /// The statement that SHOW CREATE TABLE prints.
  std::string definition() const;

  /// The names in SQLite. They are numbered, because SQLite ignores the letter case of names and StarRocks does not.
  std::string stored_name() const { return "t" + std::to_string(id); }
  static std::string stored_column(std::size_t column) { return "c" + std::to_string(column); }
};

using TablePtr = std::shared_ptr<const Table>;

/// Returns `text` as a SQL string literal in double quotes.
std::string double_quoted(std::string_view text);
/// Returns the names in backticks, separated by commas.
std::string name_list(const std::vector<std::string>& names);

}  // namespace starsink::sandbox
