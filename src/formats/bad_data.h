#pragma once

#include <string>

#include "starsink/error.h"

namespace starsink::formats {

[[noreturn]] inline void refuse(const std::string& reason) { throw Error(ErrorKind::kBadData, reason); }

}  // namespace starsink::formats
