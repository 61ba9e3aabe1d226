#pragma once

#include <cstdint>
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

/// What the sources' previews have shown: which columns rows have, and the values of those whose source declares no
/// type. It is thread-safe.
class Samples {
 public:
  /// Adds the changes that the preview shows.
  void take(Preview& preview, const config::Router& router, const values::EncoderState& state);
  /// It is empty if no preview has shown the column.
  values::ColumnProfile profile(const TableName& target, std::string_view column);
  /// Whether a preview has shown a row for the target, with this column if one is given.
  bool shows(const TableName& target, std::string_view column = {});
  /// Whether the first row that was shown with column `other`, or a later one, has `column`.
  bool outlasts(const TableName& target, std::string_view column, std::string_view other);

 private:
  using ColumnId = std::pair<std::string, std::string>;  ///< The table and the column, in lower case.
  /// The index of a column in a shape, and a profile that its values count for.
  using Feeds = std::vector<std::pair<size_t, values::ColumnProfile*>>;

  /// The numbers of the first and the last change that had something. They count from 1.
  struct Stretch {
    uint64_t first = 0;
    uint64_t last = 0;
  };
  struct ShownShape {
    Feeds feeds;
    std::vector<Stretch*> stretches;
  };

  ShownShape note_shape(const Shape& shape, const config::Router& router);
  Stretch stretch_of(const TableName& target, std::string_view column);

  std::mutex mutex_;
  std::map<ColumnId, values::ColumnProfile> profiles_;
  std::map<ColumnId, Stretch> stretches_;  ///< An empty column stands for the table.
  uint64_t changes_shown_ = 0;
};

}  // namespace starsink::pipeline
