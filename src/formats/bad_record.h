#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/json_cursor.h"

namespace starsink::formats {

/// Returns the members of a JSON object that may have faulty values, such as NaN or text that is not UTF-8. Returns
/// nullopt unless its structure is whole: every string and bracket closes, and the object's own members are well
/// formed.
std::optional<std::vector<JsonMember>> members_despite_faults(std::string_view text);

/// The value of the member with this quoted name, or an empty text. Of several, the last counts.
std::string_view member_named(const std::vector<JsonMember>& members, std::string_view quoted_name);

}  // namespace starsink::formats
