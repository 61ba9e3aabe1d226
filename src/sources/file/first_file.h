#pragma once

#include <cstdint>
#include <memory>

#include "sources/file/rotation.h"
#include "sources/file/source_state.h"

namespace starsink::sources::file {

/// Where the reading of an input starts. The file may have been rotated since the job last read it.
struct FirstFile {
  std::shared_ptr<InputFile> copy;  ///< The rotated copy to start with, if there is one.
  KnownFile* known = nullptr;       ///< The file that `copy` is, if that is known already; or that is lost.
  bool is_partial = false;          ///< The copy may end in the middle of a record that has been loaded.
  bool all_copies_are_new = false;  ///< The last file that was loaded is complete and gone.
  bool is_lost = false;             ///< The file that was being followed is nowhere, and may have had more rows.
};

/// `live` is the file that has the input's name now, or null.
FirstFile find_first_file(FileSourceState& state, const Input& input, const Rotation& rotation, InputFile* live);

}  // namespace starsink::sources::file
