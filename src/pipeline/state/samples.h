#pragma once

#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "change/preview.h"
#include "config/router.h"
#include "pipeline/values/column_profile.h"

namespace starsink::pipeline {

/// What the sources' previews have shown of the target columns whose source declares no type. It is thread-safe.
class Samples {
 public:
  /// Adds the changes that the preview shows.
  void take(Preview& preview, const config::Router& router, const values::EncoderState& state);
  /// It is empty if no preview has shown the column.
  values::ColumnProfile profile(const TableName& target, std::string_view column);

 private:
  using ColumnId = std::pair<std::string, std::string>;  ///< The table and the column, in lower case.
  /// The index of a column in a shape, and a profile that its values count for.
  using Feeds = std::vector<std::pair<size_t, values::ColumnProfile*>>;

  Feeds feeds_of(const Shape& shape, const config::Router& router);

  std::mutex mutex_;
  std::map<ColumnId, values::ColumnProfile> profiles_;
};

}  // namespace starsink::pipeline
