#pragma once

#include <fmt/format.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>

#include "base/stable_hash.h"
#include "config/settings.h"

namespace starsink::cli {

/// The page by which `check` tells whether the process that holds an address runs the job that is being checked.
inline constexpr std::string_view kJobPath = "/job";
inline constexpr std::string_view kJobPrefix = "starsink job ";

/// That page's text. A job is known by its name, or else by its pipeline file. The page needs no token, so it has only
/// a hash of those.
inline std::string job_page(const config::Settings& settings) {
  std::error_code ignored;
  const std::string& name = settings.sink.job_name;
  const std::string known_by =
      name.empty() ? std::filesystem::absolute(settings.file, ignored).lexically_normal().string() : name;
  return fmt::format("{}{:x}", kJobPrefix, stable_hash(known_by));
}

}  // namespace starsink::cli
