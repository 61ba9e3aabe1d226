#pragma once

#include <utility>
#include <vector>

namespace starsink::sink {

/// Reuses one batch's large vectors for the next batch, which saves about one page fault for every hundred rows.
template <typename T>
class SpareVectors {
 public:
  /// Returns an empty vector, which has capacity if a used one was available.
  std::vector<T> take() {
    auto& spares = old_.empty() ? fresh_ : old_;
    if (spares.empty()) return {};
    std::vector<T> spare = std::move(spares.back());
    spares.pop_back();
    return spare;
  }
  /// Keeps the vector only if it is large and at least half full, so the spares never take much more memory than a
  /// batch did.
  void give(std::vector<T> used) {
    if (used.size() < 256 || used.size() < used.capacity() / 2) return;
    used.clear();
    fresh_.push_back(std::move(used));
  }
  /// Frees the vectors that have not been taken since the previous call.
  void age() { old_ = std::exchange(fresh_, {}); }

 private:
  std::vector<std::vector<T>> fresh_;
  std::vector<std::vector<T>> old_;
};

}  // namespace starsink::sink
