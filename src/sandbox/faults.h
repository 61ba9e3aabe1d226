#pragma once

#include <functional>
#include <random>
#include <vector>

#include "starsink/sandbox.h"

namespace starsink::sandbox {

/// What a fault is matched against.
struct FaultTarget {
  RequestKind kind = RequestKind::kAny;
  bool multi_table = false;
  bool at_backend = false;
  std::string_view statement;
  std::function<bool(const std::string&)> touches_table;
};

/// The scripted faults, and the random ones.
class Faults {
 public:
  explicit Faults(std::uint64_t seed) : random_(seed) {}

  /// Throws Error if the effect cannot apply to that kind of request.
  void add(Fault fault);
  void clear() { scripted_.clear(); }
  /// The fault that this request meets, if any. The effects that are kFail in the server's words come back as kFail.
  std::optional<Fault> take(const FaultTarget& target, double random_rate);
  /// The texts of the kRejectRows faults for this table.
  std::vector<std::string> rejected_texts(const std::string& table) const;
  std::uint64_t injected() const { return injected_; }
  /// From 0 up to, but without, `limit`.
  int random_below(int limit) { return static_cast<int>(random_() % limit); }

 private:
  std::optional<Fault> take_scripted(const FaultTarget& target);
  std::optional<Fault> take_random(const FaultTarget& target, double rate);

  std::vector<Fault> scripted_;
  std::mt19937_64 random_;
  std::uint64_t injected_ = 0;
};

}  // namespace starsink::sandbox
