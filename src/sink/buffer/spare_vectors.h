#pragma once

#include <utility>
#include <vector>

namespace starsink::sink {

/// Hands one batch's large vectors on to the next, which saves a page fault for every hundred rows.
template <typename T>
class SpareVectors {
 public:
  /// An empty vector, with capacity if there is one to spare.
  std::vector<T> take() {
    auto& shelf = old_.empty() ? fresh_ : old_;
    if (shelf.empty()) return {};
    std::vector<T> spare = std::move(shelf.back());
    shelf.pop_back();
    return spare;
  }
  /// Keeps only a vector that was well used, so that spares never hold much more than a batch did.
  void give(std::vector<T> used) {
    if (used.size() < 256 || used.size() < used.capacity() / 2) return;
    used.clear();
    fresh_.push_back(std::move(used));
  }
  /// Frees those that have gone unused since the last call.
  void age() { old_ = std::exchange(fresh_, {}); }

 private:
  std::vector<std::vector<T>> fresh_;
  std::vector<std::vector<T>> old_;
};

}  // namespace starsink::sink
