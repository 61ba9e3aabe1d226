#include "pipeline/state/samples.h"

#include <cstdint>

#include "base/text.h"
#include "starsink/error.h"

namespace starsink::pipeline {

void Samples::take(Preview& preview, const config::Router& router, const values::EncoderState& state) {
  constexpr size_t kMostCachedFeeds = 100'000;
  const std::lock_guard lock(mutex_);
  std::map<uint64_t, Feeds> by_shape;
  size_t cached = 0;
  preview.show([&](const Change& change) {
    for (const Image& image : {change.after, change.before}) {
      if (!image) continue;
      auto found = by_shape.find(image.shape->id);
      if (found == by_shape.end()) {
        if (cached > kMostCachedFeeds) {
          by_shape.clear();
          cached = 0;
        }
        found = by_shape.emplace(image.shape->id, feeds_of(*image.shape, router)).first;
        cached += found->second.size() + 1;
      }
      for (const auto& [index, profile] : found->second)
        profile->add(image.shape->columns[index].type, image.values[index], state);
    }
  });
}

Samples::Feeds Samples::feeds_of(const Shape& shape, const config::Router& router) {
  constexpr size_t kMostProfiles = 20'000;
  std::vector<TableName> targets;
  try {
    targets = router.targets(TableName{shape.table.database, shape.table.name});
  } catch (const Error&) {
    return {};  // The run reports it, if it comes to these rows.
  }
  Feeds feeds;
  for (const TableName& target : targets) {
    for (size_t index = 0; index < shape.columns.size(); ++index) {
      if (shape.columns[index].type.declared()) continue;
      const ColumnId id{to_lower(target.text()), to_lower(shape.columns[index].name)};
      if (profiles_.size() < kMostProfiles || profiles_.contains(id)) feeds.emplace_back(index, &profiles_[id]);
    }
  }
  return feeds;
}

values::ColumnProfile Samples::profile(const TableName& target, std::string_view column) {
  const std::lock_guard lock(mutex_);
  const auto found = profiles_.find({to_lower(target.text()), to_lower(column)});
  return found == profiles_.end() ? values::ColumnProfile() : found->second;
}

}  // namespace starsink::pipeline
