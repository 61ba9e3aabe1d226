#pragma once

#include <string_view>

namespace starsink::pipeline {

/// Whether the names differ by no more than case, separators and one slip. A difference in digits is no slip.
bool is_misspelling(std::string_view one, std::string_view other);
/// Whether one name contains the other, which is not so short as to be there by chance.
bool is_variant(std::string_view one, std::string_view other);

}  // namespace starsink::pipeline
