#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <string_view>

#include "starsink/hooks.h"
#include "starsink/schema.h"

namespace starsink::pipeline {

/// A line of the `events` format. `row` and `old` are JSON objects, and either may be empty.
std::string event_line(const TableName& table, std::string_view op, std::string_view row, std::string_view old = {});
/// The line that stands for a record which could not be decoded.
std::string unparsed_line(std::string_view text);

/// The file of source transactions that were not stored. It is created by the first of them. Safe from any thread.
class DeadLetterFile {
 public:
  /// Throws kConfig if the file could not be written.
  explicit DeadLetterFile(std::string path);

  /// Returns once the transaction is on disk. Throws kIo, and then leaves none of it in the file.
  /// The text of an unread row must be a line from one of the functions above, or empty.
  void append(const Rejection& rejection);

 private:
  std::string path_;
  std::mutex mutex_;
};

}  // namespace starsink::pipeline
