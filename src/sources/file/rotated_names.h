#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sources/file/inputs.h"

// What rotation calls the copies of a file, and which of them is the oldest.

namespace starsink::sources::file {

/// Where rotation puts a copy's number or date.
enum class Naming {
  kAtTheEnd,         ///< "app.log.1", or "app.log-20260131.gz".
  kBeforeExtension,  ///< "app.1.log". Unrelated files have such names too, so the name alone proves nothing.
};

/// Returns the path without the ending that a packer adds.
std::string_view unpacked_path(std::string_view path);

/// Whether one path names a packed or rotated copy of the other.
bool are_related(std::string_view a, std::string_view b);

/// Returns each path of which this one may name a rotated copy, the shortest first.
std::vector<std::string_view> possible_origins(std::string_view path);

/// Returns the rotated copies of `path` that are not empty, oldest first. A copy that is there both packed and unpacked
/// is listed once.
std::vector<Input> rotated_copies(const std::string& path, Naming naming = Naming::kAtTheEnd);

/// Moves the rotated copies among a glob's matches ahead of the file that they came from, oldest first, and sets their
/// `Input::copy_of`.
void put_copies_first(std::vector<Input>& matches);

}  // namespace starsink::sources::file
