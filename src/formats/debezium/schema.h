#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>

#include "base/json_cursor.h"
#include "change/change.h"

namespace starsink::formats {

/// The column types in one schema block.
struct ConnectSchema {
  struct Field {
    SourceType type;
    Backfill backfill;
    bool lacks_default = false;  ///< It is not optional, and has no default.
  };
  using Types = std::map<std::string, Field, std::less<>>;

  std::string id;       ///< A short stand-in for the text, unique within one cache.
  bool is_row = false;  ///< Its name is that of a table's rows, and not of an envelope or another message.
  Types top_types;      ///< Of a flattened row or a key.
  Types image_types;    ///< Of an envelope's "before" and "after".
};

/// Remembers schema blocks by their text, so that one seen before is neither parsed nor validated again.
class ConnectSchemas {
 public:
  /// Empties the cache if it is over its size limit. Call it only between records.
  void evict_if_full();
  /// Reads the schema block at the cursor.
  const ConnectSchema& read(JsonCursor& json);

 private:
  std::map<std::string, ConnectSchema, std::less<>> schemas_;
  size_t bytes_ = 0;
  uint64_t count_ = 0;
};

}  // namespace starsink::formats
