#pragma once

#include <cstdint>
#include <string_view>

namespace starsink::sandbox {

/// The MySQL version that every release reports to clients.
inline constexpr const char* kMysqlVersion = "8.0.33";

/// The first release of each generation of server behaviour.
enum class Release : std::uint8_t {
  k3,      ///< No multi-table transactions.
  k4_0_0,  ///< A second begin joins the first, and rollback stops nothing.
  k4_0_7,  ///< Commit can still say OK for nothing, and cannot create partitions.
  k4_1_0,  ///< Tables can be distributed by range.
  k4_1_4,  ///< Commit ends all its tables at once.
  k4_1_6,  ///< The first load registers the transaction, and partitions are created.
  k4_1_7,  ///< A failed commit says so.
};

/// Text that does not start with major.minor.patch gives the newest.
Release release_of(std::string_view version);

}  // namespace starsink::sandbox
