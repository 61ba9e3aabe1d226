#pragma once

#include <vector>

#include "starsink/error.h"

namespace starsink {

/// Runs one of several checks whose failures are reported together. If the check throws an Error, this adds the error
/// to `problems` and returns false.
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
