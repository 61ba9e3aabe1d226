#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>

#include "change/change.h"

namespace starsink {

/// Completes the type that a row gives its column with the type that the database declares. The row still says how
/// values are written. The declaration adds a sign, a size, labels, or that a string holds a number.
SourceType with_declared_type(const SourceType& in_row, const SourceType& declared);

/// The column types that a job's DDL statements have declared. Its decoders share one, because DDL can come in another
/// file, request or partition than the rows. It is thread-safe.
///
/// A later run may not see the DDL again. So a type is used only where the value would be a bad row without it, and
/// never where it would be stored differently. How a binary column's values are stored is for its target to say.
class DeclaredColumns {
 public:
  void record(const Ddl& step);
  /// Completes the types of a new shape's columns.
  void apply_to(Shape& shape) const;
  /// Rises with each statement. Shapes that were made before it did are outdated.
  [[nodiscard]] uint64_t version() const { return version_.load(std::memory_order_relaxed); }

 private:
  using Columns = std::map<std::string, SourceType>;  ///< By name in lower case.

  mutable std::mutex mutex_;
  std::map<std::string, Columns> tables_;  ///< By table id.
  size_t recorded_bytes_ = 0;
  std::atomic<uint64_t> version_ = 0;
};

}  // namespace starsink
