#pragma once

#include <span>
#include <string>
#include <string_view>

#include "simulation/pipeline/source_database.h"

namespace starsink::simulation {

/// A row with this word in it is refused by the server, and by nothing before it.
inline constexpr std::string_view kRefusedWord = "poison";

/// This is what an integer column gets in a row with a bad value.
inline constexpr std::string_view kBadNumber = "seventeen";

/// A way to write the model's transactions, as one capture tool would.
struct ChangeLog {
  std::string_view name;
  std::string_view format;  ///< The value of `source.format`.
  Abilities abilities;
  bool has_types = false;  ///< If not, the target tables must exist.
  /// Returns the transaction's lines. They have its flaw, if it has one.
  std::string (*write)(const Transaction& transaction) = nullptr;
};

std::span<const ChangeLog> change_logs();

}  // namespace starsink::simulation
