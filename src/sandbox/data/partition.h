#pragma once

#include <optional>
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
  Key upper;                 ///< The first key beyond the range.
  std::vector<Key> members;  ///< Of a LIST partition, which has no range.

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

}  // namespace starsink::sandbox
