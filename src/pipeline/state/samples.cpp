#include "pipeline/state/samples.h"

#include <cstdint>

#include "base/text.h"
#include "starsink/error.h"

namespace starsink::pipeline {

void Samples::take(Preview& preview, const config::Router& router, const values::EncoderState& state) {
  constexpr size_t kMostCachedFeeds = 100'000;
  const std::lock_guard lock(mutex_);
  std::map<uint64_t, ShownShape> by_shape;
  size_t cached = 0;
  preview.show([&](const Change& change) {
    ++changes_shown_;
    for (const Image& image : {change.after, change.before}) {
      if (!image) continue;
      auto found = by_shape.find(image.shape->id);
      if (found == by_shape.end()) {
        if (cached > kMostCachedFeeds) {
          by_shape.clear();
          cached = 0;
        }
        found = by_shape.emplace(image.shape->id, note_shape(*image.shape, router)).first;
        cached += found->second.stretches.size() + found->second.feeds.size() + 1;
      }
      for (Stretch* stretch : found->second.stretches) stretch->last = changes_shown_;
      for (const auto& [index, profile] : found->second.feeds)
        profile->add(image.shape->columns[index].type, image.values[index], state);
    }
  });
}

Samples::ShownShape Samples::note_shape(const Shape& shape, const config::Router& router) {
  constexpr size_t kMostProfiles = 20'000;
  std::vector<TableName> targets;
  try {
    targets = router.targets(TableName{shape.table.database, shape.table.name});
  } catch (const Error&) {
    return {};  // The run reports it, if it comes to these rows.
  }
  ShownShape shown;
  const auto add_stretch = [&](const ColumnId& id) {
    if (stretches_.size() < kMostProfiles || stretches_.contains(id))
      shown.stretches.push_back(&stretches_.try_emplace(id, Stretch{.first = changes_shown_}).first->second);
  };
  for (const TableName& target : targets) {
    add_stretch({to_lower(target.text()), ""});
    for (size_t index = 0; index < shape.columns.size(); ++index) {
      const ColumnId id{to_lower(target.text()), to_lower(shape.columns[index].name)};
      add_stretch(id);
      if (shape.columns[index].type.declared()) continue;
      if (profiles_.size() < kMostProfiles || profiles_.contains(id)) shown.feeds.emplace_back(index, &profiles_[id]);
    }
  }
  return shown;
}

Samples::Stretch Samples::stretch_of(const TableName& target, std::string_view column) {
  const std::lock_guard lock(mutex_);
  const auto found = stretches_.find({to_lower(target.text()), to_lower(column)});
  return found == stretches_.end() ? Stretch() : found->second;
}

bool Samples::shows(const TableName& target, std::string_view column) { return stretch_of(target, column).last != 0; }

bool Samples::outlasts(const TableName& target, std::string_view column, std::string_view other) {
  const uint64_t first = stretch_of(target, other).first;
  return first != 0 && stretch_of(target, column).last >= first;
}

values::ColumnProfile Samples::profile(const TableName& target, std::string_view column) {
  const std::lock_guard lock(mutex_);
  const auto found = profiles_.find({to_lower(target.text()), to_lower(column)});
  return found == profiles_.end() ? values::ColumnProfile() : found->second;
}

}  // namespace starsink::pipeline
