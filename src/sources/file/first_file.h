#pragma once

#include <cstdint>
#include <memory>

#include "sources/file/lacking_tables.h"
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
  /// An earlier run has gone on to a later file, so only the tables that had fallen behind lack the lost one's rows.
  bool was_passed = false;
  LackingTables lacking;     ///< Those of the lost file.
  bool follows_gap = false;  ///< The user has given up a lost file of a log, and this one comes after it.
};

/// `live` is the file that has the input's name now, or null.
FirstFile find_first_file(FileSourceState& state, const Input& input, const Rotation& rotation, InputFile* live);

}  // namespace starsink::sources::file
