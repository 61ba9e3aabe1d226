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

/// A partition of a RANGE or LIST table, or all those that one START ... END ... EVERY makes.
struct Partition {
  /// Values of the first partition columns. Nothing stands for MAXVALUE, and a column left out for its lowest value.
  using Key = std::vector<std::optional<Value>>;

  std::string name;
  std::string definition;  ///< As in CREATE TABLE.
  Key lower;
  Key upper;                     ///< The first key beyond the range.
  std::vector<Key> list_values;  ///< Of a LIST partition, which has no range.

  bool holds(const Key& key, const std::vector<Type>& types) const;
  bool overlaps(const Partition& other, const std::vector<Type>& types) const;
};

bool is_less(const Partition::Key& a, const Partition::Key& b, const std::vector<Type>& types);

struct Partitioning {
  std::string clause;  ///< What follows PARTITION BY, as written, up to any list that is in `partitions`.
  std::vector<std::string> columns;
  bool automatic = false;                                  ///< By an expression, so that loads create the partitions.
  std::size_t significant_characters = std::string::npos;  ///< Of a value's text: 7 when it is cut to the month.
  std::optional<std::vector<Partition>> partitions;        ///< With none given, any row has a place.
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

  int id = 0;  ///< Survives ALTER TABLE, so that rows planned before it find their place.
  std::string name;
  Type type;
  bool nullable = true;
  std::optional<std::string> default_text;  ///< As COLUMN_DEFAULT of information_schema.columns.
  bool default_is_function = false;         ///< kPlainTimestamp, current_timestamp(n), uuid() or uuid_numeric().
  Aggregation aggregation = Aggregation::kNone;
  bool auto_increment = false;
  std::string generated_as;
  std::string comment;

  /// Whether each row gets a default of its own, rather than one that is fixed when a load is planned.
  bool default_varies() const { return default_is_function && default_text != kPlainTimestamp; }
  /// What a row that leaves the column out gets.
  Value default_value(const std::string& time_zone) const;
  std::string declaration() const;
};

/// Immutable once stored: ALTER TABLE makes another with the same id.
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
  std::set<std::string> renamed_columns;  ///< Old names, in lower case.
  int tablets = 0;  ///< Names the tablets that hold the rows. TRUNCATE and a rewriting ALTER replace them.
  std::optional<int> shadow_tablets;  ///< Those that a rewriting ALTER is filling now. A plan writes to both.

  std::optional<std::size_t> find(std::string_view column) const;
  /// Throws the server's "Unknown column".
  std::size_t position(std::string_view column) const;
  std::vector<std::string> key_columns() const;
  std::string_view model_name() const;
  /// As TABLE_MODEL of information_schema.tables_config.
  std::string keys_type() const;
  /// PRI, UNI, DUP or AGG, or nothing for a value column.
  std::string column_key(std::size_t column) const;
  std::vector<Type> partition_types() const;
  Partition::Key partition_key(const std::vector<Value>& row) const;
  /// False if the row is outside every declared partition.
  bool has_partition_for(const std::vector<Value>& row) const;
  /// The bytes at which a randomly distributed table asks for new buckets, or 0 if it never does.
  std::int64_t bucket_size() const;
  /// As SHOW CREATE TABLE.
  std::string definition() const;

  /// In SQLite, whose names ignore letter case.
  std::string stored_name() const { return "t" + std::to_string(id); }
  static std::string stored_column(std::size_t column) { return "c" + std::to_string(column); }
};

using TablePtr = std::shared_ptr<const Table>;

/// As a SQL literal.
std::string double_quoted(std::string_view text);
/// `a`, `b`
std::string name_list(const std::vector<std::string>& names);

}  // namespace starsink::sandbox
