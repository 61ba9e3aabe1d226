#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "starsink/error.h"
#include "starsink/schema.h"

namespace starsink::pipeline {

/// The input needs a database, a table or a column that StarRocks cannot have. That makes a row a bad one.
class BadName : public Error {
 public:
  explicit BadName(const std::string& message) : Error(ErrorKind::kBadData, message) {}
};

/// Throws BadName if no cluster can load a table of this name.
void demand_usable_name(const TableName& table, bool multi_table);
/// Returns why no cluster can have a column of this name.
std::optional<BadName> column_name_problem(const TableName& table, std::string_view column);
/// Whether the name has a character that only shared-data clusters allow in a column's.
bool has_operator(std::string_view column);
/// Whether some clusters refuse a column of this name, by their run mode, release or settings. Only the server can
/// tell.
bool is_doubtful_column_name(std::string_view column);

/// The default of the FE's `max_column_number_per_table`.
inline constexpr size_t kUsualColumnLimit = 10'000;

}  // namespace starsink::pipeline
