#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/settings.h"
#include "formats/format.h"
#include "sources/file/input_file.h"

// Which inputs the settings name, and in what order they are read.

namespace starsink::sources::file {

struct Input {
  std::string path;
  /// The name of its stored position: the file's name, after any directories that a wildcard matched. It therefore
  /// stays the same when the whole input moves to another directory. Inputs that would share a name have their full
  /// paths.
  std::string name;
  bool from_glob = false;
  std::optional<FileStatus> status;  ///< Unset for stdin, and for a path or glob that matches nothing.
  std::string copy_of;               ///< If a glob matched it as a rotated copy: the path of the file that it was.
  bool has_listed_copies = false;    ///< Some other inputs are its rotated copies.
  std::string redirected;            ///< If it is stdin, and that is a whole file: the path of the file.

  [[nodiscard]] bool missing() const { return !status && path != kStdinPath; }
  [[nodiscard]] bool is_pipe() const { return status ? !status->regular : path == kStdinPath; }
};

/// Lists each input once, in the order given. A glob's matches are in natural order, except that rotated copies come
/// before the file that they were. A glob never matches the pipeline's own dead-letter file. A directory stands for
/// the data files in it. A file that is named after a table which `source.tables` leaves out is not listed.
std::vector<Input> list_inputs(const config::Settings& settings);
/// The source table that the file's name stands for, such as "orders" for "orders.csv.gz". It is empty if the records
/// or the settings name the table, and for a pipe.
std::string table_named_by(const Input& input, const config::Settings& settings);
/// Throws kConfig if a folder of `source.path` has a subfolder with files like the inputs, which would not be loaded.
void refuse_nested_data(const std::vector<Input>& inputs, const config::Settings& settings);
Error no_such_input(const Input& input);
/// Whether `--input` names other files than the pipeline file does, and those exist. The job may be running on them.
bool stands_in_for_own_inputs(const config::Settings& settings);

std::string full_path(const std::string& path);
/// Returns the paths that match, in natural order.
std::vector<std::string> glob_matches(const std::string& pattern);
/// Returns the pattern that matches only this text.
std::string glob_literal(std::string_view text);

/// Sorts files by their first log position. Once a later transaction is stored, earlier ones would be late.
/// Returns the last file's first position, or 0 if it has not looked.
uint64_t sort_by_log_position(const formats::LogPositions& log, std::vector<Input>& inputs,
                              const formats::FramerOptions& framing, Waiter& waiter);

/// The first record of a file that begins or ends a transaction.
struct FirstMarker {
  std::optional<uint64_t> position;  ///< Unset if the stream has no positions, or the file has no such record yet.
  bool begins = false;
  uint64_t end = 0;  ///< The offset after the record.
};
FirstMarker first_marker(const formats::LogPositions& log, InputFile& file, const formats::FramerOptions& framing);
/// The highest log position in the file, or 0. It reads the whole file.
uint64_t last_position(const formats::LogPositions& log, InputFile& file, const formats::FramerOptions& framing);

/// Whether a stored partition is that of a file of this name, or one of the source partitions inside such a file.
bool belongs_to(std::string_view partition, std::string_view input_name);
/// Whether a partition of a job without a name is that of a file which the pattern matches, or of its rotated copy.
bool is_matched_by(std::string_view partition, const std::string& pattern);

/// The deepest directory that holds everything `pattern` can match.
std::string fixed_directory(const std::string& pattern, const config::Settings& settings);

}  // namespace starsink::sources::file
