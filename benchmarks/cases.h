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

/// A limit on one contender's figure. With `against`, it limits the ratio to that contender's figure in the same round.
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

/// Returns every benchmark case. A case compares contenders, which are the clients under test, by running them on
/// `rig`.
std::vector<Case> all_cases(Rig& rig);

}  // namespace starsink::bench
