#pragma once

#include <vector>

#include "starsink/error.h"

namespace starsink {

/// Runs one of several checks that are reported together. What it throws joins `problems`.
template <typename Check>
bool passes(std::vector<Error>& problems, const Check& check) {
  try {
    check();
    return true;
  } catch (const Error& error) {
    problems.push_back(error);
    return false;
  }
}

}  // namespace starsink
