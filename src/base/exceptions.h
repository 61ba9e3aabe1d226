#pragma once

#include <exception>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/resources.h"
#include "starsink/error.h"

namespace starsink {

/// Returns the exception that is being handled as an Error. A lack of memory, threads or descriptors becomes
/// kExhausted. Any other exception becomes kInternal, with a message that names the program's `callback` if it came
/// from one.
inline Error current_error(std::string_view callback = {}) {
  const std::string_view thrower = callback.empty() ? "starsink itself" : callback;
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::exception& error) {
    // A callback's system errors have causes of their own.
    const auto resource = lacking_resource(error);
    if (resource && (callback.empty() || resource == Resource::kMemory)) return exhausted(*resource);
    return {ErrorKind::kInternal, std::string(thrower) + " threw an unexpected exception: " + error.what()};
  } catch (...) {
    return {ErrorKind::kInternal, std::string(thrower) + " threw something that is not a std::exception"};
  }
}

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

/// An exception from one of the program's callbacks. It fails the subtask, whatever its kind.
struct CallbackError : Error {
  explicit CallbackError(const Error& error) : Error(error) {}
};

/// Wraps one of the program's callbacks so that it throws only CallbackError. An empty callback stays empty.
template <typename Returned, typename... Arguments>
std::function<Returned(Arguments...)> guard_callback(const char* name, std::function<Returned(Arguments...)> callback) {
  if (!callback) return callback;
  return [name, call = std::move(callback)](Arguments... arguments) {
    try {
      return call(arguments...);
    } catch (...) {
      throw CallbackError(current_error(name));
    }
  };
}

}  // namespace starsink
