#pragma once

#include <functional>
#include <string>
#include <vector>

#include "rig.h"

namespace starsink::bench {

inline constexpr const char* kOutside = "peer";

struct Contender {
  std::string name;
  std::function<Figures()> run;
  std::vector<Figures> runs;  ///< One for each repetition; empty where it failed.
};

/// A bound on one contender's figure or, with `against`, on its ratio to another's in the same repetition.
struct Target {
  enum Side { kAtLeast, kAtMost };

  std::string figure;
  std::string contender;
  std::string against;
  Side side = kAtMost;
  double bound = 0;
};

struct Case {
  std::string name;
  std::vector<Contender> contenders;
  std::vector<Target> targets;
};

/// Every case. Its contenders run on `rig`.
std::vector<Case> all_cases(Rig& rig);

}  // namespace starsink::bench
