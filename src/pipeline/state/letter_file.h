#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "pipeline/state/letter_index.h"

namespace starsink::pipeline {

/// As a dry run's `pipeline.dead-letter`, this makes it go past bad rows although the job has no such file.
inline constexpr const char* kNoLetterFile = "/dev/null";

/// Throws kConfig if this process could not write a dead-letter file and its index at `path`. Creates neither.
void check_dead_letter_path(const std::string& path);

/// The dead-letter file, locked against other threads and processes. Calls throw kIo.
class LetterFile {
 public:
  using AddLine = std::function<void(std::string_view)>;

  /// Removes a letter that a crash has cut off. Its source was never told of it, and so sends it again.
  LetterFile(std::string path, LetterIndex& index);

  /// Appends a letter, and returns once it is on disk. Does nothing if the file has a whole letter with this id, unless
  /// the id is empty. After a failure, none of the letter stays. `prepare` runs first in either case, in a durable
  /// transaction of the index.
  void append(std::string_view id, const std::string& header, const std::function<void()>& prepare,
              const std::function<void(const AddLine&)>& add_rows);

 private:
  void remove_cut_letter();
  /// Lists the file's letters in the index again, if anyone else has changed the file.
  void list_letters();
  void write_letter(std::string_view header, const std::function<void(const AddLine&)>& add_rows);
  [[nodiscard]] std::string signature() const;
  [[nodiscard]] std::string read(off_t offset, size_t size) const;
  [[nodiscard]] off_t size() const;
  void write(std::string_view text) const;
  void check(bool succeeded) const;

  const std::string path_;
  LetterIndex& index_;
  Descriptor file_;
};

}  // namespace starsink::pipeline
