#pragma once

#include <functional>

#include "change/change.h"

namespace starsink {

/// Lets a change sink look at changes before its source writes them, so that it can choose the types of new columns.
class Preview {
 public:
  using Visit = std::function<void(const Change&)>;

  virtual ~Preview() = default;

  /// Shows a bounded number of the changes that the source has at hand, and never waits for more. It may show changes
  /// that are already written, and leaves out those that an earlier call has shown to any sink of the pipeline.
  virtual void show(const Visit& visit) = 0;
};

}  // namespace starsink
