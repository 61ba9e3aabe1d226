#pragma once

#include <cstdint>
#include <string_view>

namespace starsink::sandbox {

/// The MySQL version that every release reports to clients.
inline constexpr const char* kMysqlVersion = "8.0.33";

/// The StarRocks releases at which behaviour that the sandbox models changed. Each value covers the releases up to the
/// next.
enum class Release : std::uint8_t {
  k3,      ///< There are no multi-table transactions.
  k4_0_0,  ///< A second begin of a label joins the first, and a rollback does not stop the transaction.
  k4_0_7,  ///< Begin refuses a used label, and rollback works. A failed commit can still say OK.
  k4_1_0,  ///< Tables can be distributed by range.
  k4_1_4,  ///< A commit closes all its tables at once, not one by one.
  k4_1_6,  ///< The first load registers the transaction's label, and loads can create partitions.
  k4_1_7,  ///< A failed commit says FAILED.
};

/// Returns the newest release if `version` does not start with major.minor.patch.
Release release_of(std::string_view version);

}  // namespace starsink::sandbox
