#pragma once

#include <string>
#include <string_view>

#include "starsink/hooks.h"
#include "starsink/schema.h"

namespace starsink::pipeline {

/// A line of the `events` format. `row` and `old` are JSON objects, and either may be empty.
std::string event_line(const TableName& table, std::string_view op, std::string_view row, std::string_view old = {});
/// The line for a record that could not be decoded. Every byte of `text` can be recovered from it.
std::string unparsed_line(std::string_view text);

/// Throws kConfig if this process could not write a dead-letter file at `path`. Does not create the file.
void check_dead_letter_path(const std::string& path);
/// Appends a rejected source transaction to the file, and returns once it is on disk. Throws kIo after removing what it
/// had written. The text of a kUnread row must be empty, or a line from one of the functions above. Thread-safe.
void append_dead_letter(const std::string& path, const Rejection& rejection);

}  // namespace starsink::pipeline
